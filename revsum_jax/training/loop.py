"""The training loop: step, and now and then score on dev and save."""

import contextlib
import logging
import math

import jax
import jax.numpy as jnp

from revsum_jax.config import Config
from revsum_jax.data.arrays import Split
from revsum_jax.data.feeds import FEEDS
from revsum_jax.data.plan import TrainingPlan
from revsum_jax.runs.checkpoints import Checkpoints
from revsum_jax.runs.metrics_log import MetricsLog
from revsum_jax.training.monitor import Monitor, divergence
from revsum_jax.training.step import TrainState
from revsum_jax.training.trainer import Trainer

logger = logging.getLogger(__name__)


def run_steps(
    config: Config,
    trainer: Trainer,
    state: TrainState,
    steps: range,
    plan: TrainingPlan,
    dev: Split,
    checkpoints: Checkpoints,
    log: MetricsLog,
) -> None:
    """Trains over `steps`. The last one is always scored and saved, as is each new best."""
    train = config.train
    best_score = checkpoints.best[1] if checkpoints.best else -math.inf
    feed = FEEDS[config.data.pipeline](plan, steps, trainer.parallel.by_row)

    def dev_score(step: int, state: TrainState) -> float:
        scores = trainer.evaluate(state.params, dev, plan.shapes)
        if not math.isfinite(scores["loss"]):
            raise divergence("dev loss", step)
        shown = {name: scores[name] for name in ("loss", "accuracy", "macro_f1", "mae")}
        log.write(step, "dev", shown)
        logger.info("Step %d, dev: %s", step, ", ".join(f"{k} {v:.4f}" for k, v in shown.items()))
        return -scores["mae"] if train.select_by == "mae" else scores[train.select_by]

    with (
        contextlib.closing(feed),
        contextlib.closing(Monitor(log, steps, train.log_every)) as monitor,
    ):
        for step, batch in enumerate(feed, steps.start + 1):
            with jax.transfer_guard("disallow"):  # A stray transfer would stall the device.
                state, totals = trainer.step(state, batch)
            monitor.record(step, totals)

            score_due = step % train.eval_every == 0 or step == steps.stop
            save_due = step % train.checkpoint_every == 0 or step == steps.stop
            if not (score_due or save_due):
                continue
            with monitor.paused():
                score = dev_score(step, state) if score_due else -math.inf
                improved, best_score = score > best_score, max(score, best_score)
                if improved or save_due:
                    # The loss was taken before this step's update, so it vouches for nothing here.
                    if not _all_finite(state):
                        raise divergence("parameters", step)
                    trees = {"params": state.params, "opt_state": state.opt_state}
                    checkpoints.save(step, trees, score if improved else None)


@jax.jit
def _all_finite(state: TrainState) -> jax.Array:
    return jnp.stack([jnp.isfinite(leaf).all() for leaf in jax.tree.leaves(state)]).all()
