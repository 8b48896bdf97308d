"""What the leader writes while it trains: metrics, and checkpoints when due or best."""

import contextlib
from collections.abc import Iterator

import jax
import numpy as np

from revsum_jax.runs.checkpoints import Checkpoints
from revsum_jax.runs.folder import Manifest, RunFolder
from revsum_jax.runs.metrics_log import MetricsLog
from revsum_jax.training.divergence import non_finite
from revsum_jax.training.step import TrainState


class Recorder:
    """Records nothing, as on every host but the leader."""

    shows_progress = False

    def log(self, step: int, split: str, values: dict[str, float]) -> None: ...

    def offer(self, step: int, state: TrainState, score: float | None, *, due: bool) -> None: ...

    def check_save(self, *, block: bool) -> None: ...


class _FolderRecorder(Recorder):
    shows_progress = True

    def __init__(self, metrics: MetricsLog, checkpoints: Checkpoints) -> None:
        self._metrics, self._checkpoints = metrics, checkpoints

    def log(self, step: int, split: str, values: dict[str, float]) -> None:
        self._metrics.write(step, split, values)

    def check_save(self, *, block: bool) -> None:
        self._checkpoints.wait(block=block)

    def offer(self, step: int, state: TrainState, score: float | None, *, due: bool) -> None:
        """Saves if it is due, or if the dev score beats every earlier one; a tie does not."""
        best = self._checkpoints.best
        is_best = score is not None and (best is None or score > best.score)
        if not (due or is_best):
            return
        trees = jax.device_get({"params": state.params, "opt_state": state.opt_state})
        # The step's loss was taken before its update, so it vouches for nothing here.
        if not all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(trees)):
            raise non_finite("parameters", step)
        self._metrics.sync()  # First, so that a run resumed from here has no gap in them.
        self._checkpoints.save(step, trees, score if is_best else None)


@contextlib.contextmanager
def recording(folder: RunFolder, manifest: Manifest, resumed_step: int) -> Iterator[Recorder]:
    folder.check_claim()
    with Checkpoints(folder.checkpoints, writable=True) as checkpoints:
        # The run is about to change.
        answers = folder.answers.glob("*.npy")
        verdicts = folder.results, folder.predictions, folder.calibration, folder.failure
        for outdated in (*verdicts, *answers):
            outdated.unlink(missing_ok=True)
        folder.write_manifest(manifest)
        with contextlib.closing(MetricsLog(folder, resumed_step)) as log:
            yield _FolderRecorder(log, checkpoints)
