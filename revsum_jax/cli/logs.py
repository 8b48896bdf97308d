"""What the commands show on standard error."""

import logging
import sys
from pathlib import Path


class _AboveProgressBars(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self._warnings: set[str] = set()  # A file is read more than once, but needs only one.

    def emit(self, record: logging.LogRecord) -> None:
        from tqdm import tqdm

        message = self.format(record)
        if message not in self._warnings:
            tqdm.write(message, file=sys.stderr)
        if record.levelno == logging.WARNING or hasattr(record, "once"):
            self._warnings.add(message)


def log_to_stderr() -> None:
    logger = logging.getLogger("revsum_jax")
    logger.setLevel(logging.INFO)
    logger.handlers = [_AboveProgressBars()]
    logger.propagate = False

    # A failed save or load is raised with its cause. Orbax would bury that under a traceback from
    # each of its threads, and TensorStore under one for each write still in flight.
    libraries = _AboveProgressBars()
    libraries.addFilter(_is_not_from_orbax)
    logging.basicConfig(handlers=[libraries])
    sys.unraisablehook = _unless_a_late_write


def _is_not_from_orbax(record: logging.LogRecord) -> bool:
    # asyncio reports an abandoned task itself, and names the task's file in the message.
    origin = record.getMessage() if record.name == "asyncio" else record.pathname
    return str(Path("orbax", "checkpoint")) not in origin


def _unless_a_late_write(unraisable: "sys.UnraisableHookArgs") -> None:
    if str(unraisable.exc_value) != "Event loop is closed":
        sys.__unraisablehook__(unraisable)
