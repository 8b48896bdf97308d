"""One experiment, as a line of stages. Every host runs them all, and the leader alone writes."""

import contextlib
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from revsum_jax.config import Config
from revsum_jax.config.fields import flatten, with_overrides
from revsum_jax.errors import UserError
from revsum_jax.kernels.compute import check_backend
from revsum_jax.parallel import cluster
from revsum_jax.parallel.sharding import DataParallel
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
from revsum_jax.training.teacher import config_of_teacher

logger = logging.getLogger(__name__)


def run_experiment(config: Config, workdir: Name, trace_dir: Path | None = None) -> dict[str, Any]:
    """Trains in `workdir`, resuming if it has a checkpoint, and returns its `results.json`."""
    parallel = _check_settings(config)
    folder = RunFolder(workdir)
    with _prepare(config, folder, parallel) as prepared:
        setup = Setup.of(encode_once(prepared, folder), parallel)
        state = start_or_restore(setup, folder)
        fit(setup, state, folder, trace_dir)
        return finish(setup, folder)


def _check_settings(config: Config) -> DataParallel:
    """What can be refused quickly comes before any download or preparation."""
    own = flatten(config)
    leaders = flatten(with_overrides(config, cluster.from_leader(own)))
    for name, value in own.items():
        # Hosts that differed would train other models, or wait for each other for ever.
        if value != leaders[name] and not name.startswith(("cluster.", "data.known_columns")):
            raise UserError(f"{name} is {value} on this host but {leaders[name]} on host 0.")
    check_model(config)
    parallel = DataParallel(config.runtime, config.train.batch_size, config.train.microbatches)
    parallel.connect_hosts()
    check_backend(config.runtime, parallel.local_devices[0], lstm_units(config.model))
    return parallel


@contextlib.contextmanager
def _prepare(config: Config, folder: RunFolder, parallel: DataParallel) -> Iterator[Prepared]:
    """The leader holds the folder's lock until the later stages end."""
    if not cluster.is_leader():
        _train_teacher(config, folder)
        yield prepare_as_follower(config, folder)
        return
    config = with_inherited_reading(config, folder)
    source = source_for(config)
    with folder.lock():
        _train_teacher(config, folder)
        yield prepare_as_leader(config, source, folder, parallel)


def _train_teacher(config: Config, folder: RunFolder) -> None:
    """Unless the config has a teacher's run or wants none, or the student is under way."""
    if config.teacher.run or not config.teacher.config:
        return
    if not cluster.ask_leader(lambda: committed_steps(folder.checkpoints)):
        logger.info("Training the teacher, %s, in %s.", config.teacher.config, folder.teacher)
        run_experiment(config_of_teacher(config), folder.teacher)
        logger.info("Training the student.")
