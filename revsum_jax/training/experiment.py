"""One experiment from start to finish: prepare, start or resume, train, and score on test."""

import contextlib
import dataclasses
import logging
import os
from typing import Any

import jax
import numpy as np

from revsum_jax.config import Config
from revsum_jax.config.fields import with_overrides
from revsum_jax.data.corpus import Corpus, prepare_corpus, prepare_vocabulary
from revsum_jax.data.feeds import choose_pipeline
from revsum_jax.data.plan import Shapes, TrainingPlan
from revsum_jax.data.sources import Source, open_source
from revsum_jax.data.vocabulary import Vocabulary
from revsum_jax.models import check_model_name
from revsum_jax.models.compute import compute_for, resolve_runtime
from revsum_jax.runs.checkpoints import Checkpoints, has_checkpoint
from revsum_jax.runs.folder import Manifest, RunFolder, write_json
from revsum_jax.runs.metrics_log import MetricsLog
from revsum_jax.training.loop import run_steps
from revsum_jax.training.sharding import DataParallel
from revsum_jax.training.step import TrainState
from revsum_jax.training.trainer import Trainer

logger = logging.getLogger(__name__)


def run_experiment(config: Config, workdir: str | os.PathLike[str]) -> dict[str, Any]:
    """Trains in `workdir`, resuming if it has a checkpoint, and returns its `results.json`."""
    check_model_name(config.model.name)
    parallel = DataParallel(config.runtime, config.train.batch_size)
    source = open_source(config.data)
    folder = RunFolder(workdir)
    with folder.lock():
        resuming = has_checkpoint(folder.checkpoints)
        if resuming:
            config, corpus = _reopen(config, source, folder)
        else:
            corpus = prepare_corpus(source, prepare_vocabulary(source, config.data))
        pipeline = choose_pipeline(config.data.pipeline, corpus.splits["train"])
        config = with_overrides(config, {"data.pipeline": pipeline})
        config = dataclasses.replace(
            config, runtime=resolve_runtime(config.runtime, parallel.devices[0])
        )
        folder.write_manifest(Manifest(config, corpus.digests))
        if not resuming:
            corpus.vocabulary.save(folder.vocabulary)
        _announce(config, source, corpus, parallel)
        with Checkpoints(folder.checkpoints, writable=True) as checkpoints:
            results = {"data": source.name} | _train(config, corpus, parallel, folder, checkpoints)
        write_json(folder.results, results)
    return results


def _reopen(config: Config, source: Source, folder: RunFolder) -> tuple[Config, Corpus]:
    """Checks that this is still the same experiment, and tokenises with the run's vocabulary."""
    stored = folder.read_manifest()
    if config.runtime.precision == "auto":
        config = with_overrides(config, {"runtime.precision": stored.config.runtime.precision})
    folder.check_resumable(stored.config, config)

    vocabulary = Vocabulary.load(folder.vocabulary)
    before, now = stored.config.data.vectors, config.data.vectors
    if before != now and not (
        before and now and prepare_vocabulary(source, config.data).digest() == vocabulary.digest()
    ):
        raise folder.refusal(f"data.vectors was {before}, and {now} gives other vectors")

    corpus = prepare_corpus(source, vocabulary)
    for split, digest in corpus.digests.items():
        if digest != stored.data_digests[split]:
            field = (
                f"data.{split}_path" if split != "train" and config.data.dev_path else "data.path"
            )
            raise folder.refusal(f"{field} gives other {split} reviews than the run had")
    return config, corpus


def _train(
    config: Config,
    corpus: Corpus,
    parallel: DataParallel,
    folder: RunFolder,
    checkpoints: Checkpoints,
) -> dict[str, Any]:
    vocabulary, splits = corpus.vocabulary, corpus.splits
    shapes = Shapes.of(config.train.batch_size, config.data.buckets, vocabulary)
    plan = TrainingPlan(splits["train"], shapes, config.seed, config.train.bucket_run)
    compute = compute_for(config.runtime)
    trainer = Trainer(config, parallel, compute, vocabulary, plan.steps_per_epoch)
    like = jax.eval_shape(trainer.initial_state)
    start = checkpoints.latest_step or 0
    steps = range(start, config.train.max_steps or config.train.epochs * plan.steps_per_epoch)

    if steps:
        if start:
            logger.info("Resuming %s from step %d.", folder.path, start)
            wanted = {"params": like.params, "opt_state": like.opt_state}
            trees = checkpoints.load(start, wanted, parallel.replicated)
            state = TrainState(parallel.replicate(np.int32(start)), **trees)
        else:
            state = trainer.initial_state()
        folder.results.unlink(missing_ok=True)  # They describe a run that is about to change.
        with contextlib.closing(MetricsLog(folder, start)) as log:
            run_steps(config, trainer, state, steps, plan, splits["dev"], checkpoints, log)
    else:
        logger.info("%s has already trained for %d steps.", folder.path, start)

    best_step = checkpoints.best_step
    params = checkpoints.load(best_step, {"params": like.params}, parallel.replicated)["params"]
    return {
        "steps": checkpoints.latest_step,
        "best_step": best_step,
        "parameters": sum(leaf.size for leaf in jax.tree.leaves(params)),
        "dev": trainer.evaluate(params, splits["dev"], shapes),
        "test": trainer.evaluate(params, splits["test"], shapes),
    }


def _announce(config: Config, source: Source, corpus: Corpus, parallel: DataParallel) -> None:
    sizes = ", ".join(f"{len(split.labels):,} {name}" for name, split in corpus.splits.items())
    vocabulary, runtime = corpus.vocabulary, config.runtime
    logger.info(
        "Reviews (%s): %s. %s token types; limits of %d and %d tokens.",
        *(source.name, sizes, f"{vocabulary.tokenizer.vocab_size:,}"),
        *(vocabulary.review_limit, vocabulary.summary_limit),
    )
    logger.info(
        "Devices: %d x %s under %s. %s LSTM in %s; %s pipeline.",
        *(len(parallel.devices), parallel.devices[0].device_kind, runtime.parallelism),
        *(runtime.lstm, runtime.precision, config.data.pipeline),
    )
