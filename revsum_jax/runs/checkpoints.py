"""Orbax checkpoints: saved in the background, keeping the latest two and the best on dev.

Every device holds the whole state, so one host saves and loads it, as NumPy arrays. A checkpoint
thus knows nothing of the devices that it came from.
"""

import contextlib
import json
import logging
import time
from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import numpy as np
from absl import flags
from etils import epath
from orbax.checkpoint import v1 as ocp
from orbax.checkpoint.utils import checkpoint_steps_paths

from revsum_jax.errors import UserError
from revsum_jax.layers import Tree
from revsum_jax.parallel import cluster
from revsum_jax.runs.folder import RunFolder, checksum
from revsum_jax.system import storage

logger = logging.getLogger(__name__)


class Best(NamedTuple):
    step: int
    score: float  # Higher is better.


class UnreadableCheckpoint(UserError):
    def __init__(self, path: epath.Path, cause: Exception) -> None:
        self.cause = _brief(cause)
        super().__init__(
            f"Can't load the checkpoint {path}. If it is damaged, move it away and another is "
            f"used. ({self.cause})"
        )


def committed_steps(folder: epath.Path) -> list[int]:
    """Ascending, and without a save that is in flight or was cut off."""
    names = (path.name for path in checkpoint_steps_paths(folder))
    return sorted(int(name) for name in names if name.isdigit())  # Orbax lists backup_900 too.


def load_checkpoint(folder: epath.Path, step: int, like: Tree) -> Tree:
    """The named trees, as NumPy arrays shaped `like` these, checked against their checksums."""
    path = folder / str(step)
    abstract = jax.tree.map(lambda leaf: np.empty(leaf.shape, leaf.dtype), like)
    try:
        with _this_host_alone():
            metadata: Any = ocp.checkpointables_metadata(path).custom_metadata
            trees = ocp.load_checkpointables(path, abstract)
        for name in like:
            if checksum(trees[name]) != metadata["crc32"][name]:
                raise ValueError(f"its {name} don't match their checksum")
    except Exception as error:  # Orbax and TensorStore report damage under many types.
        raise UnreadableCheckpoint(path, error) from error
    return {name: trees[name] for name in like}


def load_best(run: RunFolder, like: Tree) -> tuple[int, Tree]:
    """The step to use, and its parameters, shaped `like` these."""
    if not committed_steps(run.checkpoints):
        raise UserError(f"{run.path} has no checkpoint yet.")
    with Checkpoints(run.checkpoints) as checkpoints:
        step = checkpoints.step_to_use()
    return step, load_checkpoint(run.checkpoints, step, {"params": like})["params"]


def scored_steps(folder: epath.Path) -> list[int]:
    return [step for step in committed_steps(folder) if (folder / str(step) / "metrics").exists()]


def replace_score(folder: epath.Path, step: int, score: float) -> None:
    """Orbax has no call that changes a saved step's metrics."""
    storage.write_whole(
        folder / str(step) / "metrics" / "metrics", json.dumps({"dev_score": score})
    )


def recover_newest(run: RunFolder, like: Tree) -> tuple[int, Tree] | None:
    """The newest checkpoint that loads. Newer ones are set aside, but only once one has loaded."""
    unreadable: dict[int, UnreadableCheckpoint] = {}
    for step in reversed(committed_steps(run.checkpoints)):
        try:
            trees = load_checkpoint(run.checkpoints, step, like)
            _check_score(run.checkpoints / str(step))
        except UnreadableCheckpoint as error:
            unreadable[step] = error
            continue
        for newer, failure in unreadable.items():
            aside = run.damaged / f"{newer}-{time.strftime('%Y%m%d-%H%M%S')}"
            storage.move_folder(run.checkpoints / str(newer), aside)
            logger.warning(
                "The checkpoint of step %d is damaged (%s). It was moved to %s.",
                *(newer, failure.cause, aside),
            )
        return step, trees
    if unreadable:
        causes = "; ".join(f"step {step}: {error.cause}" for step, error in unreadable.items())
        raise UserError(f"No checkpoint in {run.checkpoints} can be loaded. ({causes})")
    return None


