"""A profiler trace of a few dispatches, on request."""

import contextlib
import logging
from pathlib import Path

import jax

from revsum_jax.system.outputs import check_outside_models
from revsum_jax.training.monitor import Monitor

logger = logging.getLogger(__name__)

_TRACED_DISPATCHES = 2


def trace(folder: Path) -> contextlib.AbstractContextManager[None]:
    """Writes a trace for XProf and Perfetto, without the Python calls that would swamp it."""
    check_outside_models(folder)
    folder.mkdir(parents=True, exist_ok=True)
    options = jax.profiler.ProfileOptions()
    options.python_tracer_level = 0
    return jax.profiler.trace(folder, create_perfetto_trace=True, profiler_options=options)


class Tracer:
    """Traces the first dispatches that need no compiling. Without a folder it does nothing."""

    def __init__(self, folder: Path | None, monitor: Monitor) -> None:
        self._folder, self._monitor = folder, monitor
        self._running = contextlib.ExitStack()
        self._traced = 0

    def before_dispatch(self, *, compiles: bool) -> None:
        if self._folder is None:
            return
        if self._traced and (compiles or self._traced == _TRACED_DISPATCHES):
            with self._monitor.paused():
                self.close()
        elif not compiles:
            if not self._traced:
                with self._monitor.paused():
                    self._running.enter_context(trace(self._folder))
            self._traced += 1

    def close(self) -> None:
        self._running.close()
        if self._folder and self._traced:
            logger.info("Wrote a profiler trace to %s.", self._folder)
        elif self._folder:
            logger.warning(
                "No trace was written: the run ended before any bucket came round twice."
            )
        self._folder = None
