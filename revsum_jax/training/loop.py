"""The training loop: step, and now and then score on dev and save."""

import contextlib
import dataclasses
import logging
import math
from collections.abc import Callable
from pathlib import Path

import jax

from revsum_jax.config import Config
from revsum_jax.data.feeds import FEEDS
from revsum_jax.data.plan import TrainingPlan
from revsum_jax.models import Tree
from revsum_jax.training.divergence import non_finite
from revsum_jax.training.interrupts import deferred_stop
from revsum_jax.training.monitor import Monitor
from revsum_jax.training.recorder import Recorder
from revsum_jax.training.step import TrainState
from revsum_jax.training.tasks import Scores, Task
from revsum_jax.training.tracing import Tracer
from revsum_jax.training.trainer import Trainer

logger = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Loop:
    config: Config
    trainer: Trainer
    plan: TrainingPlan
    task: Task
    score_dev: Callable[[Tree], Scores]  # Given the parameters.
    recorder: Recorder | None  # Only the leader has one.
    trace_dir: Path | None

    def run(self, state: TrainState, steps: range) -> None:
        """Trains over `steps`. The last one is always scored and saved, as is each new best."""
        train, plan, recorder = self.config.train, self.plan, self.recorder
        periods = (train.log_every, train.eval_every, train.checkpoint_every)
        feed = FEEDS[self.config.data.pipeline](
            plan.split, plan.dispatches(steps, periods), self.trainer.parallel.stacked
        )
        log = recorder.log if recorder else None
        with (
            deferred_stop(self.trainer.parallel) as stop_request,
            contextlib.closing(feed),
            contextlib.closing(Monitor(log, steps, train.log_every)) as monitor,
            contextlib.closing(Tracer(self.trace_dir, monitor)) as tracer,
        ):
            for dispatched, batches in monitor.timing_waits(feed):
                shape, step = batches.review.ids.shape, dispatched.stop
                tracer.before_dispatch(compiles=monitor.is_new(shape))
                # A stray transfer would stall the device.
                with monitor.paused_if_new(shape), jax.transfer_guard("disallow"):
                    state, totals = self.trainer.steps(state, batches, len(dispatched))
                monitor.record(dispatched, totals)

                stopping = stop_request.is_agreed()
                scoring = step % train.eval_every == 0 or step == steps.stop
                due = step % train.checkpoint_every == 0 or step == steps.stop or stopping
                if scoring or due:
                    with monitor.paused():
                        score = self._dev_score(step, state) if scoring else None
                        if recorder:
                            recorder.offer(step, state, score, due=due)
                if stopping:
                    logger.info("Saving step %d. The same command resumes from it.", step)
                    break
                if recorder:
                    recorder.checkpoints.wait(block=False)
            if recorder:
                recorder.checkpoints.wait()

    def _dev_score(self, step: int, state: TrainState) -> float:
        """The score that picks the best checkpoint. Higher is better."""
        scores = self.score_dev(state.params)
        shown = {name: scores[name] for name in self.task.logged}
        if not all(map(math.isfinite, shown.values())):
            raise non_finite("dev loss", step)
        if self.recorder:
            self.recorder.log.write(step, "dev", shown)
        logger.info("Step %d, dev: %s", step, ", ".join(f"{k} {v:.4f}" for k, v in shown.items()))
        return self.task.merit(scores)
