"""Orbax checkpoints: saved in the background, keeping the latest two and the best on dev."""

import logging
from pathlib import Path
from typing import Any, NamedTuple

import jax
from orbax.checkpoint import v1 as ocp

from revsum_jax.errors import UserError

logger = logging.getLogger(__name__)

Trees = dict[str, Any]


class Best(NamedTuple):
    step: int
    score: float  # Higher is better.


def has_checkpoint(folder: Path) -> bool:
    # Orbax gives a step's folder its plain number only once the save is complete.
    return any(path.name.isdigit() for path in folder.glob("*"))


class Checkpoints:
    """A step's checkpoint holds named trees, which can be loaded one without the others."""

    def __init__(self, folder: Path, *, writable: bool = False) -> None:
        self._folder = folder
        policies = ocp.training.preservation_policies
        best = policies.BestN(
            get_metric_fn=lambda metrics: metrics["dev_score"],
            n=1,
            keep_checkpoints_without_metrics=False,
        )
        try:
            self._checkpointer = ocp.training.Checkpointer(
                folder,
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

    def save(self, step: int, trees: Trees, best_score: float | None = None) -> None:
        """Returns once the arrays are copied. Give `best_score` only for a new best."""
        metrics = None if best_score is None else {"dev_score": best_score}
        self._checkpointer.save_checkpointables_async(step, trees, force=True, metrics=metrics)

    def wait(self) -> None:
        self._checkpointer.wait()

    def load(self, step: int, like: Trees, sharding: jax.sharding.Sharding) -> Trees:
        """Loads trees shaped `like` these onto any devices, whichever they were saved from."""
        abstract = jax.tree.map(
            lambda leaf: jax.ShapeDtypeStruct(leaf.shape, leaf.dtype, sharding=sharding), like
        )
        try:
            return self._checkpointer.load_checkpointables(step, abstract)
        except Exception as error:  # Orbax and TensorStore report damage under many types.
            raise UserError(
                f"Can't load the checkpoint {self._folder / str(step)}. If it is damaged, move it "
                f"away and another is used. ({type(error).__name__}: {str(error)[:160]})"
            ) from error
