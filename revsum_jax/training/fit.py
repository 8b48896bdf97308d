"""The fifth stage, the training loop: step, and now and then score on dev and save."""

import contextlib
import logging
import math
from pathlib import Path

import jax

from revsum_jax.corpus.feeds import FEEDS
from revsum_jax.parallel import cluster
from revsum_jax.parallel.interrupts import deferred_stop
from revsum_jax.runs.folder import RunFolder
from revsum_jax.training.divergence import non_finite
from revsum_jax.training.monitor import Monitor
from revsum_jax.training.optimizer import total_steps
from revsum_jax.training.recorder import Recorder, recording
from revsum_jax.training.setup import Setup
from revsum_jax.training.step import TrainState
from revsum_jax.training.tracing import Tracer

logger = logging.getLogger(__name__)


def fit(setup: Setup, state: TrainState, folder: RunFolder, trace_dir: Path | None) -> None:
    """Trains up to the config's length. The last step is scored and saved, as is each new best."""
    config, epoch_steps = setup.config, setup.plan.steps_per_epoch
    steps = range(int(state.step), total_steps(config.train, epoch_steps))
    epochs, decay_epochs = steps.stop / epoch_steps, config.optimizer.decay_epochs
    if decay_epochs and epochs > decay_epochs + 0.5:
        warning = (
            "The learning rate reaches its floor at optimizer.decay_epochs=%g, of %.1f epochs."
        )
        logger.warning(warning, decay_epochs, epochs)
    if not steps:
        logger.info("%s has already trained for %d steps.", folder.path, steps.start)
    elif cluster.is_leader():
        with recording(folder, setup.prepared.manifest, steps.start) as recorder:
            _loop(setup, state, steps, recorder, trace_dir)
    else:
        _loop(setup, state, steps, Recorder(), None)


def _loop(
    setup: Setup, state: TrainState, steps: range, recorder: Recorder, trace_dir: Path | None
) -> None:
    trainer, plan, train = setup.trainer, setup.plan, setup.config.train
    score_every, save_every = train.eval_every or steps.stop, train.checkpoint_every or steps.stop
    dispatches = plan.dispatches(steps, (train.log_every, score_every, save_every))
    feed = FEEDS[setup.config.data.pipeline](plan.split, dispatches, trainer.parallel.stacked)
    with (
        deferred_stop(trainer.parallel) as stop_request,
        contextlib.closing(feed),
        contextlib.closing(Monitor(recorder, steps, train.log_every)) as monitor,
        contextlib.closing(Tracer(trace_dir, monitor)) as tracer,
    ):
        for dispatched, batches in monitor.timing_waits(feed):
            shape, step = batches.review.ids.shape, dispatched.stop
            tracer.before_dispatch(compiles=monitor.is_new(shape))
            # A stray transfer would stall the device.
            with monitor.paused_if_new(shape), jax.transfer_guard("disallow"):
                state, totals = trainer.steps(state, batches, len(dispatched))
            monitor.record(dispatched, totals)
            stopping = stop_request.is_agreed()
            scoring = step % score_every == 0 or step == steps.stop
            due = step % save_every == 0 or step == steps.stop or stopping
            if scoring or due or recorder.wants_to_save():
                with monitor.paused():
                    score = _dev_score(setup, step, state, recorder) if scoring else None
                    recorder.offer(step, state, score, due=due)
            if stopping:
                logger.info("Saving step %d. The same command resumes from it.", step)
                break
            recorder.check_save(block=False)
        recorder.check_save(block=True)


def _dev_score(setup: Setup, step: int, state: TrainState, recorder: Recorder) -> float:
    """The score that picks the best checkpoint. Higher is better."""
    scores = setup.dev_scores(state.params)
    shown = {name: scores[name] for name in setup.task.logged}
    if not all(map(math.isfinite, shown.values())):
        raise non_finite("dev loss", step)
    recorder.log(step, "dev", shown)
    logger.info("Step %d, dev: %s", step, ", ".join(f"{k} {v:.4f}" for k, v in shown.items()))
    return setup.task.merit(scores)
