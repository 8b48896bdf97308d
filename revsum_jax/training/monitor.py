"""Watches the steps' totals: the progress bar, the training log and the check for divergence."""

import collections
import contextlib
import datetime
import math
import time
from collections.abc import Iterator

import jax
import numpy as np

from revsum_jax.errors import UserError
from revsum_jax.progress import progress
from revsum_jax.runs.metrics_log import MetricsLog
from revsum_jax.training.step import Totals

_STEPS_IN_FLIGHT = 2


def divergence(what: str, step: int) -> UserError:
    return UserError(
        f"Training stopped: non-finite {what} at step {step}. No checkpoint was changed. In a new "
        "--workdir, try a lower optimizer.learning_rate or set optimizer.max_gradient_norm."
    )


class Monitor:
    """Reads each step's totals a few steps late, so that the device always has work queued.

    Its clock stops for compiling, evaluating and saving.
    """

    def __init__(self, log: MetricsLog, steps: range, log_every: int) -> None:
        self._log, self._steps, self._log_every = log, steps, log_every
        self._in_flight: collections.deque[tuple[int, Totals]] = collections.deque()
        self._shapes_seen: set[tuple[int, ...]] = set()
        self._clock_zero = time.perf_counter()
        self._window: list[Totals] = []
        self._window_start = 0.0
        layout = "{l_bar}{bar}| {n}/{total} [{elapsed}{postfix}]"
        self._bar = progress(
            None, "Training", "steps", initial=steps.start, total=steps.stop, bar_format=layout
        )

    def record(self, step: int, totals: Totals) -> None:
        self._in_flight.append((step, totals))
        if len(self._in_flight) > _STEPS_IN_FLIGHT:
            self._read_oldest()

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """Catches up with the device, then stops the clock."""
        while self._in_flight:
            self._read_oldest()
        pause_start = time.perf_counter()
        yield
        self._clock_zero += time.perf_counter() - pause_start

    def paused_if_new(self, shape: tuple[int, ...]) -> contextlib.AbstractContextManager[None]:
        """Stops the clock for the dispatch that compiles a batch shape."""
        if shape in self._shapes_seen:
            return contextlib.nullcontext()
        self._shapes_seen.add(shape)
        return self.paused()

    def close(self) -> None:
        self._bar.close()

    def _read_oldest(self) -> None:
        step, totals = jax.device_get(self._in_flight.popleft())
        if not math.isfinite(totals.loss):
            raise divergence("loss", step)
        self._window.append(totals)
        if step % self._log_every == 0 or step == self._steps.stop:
            self._report(step)
        self._bar.update()

    def _report(self, step: int) -> None:
        loss, correct, reviews = np.sum(self._window, axis=0).tolist()
        now = time.perf_counter() - self._clock_zero
        rate = reviews / (now - self._window_start)
        values = {"loss": loss / reviews, "accuracy": correct / reviews, "examples_per_s": rate}
        self._log.write(step, "train", values)
        self._window, self._window_start = [], now

        # Steps vary tenfold with their bucket, so go by the mean of all so far.
        seconds_left = now / (step - self._steps.start) * (self._steps.stop - step)
        left = datetime.timedelta(seconds=round(seconds_left))
        status = f"{left} left, loss {values['loss']:.3f}, {rate:,.0f} reviews/s"
        self._bar.set_postfix_str(status, refresh=False)
