"""One experiment from start to finish: prepare, start or resume, train, and score on test.

Every host runs this, and the leader alone writes to the run folder.
"""

import contextlib
import json
import logging
import os
from pathlib import Path
from typing import Any

import jax
import numpy as np

from revsum_jax import cluster, storage
from revsum_jax.config import Config
from revsum_jax.config.fields import with_overrides
from revsum_jax.data.arrays import without_summaries
from revsum_jax.data.plan import Shapes, TrainingPlan, steps_per_epoch
from revsum_jax.data.vocabulary import Vocabulary
from revsum_jax.errors import UserError
from revsum_jax.models import Tree, check_model
from revsum_jax.models.compute import check_backend, compute_for
from revsum_jax.runs.checkpoints import Trees, committed_steps, load_best, recover_newest
from revsum_jax.runs.folder import RunFolder, write_json
from revsum_jax.sharding import DataParallel
from revsum_jax.training.divergence import refuse_if_diverged
from revsum_jax.training.inputs import source_for
from revsum_jax.training.loop import Loop
from revsum_jax.training.migration import rescore_checkpoints
from revsum_jax.training.optimizer import total_steps
from revsum_jax.training.preparation import (
    Prepared,
    check_same_config,
    prepare_as_follower,
    prepare_as_leader,
)
from revsum_jax.training.recorder import recording
from revsum_jax.training.resume import with_inherited_reading
from revsum_jax.training.start import starting_params
from revsum_jax.training.step import TrainState
from revsum_jax.training.tasks import Scores, task_for
from revsum_jax.training.teacher import config_of_teacher
from revsum_jax.training.trainer import Trainer

logger = logging.getLogger(__name__)


def run_experiment(
    config: Config, workdir: str | os.PathLike[str], trace_dir: Path | None = None
) -> dict[str, Any]:
    """Trains in `workdir`, resuming if it has a checkpoint, and returns its `results.json`."""
    # What can be refused quickly comes before any download or preparation.
    check_same_config(config)
    check_model(config)
    parallel = DataParallel(config.runtime, config.train.batch_size, config.train.microbatches)
    _connect_hosts(parallel)
    check_backend(config, parallel.local_devices[0])
    folder = RunFolder(workdir)
    if not cluster.is_leader():
        _train_teacher(config, folder)
        return _train_and_score(prepare_as_follower(config, folder), parallel, folder, None)
    config = with_inherited_reading(config, folder)
    source = source_for(config)
    with folder.lock():
        _train_teacher(config, folder)
        prepared = prepare_as_leader(config, source, folder, parallel)
        results = _train_and_score(prepared, parallel, folder, trace_dir)
        write_json(folder.results, results)
    return results


def _train_teacher(config: Config, folder: RunFolder) -> None:
    """Unless the config has a teacher's run or wants none, or the student is under way."""
    if config.teacher.run or not config.teacher.config:
        return
    if not cluster.from_leader(bool(committed_steps(folder.checkpoints))):
        logger.info("Training the teacher, %s, in %s.", config.teacher.config, folder.teacher)
        run_experiment(config_of_teacher(config), folder.teacher)
        logger.info("Training the student.")


def _connect_hosts(parallel: DataParallel) -> None:
    """Runs a collective over each group of devices that training uses, while the hosts are in step.

    On CPUs a group's first collective waits only 30 s, and staging or compiling can differ by more.
    """
    if jax.process_count() > 1:
        parallel.largest_among_hosts(0).block_until_ready()
        cluster.arrays_from_leader(np.zeros(1, np.float32))


