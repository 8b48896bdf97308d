"""What the leader writes while it trains: metrics, and checkpoints when due or best."""

import contextlib
import math
from collections.abc import Iterator

import jax
import numpy as np

from revsum_jax.layers import Tree
from revsum_jax.runs.checkpoints import Checkpoints
from revsum_jax.runs.folder import Manifest, RunFolder
from revsum_jax.runs.metrics_log import MetricsLog
from revsum_jax.training.divergence import non_finite
from revsum_jax.training.pace import FixedPace, SavePace
from revsum_jax.training.step import TrainState


class Recorder:
    """Records nothing, as on every host but the leader."""

    shows_progress = False

    def log(self, step: int, split: str, values: dict[str, float]) -> None: ...

    def offer(self, step: int, state: TrainState, score: float | None, *, due: bool) -> None: ...

    def wants_to_save(self) -> bool:
        return False

    def check_save(self, *, block: bool) -> None: ...


class _FolderRecorder(Recorder):
    shows_progress = True

    def __init__(self, metrics: MetricsLog, checkpoints: Checkpoints, pace: SavePace) -> None:
        self._metrics, self._checkpoints, self._pace = metrics, checkpoints, pace
        self._best_score = checkpoints.best.score if checkpoints.best else -math.inf
        self._unsaved_best: tuple[int, Tree] | None = None
        self._saved_step = 0

    def log(self, step: int, split: str, values: dict[str, float]) -> None:
        self._metrics.write(step, split, values)

    def check_save(self, *, block: bool) -> None:
        self._checkpoints.wait(block=block)

    def wants_to_save(self) -> bool:
        return self._pace.can_afford() if self._unsaved_best else self._pace.is_overdue()

    def offer(self, step: int, state: TrainState, score: float | None, *, due: bool) -> None:
        """A dev score is the best if it beats every earlier one; a tie does not.

        The best state waits in memory until a save can be afforded, and a better one replaces it.
        """
        if score is not None and score > self._best_score:
            self._best_score, self._unsaved_best = score, (step, _on_host(step, state))
        if due or self._pace.can_afford():
            self.save_best()  # First: a run resumed from a later step would have lost it.
        if (due or self._pace.is_overdue()) and step != self._saved_step:
            with self._pace.saving():
                self._save(step, _on_host(step, state))

    def save_best(self) -> None:
        unsaved, self._unsaved_best = self._unsaved_best, None
        if unsaved:
            with self._pace.saving():
                self._save(*unsaved, self._best_score)

    def _save(self, step: int, trees: Tree, best_score: float | None = None) -> None:
        self._metrics.sync()  # First, so that a run resumed from here has no gap in them.
        self._checkpoints.save(step, trees, best_score)
        self._saved_step = step


def _on_host(step: int, state: TrainState) -> Tree:
    """A copy, since the next step overwrites the state, which on a CPU is in the same memory."""
    trees = jax.device_get({"params": state.params, "opt_state": state.opt_state})
    # The step's loss was taken before its update, so it vouches for nothing here.
    if not all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(trees)):
        raise non_finite("parameters", step)
    return jax.tree.map(np.array, trees)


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
            pace = FixedPace() if manifest.config.train.checkpoint_every else SavePace()
            recorder = _FolderRecorder(log, checkpoints, pace)
            try:
                yield recorder
            except Exception:
                recorder.save_best()  # A run that diverges keeps its best.
                raise
