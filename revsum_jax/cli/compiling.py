"""How the commands compile: with a cache on disk, and a notice for as long as it takes."""

import functools
import sys
import threading
from typing import Any

from revsum_jax.system.cache import enable_compilation_cache
from revsum_jax.system.progress import progress

_STAGES = "/jax/core/compile/"  # Starts the names of tracing, lowering and compiling.
_QUIET_SECONDS = 0.5


def prepare_to_compile(*, keeps_a_log: bool = False) -> None:
    """Off a terminal, only a command that logs its progress gives the notice."""
    enable_compilation_cache()
    if keeps_a_log or sys.stderr.isatty():
        _watch_compilations()


@functools.cache
def _watch_compilations() -> None:
    import jax

    notice = Notice()
    jax.monitoring.register_scalar_listener(notice.on_start)
    jax.monitoring.register_event_duration_secs_listener(notice.on_end)


class Notice:
    """A line under the progress bar while a stage of compiling lasts. Stages can nest."""

    def __init__(self) -> None:
        self._lock, self._stages, self._all_ended = threading.Lock(), 0, threading.Event()

    def on_start(self, event: str, *_: Any, **__: Any) -> None:
        if event.startswith(_STAGES):
            with self._lock:
                self._stages += 1
                if self._stages == 1:
                    self._all_ended = threading.Event()
                    threading.Thread(
                        target=_show_until, args=[self._all_ended], daemon=True
                    ).start()

    def on_end(self, event: str, *_: Any, **__: Any) -> None:
        if event.startswith(_STAGES):
            with self._lock:
                self._stages -= 1
                if self._stages == 0:
                    self._all_ended.set()


def _show_until(ended: threading.Event) -> None:
    if not ended.wait(_QUIET_SECONDS):
        layout = "{desc} for this device [{elapsed}]"
        with progress(None, "Compiling", "", bar_format=layout, delay=0, leave=False) as bar:
            while not ended.wait(1):
                bar.update()