def _train_and_score(
    prepared: Prepared, parallel: DataParallel, folder: RunFolder, trace_dir: Path | None
) -> dict[str, Any]:
    manifest, corpus, held_out, data_name = prepared
    config = with_overrides(manifest.config, {"optimizer.warmup_steps": manifest.warmup_steps})
    vocabulary, splits = corpus.vocabulary, corpus.splits
    shapes = Shapes.of(config.train.batch_size, config.data.buckets, vocabulary)
    epoch_steps = steps_per_epoch(splits["train"], config.train.batch_size)
    trainer = Trainer(config, parallel, compute_for(config.runtime), vocabulary, epoch_steps)
    shapes = shapes._replace(one_width=trainer.model.padding_is_free)
    plan = TrainingPlan(splits["train"], shapes, config.seed, config.train.bucket_run)
    if trainer.model.needs_summaries and not all(s.summary.lengths.any() for s in splits.values()):
        raise UserError(f"{config.model.name} learns from summaries, and {data_name} lacks them.")
    task, dev, test = task_for(config, vocabulary), held_out["dev"], held_out["test"]

    def score_dev(params: Tree, *, final: bool = False) -> Scores:
        outputs = trainer.predict(params, dev.split, shapes)
        calibration = task.calibrate(outputs, dev.reviews)
        if calibration and final and cluster.is_leader():
            write_json(folder.calibration, calibration)
        return task.scores(outputs, dev.reviews)

    state = _latest_state(config, vocabulary, trainer, folder)
    if config.data.reader_version == 1:
        like = jax.device_get(trainer.fresh_params())
        rescore_checkpoints(folder, like, lambda x: task.merit(score_dev(parallel.replicate(x))))
    steps = range(int(state.step), _total_steps(config, epoch_steps))
    if steps:
        records = recording(folder, manifest, steps.start)
        with records if cluster.is_leader() else contextlib.nullcontext() as recorder:
            Loop(config, trainer, plan, task, score_dev, recorder, trace_dir).run(state, steps)
    else:
        logger.info("%s has already trained for %d steps.", folder.path, steps.start)

    best_step, params = _best_params(trainer, folder)
    dev_scores = score_dev(params, final=True)
    refuse_if_diverged(folder, beats_a_constant=task.beats_a_constant(dev_scores))
    outputs = trainer.predict(params, test.split, shapes)
    if cluster.is_leader():
        lines = (json.dumps(row) + "\n" for row in task.predictions(outputs, test.reviews))
        storage.write_whole(folder.predictions, "".join(lines))
    results = {
        "data": data_name,
        "corpus": corpus.statistics(),
        "train_reviews": len(splits["train"].labels),
        "repeats": corpus.repeats(),
        "split": "given" if config.data.dev_path else config.data.split,
        "model": config.model.name,
        "layers": trainer.model.layers,
        "summaries": "generated" if config.data.summarizer else "real",
        "seed": config.seed,
        "steps": max(steps.start, steps.stop),
        "best_step": best_step,
        "parameters": sum(leaf.size for leaf in jax.tree.leaves(params)),
        "dev": dev_scores | dev.note,
        "test": task.scores(outputs, test.reviews) | test.note,
    }
    if config.model.summary_dropout:
        for name, (reviews, split, note) in held_out.items():
            outputs = trainer.predict(params, without_summaries(split), shapes)
            results[f"{name}_without_summaries"] = task.scores(outputs, reviews) | note
    return results


def _total_steps(config: Config, epoch_steps: int) -> int:
    total = total_steps(config.train, epoch_steps)
    decay_epochs = config.optimizer.decay_epochs
    if decay_epochs and total > (decay_epochs + 0.5) * epoch_steps:
        logger.warning(
            "The learning rate reaches its floor at optimizer.decay_epochs=%g, of %.1f epochs.",
            decay_epochs,
            total / epoch_steps,
        )
    return total


def _latest_state(
    config: Config, vocabulary: Vocabulary, trainer: Trainer, folder: RunFolder
) -> TrainState:
    params = trainer.fresh_params()
    if cluster.is_leader() and not committed_steps(folder.checkpoints):
        params = starting_params(config, vocabulary, params)
    step, trees = 0, trainer.initial_trees(params)
    if cluster.is_leader() and (newest := recover_newest(folder, like=trees)):
        step, trees = newest
        logger.info("Resuming from step %d.", step)
    step, trees = _from_leader(step, trees)
    return trainer.parallel.replicate(TrainState(np.array(step, np.int32), **trees))


def _best_params(trainer: Trainer, folder: RunFolder) -> tuple[int, Any]:
    step, params = 0, jax.device_get(trainer.fresh_params())
    if cluster.is_leader():
        step, params = load_best(folder, like=params)
    step, params = _from_leader(step, params)
    return step, trainer.parallel.replicate(params)


def _from_leader(step: int, trees: Trees) -> tuple[int, Trees]:
    # The step comes first, so that a slow load is waited for outside a collective.
    return cluster.from_leader(step), cluster.arrays_from_leader(trees)
