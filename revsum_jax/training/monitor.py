"""Watches the steps' totals: the progress bar, the training log and the check for divergence."""

import collections
import contextlib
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
        f"Training stopped: non-finite {what} at step {step}. Earlier checkpoints are intact. "
        "Try a lower optimizer.learning_rate, or set optimizer.max_gradient_norm."
    )


class Monitor:
    """Reads each step's totals a few steps late, so that the device always has work queued."""

    def __init__(self, log: MetricsLog, steps: range, log_every: int) -> None:
        self._log, self._log_every, self._last_step = log, log_every, steps.stop
        self._in_flight: collections.deque[tuple[int, Totals]] = collections.deque()
        self._window: list[Totals] = []
        self._window_start = time.perf_counter()
        self._bar = progress(
            None,
            "Training",
            "steps",
            initial=steps.start,
            total=steps.stop,
            bar_format="{l_bar}{bar}| {n}/{total} [{elapsed}, {remaining} left{postfix}]",
        )

    def record(self, step: int, totals: Totals) -> None:
        self._in_flight.append((step, totals))
        if len(self._in_flight) > _STEPS_IN_FLIGHT:
            self._read_oldest()

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """Catches up with the device, then stops the clock for an evaluation or a save."""
        while self._in_flight:
            self._read_oldest()
        pause_start = time.perf_counter()
        yield
        self._window_start += time.perf_counter() - pause_start

    def close(self) -> None:
        self._bar.close()

    def _read_oldest(self) -> None:
        step, totals = jax.device_get(self._in_flight.popleft())
        if not math.isfinite(totals.loss):
            raise divergence("loss", step)
        self._window.append(totals)
        if step % self._log_every == 0 or step == self._last_step:
            self._report(step)
        self._bar.update()

    def _report(self, step: int) -> None:
        loss, correct, reviews = np.sum(self._window, axis=0).tolist()
        now = time.perf_counter()
        rate = reviews / (now - self._window_start)
        values = {"loss": loss / reviews, "accuracy": correct / reviews, "examples_per_s": rate}
        self._log.write(step, "train", values)
        self._bar.set_postfix_str(
            f"loss {values['loss']:.3f}, {rate:,.0f} reviews/s", refresh=False
        )
        self._window, self._window_start = [], now
