import logging
import platform
import shutil
from pathlib import Path

import jax
import pytest

from revsum_jax.errors import UserError
from revsum_jax.kernels import compute
from revsum_jax.kernels.cpu import library
from revsum_jax.parallel.devices import Chip
from revsum_jax.tasks.registry import runtime_for
from tests.support import numbered_vocabulary, tiny_config


def resolved(**overrides):
    runtime = runtime_for(tiny_config(overrides), numbered_vocabulary(), Chip.of(jax.devices()[0]))
    return runtime.lstm, runtime.precision


@pytest.mark.skipif(platform.system() != "Linux", reason="reads /proc/cpuinfo")
def test_auto_takes_the_best_that_linux_lists(choose):
    flags = Path("/proc/cpuinfo").read_text().split()
    names = {"amx_bf16": "amx", "avx512_bf16": "avx512_bf16", "avx512_vnni": "avx512_vnni"}
    names |= {"avx512vl": "avx512", "avx2": "avx2"}
    best = next((name for flag, name in names.items() if flag in flags), "portable")
    assert choose("") == best
    assert resolved() == ("native", "bfloat16" if best in ("amx", "avx512_bf16") else "float32")


def test_the_environment_holds_the_kernels_to_an_instruction_set(choose):
    assert (choose("portable"), resolved()) == ("portable", ("native", "float32"))
    with pytest.raises(UserError, match=r"is sve, and this CPU can run .*portable"):
        choose("sve")


@pytest.mark.parametrize("reason", ["no compiled kernels", "don't load"])
def test_without_kernels_auto_says_once_why_it_takes_the_scan(
    reason, monkeypatch, caplog, tmp_path
):
    (tmp_path / "portable.so").write_text("built for another machine")
    monkeypatch.setattr(library, "_folder", lambda: tmp_path if reason == "don't load" else None)
    compute._warn_of_the_scan.cache_clear()
    with caplog.at_level(logging.WARNING, "revsum_jax"):
        assert resolved()[0] == resolved()[0] == "scan"
    [message] = caplog.messages
    assert "slower scan" in message
    assert reason in message
    with pytest.raises(UserError, match=f"runtime.lstm=native needs .*{reason}"):
        resolved(**{"runtime.lstm": "native"})


def test_kernels_that_were_built_from_other_source_are_not_loaded(monkeypatch, tmp_path):
    source = shutil.copytree(Path(library.__file__).with_name("cpp"), tmp_path / "cpp")
    monkeypatch.setattr(library, "__file__", str(tmp_path / "library.py"))
    assert library._folder.__wrapped__() == library._folder()
    with (source / "cell.h").open("a") as file:
        file.write("// Changed.\n")
    assert library._folder.__wrapped__() is None
