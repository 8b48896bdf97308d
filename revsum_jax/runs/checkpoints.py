"""Orbax checkpoints: saved in the background, keeping the latest two and the best on dev."""

from pathlib import Path
from types import TracebackType
from typing import Any

import jax
from orbax.checkpoint import v1 as ocp

from revsum_jax.errors import UserError

Trees = dict[str, Any]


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
        self._checkpointer = ocp.training.Checkpointer(
            folder,
            preservation_policy=policies.AnyPreservationPolicy([policies.LatestN(2), best]),
            # A reader must leave alone the save that a running job has in flight.
            cleanup_tmp_directories=writable,
        )

    def __enter__(self) -> "Checkpoints":
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        """Waits for the save in flight."""
        self._checkpointer.close()

    @property
    def latest_step(self) -> int | None:
        latest = self._checkpointer.latest
        return None if latest is None else latest.step

    @property
    def best(self) -> tuple[int, float] | None:
        """The step and score of the best checkpoint that has a dev score."""
        scored = [
            (c.step, c.metrics["dev_score"]) for c in self._checkpointer.checkpoints if c.metrics
        ]
        return max(scored, key=lambda pair: pair[1], default=None)

    @property
    def best_step(self) -> int:
        """The best step on dev, or the latest while none has been scored."""
        step = self.best[0] if self.best else self.latest_step
        assert step is not None
        return step

    def save(self, step: int, trees: Trees, best_score: float | None = None) -> None:
        """Returns once the arrays are copied. Give `best_score` only for a new best."""
        metrics = None if best_score is None else {"dev_score": best_score}
        self._checkpointer.save_checkpointables_async(step, trees, force=True, metrics=metrics)

    def load(self, step: int, like: Trees, sharding: jax.sharding.Sharding) -> Trees:
        """Loads trees shaped `like` these onto any devices, whichever they were saved from."""
        self._checkpointer.wait()
        abstract = jax.tree.map(
            lambda leaf: jax.ShapeDtypeStruct(leaf.shape, leaf.dtype, sharding=sharding), like
        )
        try:
            return self._checkpointer.load_checkpointables(step, abstract)
        except Exception as error:  # Orbax and TensorStore report damage under many types.
            raise UserError(
                f"Can't load the checkpoint {self._folder / str(step)}: {str(error)[:300]}"
            ) from error
