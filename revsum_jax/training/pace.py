"""How often a run scores and saves, where its config doesn't say."""

import contextlib
import math
import time
from collections.abc import Iterator

_SCORE_STEPS = 100
_SAVE_SHARE = 0.02  # Of the time, that training may wait for saves.
_LEAST_SECONDS, _MOST_SECONDS = 60, 600


def steps_between_scores(epoch_steps: int, dev_batches: float) -> int:
    """A quarter of an epoch, or up to a whole one if dev is large beside that.

    It follows from the data alone, so the best checkpoint is the same on any machine.
    """
    steps = max(epoch_steps / 4, min(epoch_steps, 10 * dev_batches))
    return _SCORE_STEPS * math.ceil(steps / _SCORE_STEPS)


class SavePace:
    """Spaces saves by how long the last one held training up."""

    def __init__(self) -> None:
        self._last_end, self._rest = time.monotonic(), 0.0

    def can_afford(self) -> bool:
        return time.monotonic() - self._last_end >= self._rest

    def is_overdue(self) -> bool:
        return time.monotonic() - self._last_end >= max(self._rest, _LEAST_SECONDS)

    @contextlib.contextmanager
    def saving(self) -> Iterator[None]:
        start = time.monotonic()
        yield
        self._last_end = time.monotonic()
        self._rest = min((self._last_end - start) / _SAVE_SHARE, _MOST_SECONDS)


class FixedPace(SavePace):
    """For a config that names its steps: each new best is saved at once, and nothing else."""

    def can_afford(self) -> bool:
        return True

    def is_overdue(self) -> bool:
        return False