class Checkpoints:
    """The steps that are kept. Each holds named trees, which can be loaded without the others."""

    def __init__(self, folder: epath.PathLike, *, writable: bool = False) -> None:
        self._folder = folder
        self._saving: int | None = None
        policies = ocp.training.preservation_policies
        best = policies.BestN(
            get_metric_fn=lambda metrics: metrics["dev_score"],
            n=1,
            keep_checkpoints_without_metrics=False,
        )
        try:
            self._checkpointer = ocp.training.Checkpointer(
                folder,
                context=_this_host_alone(),
                preservation_policy=policies.AnyPreservationPolicy([policies.LatestN(2), best]),
                # A reader must leave alone the save that a running job has in flight.
                cleanup_tmp_directories=writable,
            )
        except ValueError as error:
            raise UserError(f"A checkpoint in {folder} has damaged metadata: {error}") from error

    def __enter__(self) -> "Checkpoints":
        return self

    def __exit__(self, *_: object) -> None:
        """Waits for the save in flight."""
        with self._explaining_failure():
            self._checkpointer.close()

    @property
    def latest_step(self) -> int:
        """0 before the first save."""
        latest = self._checkpointer.latest
        return 0 if latest is None else latest.step

    @property
    def best(self) -> Best | None:
        saved = self._checkpointer.checkpoints
        scored = (Best(each.step, each.metrics["dev_score"]) for each in saved if each.metrics)
        return max(scored, key=lambda best: best.score, default=None)

    def step_to_use(self) -> int:
        """The best step on dev, or the latest while none has been scored."""
        if best := self.best:
            return best.step
        logger.warning("No checkpoint in %s has a dev score; using the latest.", self._folder)
        return self.latest_step

    def save(self, step: int, trees: Tree, best_score: float | None = None) -> None:
        """Returns once the NumPy arrays are copied. Give `best_score` only for a new best."""
        self.wait()
        self._saving = step
        with self._explaining_failure():
            self._checkpointer.save_checkpointables_async(
                step,
                trees,
                force=True,
                metrics=None if best_score is None else {"dev_score": best_score},
                custom_metadata={"crc32": {name: checksum(tree) for name, tree in trees.items()}},
            )

    def wait(self, *, block: bool = True) -> None:
        """Raises if the last save failed. Without `block`, one still in flight is left to run."""
        if block or not self._checkpointer.is_saving_in_progress():
            with self._explaining_failure():
                self._checkpointer.wait()

    @contextlib.contextmanager
    def _explaining_failure(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # As for damage, the types are many.
            raise UserError(
                f"Could not save step {self._saving} in {self._folder}; is the disk full? Earlier "
                f"checkpoints are intact, and the same command resumes. ({_brief(error)})"
            ) from error


def _this_host_alone() -> ocp.Context:
    context, host = ocp.Context(), cluster.host_index()
    if cluster.host_count() > 1:
        # Half of Orbax numbers the hosts as `cluster` does, and only this flag has the rest do so.
        flags.FLAGS.set_default("experimental_orbax_use_distributed_process_id", True)
        flags.FLAGS.mark_as_parsed()
        context.multiprocessing.primary_host = host
        context.multiprocessing.active_processes = {host}
    return context


def _check_score(path: epath.Path) -> None:
    """Orbax reads every step's score on opening a folder, and has no call for just one."""
    try:
        if (path / "metrics").exists():
            json.loads((path / "metrics" / "metrics").read_bytes())
    except (OSError, ValueError) as error:
        raise UnreadableCheckpoint(path, error) from error


def _brief(error: BaseException) -> str:
    while error.__cause__:
        error = error.__cause__
    return f"{type(error).__name__}: {str(error)[:300]}"
