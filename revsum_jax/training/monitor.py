"""Watches the steps' totals: the progress bar, the training log and the check for divergence."""

import collections
import contextlib
import datetime
import math
import time
from collections.abc import Iterator
from typing import TypeVar

import jax

from revsum_jax.system.progress import progress
from revsum_jax.training.divergence import non_finite
from revsum_jax.training.recorder import Recorder
from revsum_jax.training.step import Totals

_DISPATCHES_IN_FLIGHT = 2

Item = TypeVar("Item")


class Monitor:
    """Reads each dispatch's totals a little late, so that the device always has work queued.

    Its clock stops for compiling, evaluating and saving.
    """

    def __init__(self, recorder: Recorder, steps: range, log_every: int) -> None:
        self._recorder, self._steps, self._log_every = recorder, steps, log_every
        self._in_flight: collections.deque[tuple[range, Totals]] = collections.deque()
        self._shapes_seen: set[tuple[int, ...]] = set()
        self._clock_zero = time.perf_counter()
        self._window_totals: collections.Counter[str] = collections.Counter()
        self._logged_once: dict[str, float] = {}
        self._window_start = self._window_wait = 0.0
        layout = "{l_bar}{bar}| {n}/{total} [{elapsed}{postfix}]"
        extent = {"initial": steps.start, "total": steps.stop}
        hidden = not recorder.shows_progress
        self._bar = progress(None, "Training", "steps", bar_format=layout, disable=hidden, **extent)

    def timing_waits(self, feed: Iterator[Item]) -> Iterator[Item]:
        """Passes the feed on, and counts the time that the host spends waiting for it."""
        asked = time.perf_counter()
        for item in feed:
            self._window_wait += time.perf_counter() - asked
            yield item
            asked = time.perf_counter()

    def record(self, steps: range, totals: Totals) -> None:
        self._in_flight.append((steps, totals))
        if len(self._in_flight) > _DISPATCHES_IN_FLIGHT:
            self._read_oldest()

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """Catches up with the device, then stops the clock."""
        while self._in_flight:
            self._read_oldest()
        pause_start = time.perf_counter()
        yield
        self._clock_zero += time.perf_counter() - pause_start

    def is_new(self, shape: tuple[int, ...]) -> bool:
        return shape not in self._shapes_seen

    def paused_if_new(self, shape: tuple[int, ...]) -> contextlib.AbstractContextManager[None]:
        """Stops the clock for the dispatch that compiles a batch shape."""
        if not self.is_new(shape):
            return contextlib.nullcontext()
        self._shapes_seen.add(shape)
        return self.paused()

    def close(self) -> None:
        self._bar.close()

    def _read_oldest(self) -> None:
        steps, on_device = self._in_flight.popleft()
        totals = jax.device_get(on_device)
        for step, loss in zip(steps, totals.loss, strict=False):
            if not math.isfinite(loss):
                raise non_finite("loss", step + 1)
        if not steps.start:
            self._logged_once = {"initial_loss": float(totals.loss[0] / totals.reviews[0])}
        named = {"reviews": totals.reviews, "loss": totals.loss, **totals.reported}
        self._window_totals.update({name: float(each.sum()) for name, each in named.items()})
        if steps.stop % self._log_every == 0 or steps.stop == self._steps.stop:
            self._report(steps.stop)
        self._bar.update(len(steps))

    def _report(self, step: int) -> None:
        reviews = self._window_totals.pop("reviews")
        now = time.perf_counter() - self._clock_zero
        seconds = now - self._window_start
        rate = reviews / seconds
        values = {name: total / reviews for name, total in self._window_totals.items()}
        values |= {"examples_per_s": rate, "input_wait_share": self._window_wait / seconds}
        self._recorder.log(step, "train", values | self._logged_once)
        self._logged_once = {}
        self._window_totals.clear()
        self._window_start, self._window_wait = now, 0.0

        # Steps vary tenfold with their bucket, so go by the mean of all so far.
        seconds_left = now / (step - self._steps.start) * (self._steps.stop - step)
        left = datetime.timedelta(seconds=round(seconds_left))
        status = f"{left} left, loss {values['loss']:.3f}, {rate:,.0f} reviews/s"
        self._bar.set_postfix_str(status, refresh=False)
