"""A run folder's layout, its manifest and its lock."""

import contextlib
import dataclasses
import io
import json
import logging
import os
import uuid
from collections.abc import Iterator
from typing import Any

import filelock
import numpy as np
from etils import epath

from revsum_jax import storage
from revsum_jax.config import Config
from revsum_jax.config.fields import with_overrides
from revsum_jax.errors import UserError

FORMAT_VERSION = 1
# Some manifests have these fields. They changed only how the weights were trained.
_RETIRED = ("model.subword_sampling", "model.ordinal_weight")

logger = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Manifest:
    config: Config  # With the precision, back end and pipeline that were used.
    data_digests: dict[str, str]  # By split.


class RunFolder:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = storage.locate(path)
        self.manifest = self.path / "run.json"
        self.vocabulary = self.path / "vocabulary"
        self.checkpoints = self.path / "checkpoints"
        self.damaged = self.path / "damaged"
        self.corpus = self.path / "corpus"
        self.metrics = self.path / "metrics.jsonl"
        self.tensorboard = self.path / "tensorboard"
        self.results = self.path / "results.json"
        self.predictions = self.path / "test_predictions.jsonl"
        self.calibration = self.path / "calibration.json"
        self.groups = self.path / "groups.json"
        self.teacher = self.path / "teacher"  # A run folder, if this run trained its own.
        self.targets = self.path / "targets.npy"  # Its teacher's answers.
        self.answers = self.path / "answers"  # Its own, as a teacher.
        self.weights = self.path / "model.safetensors"  # These two are an export's.
        self.export_seal = self.path / "export.json"
        self._claim: str | None = None

    def is_export(self) -> bool:
        return self.export_seal.exists()

    @contextlib.contextmanager
    def lock(self) -> Iterator[None]:
        """Takes the folder for one job. The system frees the lock when the job dies.

        Object storage has no such lock, so there the newest job wins; see `check_claim`.
        """
        if self.is_export():
            raise UserError(
                f"{self.path} is an export, which has no optimiser state to resume. To fine-tune "
                "it, pass it as --start-from with a new --workdir."
            )
        owned = [self.vocabulary, self.checkpoints, self.corpus, self.calibration, self.groups]
        owned += [self.metrics, self.tensorboard, self.results, self.predictions]
        owned += [self.targets, self.answers]
        if not self.manifest.exists() and (clash := next((p for p in owned if p.exists()), None)):
            raise UserError(f"{self.path} is not a run folder, and a run would overwrite {clash}.")
        if storage.is_remote(self.path):
            self._claim = uuid.uuid4().hex
            (self.path / ".claim").write_text(self._claim)
            yield
            return
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            held = filelock.FileLock(self.path / ".lock").acquire(blocking=False)
        except filelock.Timeout:
            raise UserError(
                f"Another job is already running in {self.path} and holds its lock. "
                "Stop it, or choose another --workdir."
            ) from None
        with held:
            yield

    def check_claim(self) -> None:
        if self._claim and (self.path / ".claim").read_text() != self._claim:
            raise UserError(f"A newer job has taken over {self.path}, so this one stops.")

    def write_manifest(self, manifest: Manifest) -> None:
        self.check_claim()
        write_json(
            self.manifest, {"format_version": FORMAT_VERSION, **dataclasses.asdict(manifest)}
        )

    def read_manifest(self) -> Manifest:
        if not self.manifest.exists():
            raise UserError(f"{self.path} is not a run folder: it has no {self.manifest.name}.")
        try:
            stored = json.loads(self.manifest.read_bytes())
            if stored["format_version"] > FORMAT_VERSION:
                raise UserError(
                    f"{self.path} has format version {stored['format_version']}, and this "
                    f"revsum-jax reads up to {FORMAT_VERSION}. Upgrade revsum-jax."
                )
            settings = _dotted(stored["config"])
            for name in _RETIRED:
                if settings.pop(name, None):
                    logger.warning("%s used %s, which further training won't.", self.path, name)
            return Manifest(with_overrides(Config(), settings), stored["data_digests"])
        except (ValueError, KeyError, TypeError) as error:
            raise UserError(f"{self.manifest} is damaged: {error!r}.") from error

    def read_calibration(self, *names: str) -> list[float]:
        try:
            fitted = json.loads(self.calibration.read_bytes())
            return [float(fitted[name]) for name in names]
        except (ValueError, KeyError, TypeError) as error:
            raise UserError(f"{self.calibration} is damaged: {error!r}.") from error


def write_json(path: epath.Path, value: Any) -> None:
    storage.write_whole(path, json.dumps(value, indent=2) + "\n")


def write_array(path: epath.Path, array: np.ndarray) -> None:
    np.save(content := io.BytesIO(), array)
    path.parent.mkdir(exist_ok=True)
    storage.write_whole(path, content.getvalue())


def read_array(path: epath.Path) -> np.ndarray:
    try:
        return np.load(io.BytesIO(path.read_bytes()))
    except (FileNotFoundError, ValueError, EOFError) as error:
        raise UserError(f"{path} is missing or damaged: {error}.") from error


def _dotted(tree: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in tree.items():
        if isinstance(value, dict):
            flat |= _dotted(value, f"{prefix}{name}.")
        else:
            flat[prefix + name] = value
    return flat
