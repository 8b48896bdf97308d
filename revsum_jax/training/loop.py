"""The training loop: step, and now and then score on dev and save."""

import contextlib
import dataclasses
import logging
import math
from pathlib import Path

import jax
import jax.numpy as jnp

from revsum_jax.config import Config
from revsum_jax.data.arrays import Split
from revsum_jax.data.feeds import FEEDS
from revsum_jax.data.plan import TrainingPlan
from revsum_jax.runs.checkpoints import Checkpoints
from revsum_jax.runs.metrics_log import MetricsLog
from revsum_jax.training.interrupts import deferred_interrupt
from revsum_jax.training.monitor import Monitor, divergence
from revsum_jax.training.step import TrainState
from revsum_jax.training.tracing import Tracer
from revsum_jax.training.trainer import Trainer

logger = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Loop:
    config: Config
    trainer: Trainer
    plan: TrainingPlan
    dev: Split
    checkpoints: Checkpoints
    log: MetricsLog
    trace_dir: Path | None

    def run(self, state: TrainState, steps: range) -> None:
        """Trains over `steps`. The last one is always scored and saved, as is each new best."""
        train, plan = self.config.train, self.plan
        periods = (train.log_every, train.eval_every, train.checkpoint_every)
        feed = FEEDS[self.config.data.pipeline](
            plan.split, plan.dispatches(steps, periods), self.trainer.parallel.stacked
        )
        with (
            deferred_interrupt() as interrupt,
            contextlib.closing(feed),
            contextlib.closing(Monitor(self.log, steps, train.log_every)) as monitor,
            contextlib.closing(Tracer(self.trace_dir, monitor)) as tracer,
        ):
            for dispatched, batches in monitor.timing_waits(feed):
                shape, step = batches.review.ids.shape, dispatched.stop
                tracer.before_dispatch(compiles=monitor.is_new(shape))
                # A stray transfer would stall the device.
                with monitor.paused_if_new(shape), jax.transfer_guard("disallow"):
                    state, totals = self.trainer.steps(state, batches, len(dispatched))
                monitor.record(dispatched, totals)

                stopping = interrupt.is_set()
                score = step % train.eval_every == 0 or step == steps.stop
                save = step % train.checkpoint_every == 0 or step == steps.stop or stopping
                if score or save:
                    with monitor.paused():
                        new_best = self._new_best_score(step, state) if score else None
                        if save or new_best is not None:
                            self._save(step, state, new_best)
                if stopping:
                    logger.info("Saving step %d. The same command resumes from it.", step)
                    break
            self.checkpoints.wait()

    def _new_best_score(self, step: int, state: TrainState) -> float | None:
        """Scores on dev. Returns the score if it beats every earlier one; a tie does not."""
        scores = self.trainer.evaluate(state.params, self.dev, self.plan.shapes)
        if not math.isfinite(scores["loss"]):
            raise divergence("dev loss", step)
        shown = {name: scores[name] for name in ("loss", "accuracy", "macro_f1", "mae")}
        self.log.write(step, "dev", shown)
        logger.info("Step %d, dev: %s", step, ", ".join(f"{k} {v:.4f}" for k, v in shown.items()))
        select_by, best = self.config.train.select_by, self.checkpoints.best
        score = -scores["mae"] if select_by == "mae" else scores[select_by]
        return score if best is None or score > best.score else None

    def _save(self, step: int, state: TrainState, best_score: float | None) -> None:
        # The step's loss was taken before its update, so it vouches for nothing here.
        if not _all_finite(state):
            raise divergence("parameters", step)
        trees = {"params": state.params, "opt_state": state.opt_state}
        self.checkpoints.save(step, trees, best_score)


@jax.jit
def _all_finite(state: TrainState) -> jax.Array:
    return jnp.stack([jnp.isfinite(leaf).all() for leaf in jax.tree.leaves(state)]).all()
