"""One experiment, as a line of stages. Every host runs them all, and the leader alone writes."""

import contextlib
import itertools
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax

from revsum_jax.config import Config
from revsum_jax.config.fields import flatten, with_overrides
from revsum_jax.errors import UserError
from revsum_jax.kernels.compute import check_backend
from revsum_jax.parallel import cluster
from revsum_jax.parallel.sharding import DataParallel
from revsum_jax.pretrained.weights import check_readable
from revsum_jax.runs.checkpoints import committed_steps
from revsum_jax.runs.folder import RunFolder
from revsum_jax.system.storage import Name
from revsum_jax.tasks.registry import check_model, lstm_units
from revsum_jax.training.finish import finish
from revsum_jax.training.fit import fit
from revsum_jax.training.frozen import encode_once
from revsum_jax.training.inputs import source_for
from revsum_jax.training.preparation import Prepared, prepare_as_follower, prepare_as_leader
from revsum_jax.training.resume import with_inherited_reading
from revsum_jax.training.setup import Setup
from revsum_jax.training.start import start_or_restore
from revsum_jax.training.teacher_runs import OwnTeacher, teachers_to_train
from revsum_jax.training.tuning import try_backends

logger = logging.getLogger(__name__)


def run_experiment(config: Config, workdir: Name, trace_dir: Path | None = None) -> dict[str, Any]:
    """Trains in `workdir`, resuming if it has a checkpoint, and returns its `results.json`."""
    _check_settings(config)
    folder = RunFolder(workdir)
    cluster.ask_leader(lambda: try_backends(config, folder))
    return _run_on_devices(config, folder, trace_dir)


def _run_on_devices(config: Config, folder: RunFolder, trace_dir: Path | None) -> dict[str, Any]:
    parallel = _open_devices(config)
    with _prepare(config, folder, parallel) as prepared:
        setup = Setup.of(encode_once(prepared, folder), parallel)
        state = start_or_restore(setup, folder)
        fit(setup, state, folder, trace_dir)
        return finish(setup, folder)


def _check_settings(config: Config) -> None:
    """What can be refused quickly comes before any download or preparation."""
    own = flatten(config)
    leaders = flatten(with_overrides(config, cluster.from_leader(own)))
    for name, value in own.items():
        # Hosts that differed would train other models, or wait for each other for ever.
        if value != leaders[name] and not name.startswith(("cluster.", "data.known_columns")):
            raise UserError(f"{name} is {value} on this host but {leaders[name]} on host 0.")
    check_model(config)


def _open_devices(config: Config) -> DataParallel:
    parallel = DataParallel(config.runtime, config.train.batch_size, config.train.microbatches)
    if jax.process_count() != cluster.host_count():  # Each worker would take itself for the leader.
        raise UserError(
            f"The devices belong to {jax.process_count()} hosts, and the job has "
            f"{cluster.host_count()}. On a TPU slice, pass --config.cluster.kind=tpu_vm."
        )
    parallel.connect_hosts()
    check_backend(config.runtime, parallel.chip, lstm_units(config.model))
    return parallel


@contextlib.contextmanager
def _prepare(config: Config, folder: RunFolder, parallel: DataParallel) -> Iterator[Prepared]:
    """The leader holds the folder's lock until the later stages end."""
    if not cluster.is_leader():
        _train_teachers(config, folder)
        yield prepare_as_follower(config, folder)
        return
    config = with_inherited_reading(config, folder)
    source = source_for(config)
    if not (config.train.start_from or committed_steps(folder.checkpoints)):
        for checkpoint in filter(None, [config.model.pretrained, config.model.embeddings_from]):
            check_readable(checkpoint)
    with folder.lock():
        _train_teachers(config, folder)
        yield prepare_as_leader(config, source, folder, parallel)


def _train_teachers(config: Config, folder: RunFolder) -> None:
    wanted = cluster.ask_leader(lambda: teachers_to_train(config, folder))
    teachers = {each: each.config(config) for each in itertools.starmap(OwnTeacher, wanted)}
    for own_config in teachers.values():  # A fault in one mustn't wait for the other to train.
        check_model(own_config)
    for teacher, own_config in teachers.items():
        logger.info("Training the teacher, %s, in %s.", teacher.name, teacher.workdir)
        _run_on_devices(own_config, RunFolder(teacher.workdir), None)
    if teachers:
        logger.info("Training the student.")
