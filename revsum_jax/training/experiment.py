"""One experiment from start to finish: prepare, start or resume, train, and score on test."""

import contextlib
import dataclasses
import logging
import os
from pathlib import Path
from typing import Any

import jax
import numpy as np

from revsum_jax.config import Config
from revsum_jax.data.corpus import Corpus, prepare_corpus, prepare_vocabulary
from revsum_jax.data.feeds import choose_pipeline
from revsum_jax.data.plan import Shapes, TrainingPlan
from revsum_jax.data.sources import open_source
from revsum_jax.models import check_model_name
from revsum_jax.models.compute import check_backend, compute_for, resolve_runtime
from revsum_jax.runs.checkpoints import Checkpoints, has_checkpoint
from revsum_jax.runs.folder import Manifest, RunFolder, write_json
from revsum_jax.runs.metrics_log import MetricsLog
from revsum_jax.sharding import DataParallel
from revsum_jax.training.loop import Loop
from revsum_jax.training.resume import reopen_run
from revsum_jax.training.step import TrainState
from revsum_jax.training.trainer import Trainer

logger = logging.getLogger(__name__)


def run_experiment(
    config: Config, workdir: str | os.PathLike[str], trace_dir: Path | None = None
) -> dict[str, Any]:
    """Trains in `workdir`, resuming if it has a checkpoint, and returns its `results.json`."""
    # What can be refused quickly comes before any download or preparation.
    check_model_name(config.model.name)
    parallel = DataParallel(config.runtime, config.train.batch_size)
    check_backend(config.runtime.lstm, parallel.devices[0])
    source = open_source(config.data)
    folder = RunFolder(workdir)
    with folder.lock():
        if has_checkpoint(folder.checkpoints):
            config, corpus = reopen_run(config, source, folder)
        else:
            corpus = prepare_corpus(source, prepare_vocabulary(source, config))
        config = _resolved(config, corpus, parallel)
        _announce(config, source.name, corpus, parallel)
        scores = _train_and_score(config, corpus, parallel, folder, trace_dir)
        results = {"data": source.name} | scores
        write_json(folder.results, results)
    return results


def _resolved(config: Config, corpus: Corpus, parallel: DataParallel) -> Config:
    pipeline = choose_pipeline(config.data.pipeline, corpus.splits["train"])
    return dataclasses.replace(
        config,
        data=dataclasses.replace(config.data, pipeline=pipeline),
        runtime=resolve_runtime(config, parallel.devices),
    )


def _train_and_score(
    config: Config,
    corpus: Corpus,
    parallel: DataParallel,
    folder: RunFolder,
    trace_dir: Path | None,
) -> dict[str, Any]:
    vocabulary, splits = corpus.vocabulary, corpus.splits
    shapes = Shapes.of(config.train.batch_size, config.data.buckets, vocabulary)
    plan = TrainingPlan(splits["train"], shapes, config.seed, config.train.bucket_run)
    compute = compute_for(config.runtime)
    trainer = Trainer(config, parallel, compute, vocabulary, plan.steps_per_epoch)
    manifest = Manifest(config, corpus.digests)
    if not has_checkpoint(folder.checkpoints):
        folder.write_manifest(manifest)
        vocabulary.save(folder.vocabulary)

    with Checkpoints(folder.checkpoints, writable=True) as checkpoints:
        steps = range(checkpoints.latest_step, _total_steps(config, plan.steps_per_epoch))
        if steps:
            state = _latest_state(trainer, checkpoints)
            folder.results.unlink(missing_ok=True)  # They describe a run that is about to change.
            folder.write_manifest(manifest)
            with contextlib.closing(MetricsLog(folder, steps.start)) as log:
                loop = Loop(config, trainer, plan, splits["dev"], checkpoints, log, trace_dir)
                loop.run(state, steps)
        else:
            logger.info("%s has already trained for %d steps.", folder.path, steps.start)

        best_step = checkpoints.step_to_use()
        like = {"params": jax.eval_shape(trainer.initial_state).params}
        params = checkpoints.load(best_step, like, parallel.replicated)["params"]
        return {
            "steps": checkpoints.latest_step,
            "best_step": best_step,
            "parameters": sum(leaf.size for leaf in jax.tree.leaves(params)),
            "dev": trainer.evaluate(params, splits["dev"], shapes),
            "test": trainer.evaluate(params, splits["test"], shapes),
        }


def _total_steps(config: Config, steps_per_epoch: int) -> int:
    total = config.train.max_steps or config.train.epochs * steps_per_epoch
    decay_epochs = config.optimizer.decay_epochs
    if decay_epochs and total > (decay_epochs + 0.5) * steps_per_epoch:
        logger.warning(
            "The learning rate reaches its floor at optimizer.decay_epochs=%g, of %.1f epochs.",
            decay_epochs,
            total / steps_per_epoch,
        )
    return total


def _latest_state(trainer: Trainer, checkpoints: Checkpoints) -> TrainState:
    step = checkpoints.latest_step
    if not step:
        return trainer.initial_state()
    logger.info("Resuming from step %d.", step)
    like = jax.eval_shape(trainer.initial_state)
    wanted = {"params": like.params, "opt_state": like.opt_state}
    trees = checkpoints.load(step, wanted, trainer.parallel.replicated)
    return TrainState(trainer.parallel.replicate(np.int32(step)), **trees)


def _announce(config: Config, source_name: str, corpus: Corpus, parallel: DataParallel) -> None:
    sizes = ", ".join(f"{len(split.labels):,} {name}" for name, split in corpus.splits.items())
    vocabulary, runtime, devices = corpus.vocabulary, config.runtime, parallel.devices
    logger.info(
        f"Reviews ({source_name}): {sizes}. {vocabulary.tokenizer.vocab_size:,} token types; "
        f"limits of {vocabulary.review_limit} and {vocabulary.summary_limit} tokens.\n"
        f"Devices: {len(devices)} x {devices[0].device_kind} under {runtime.parallelism}; "
        f"{runtime.lstm} LSTM in {runtime.precision}; {config.data.pipeline} pipeline."
    )
