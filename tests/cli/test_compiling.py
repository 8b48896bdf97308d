import threading

import jax
import jax.numpy as jnp

from revsum_jax.cli import compiling


def test_a_notice_is_shown_for_as_long_as_jax_compiles(monkeypatch, capsys):
    shown, gone = threading.Event(), threading.Event()
    progress = compiling.progress

    def watched(*arguments, **options):
        bar = progress(*arguments, **options)
        close, bar.close = bar.close, lambda: (close(), gone.set())
        shown.set()
        return bar

    def slow_to_trace(x):
        doubled = jax.jit(lambda x: 2 * x)(x)  # A stage within the stage.
        assert shown.wait(60)
        assert not gone.is_set()
        return doubled

    compiling.prepare_to_compile(keeps_a_log=True)
    one = jnp.ones(1)
    monkeypatch.setattr(compiling, "progress", watched)
    jax.jit(slow_to_trace)(one)
    assert gone.wait(60)
    assert "Compiling for this device" in capsys.readouterr().err
