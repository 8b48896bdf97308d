"""A run folder's manifest, its lock and its small files."""

import contextlib
import dataclasses
import io
import json
import uuid
import zipfile
import zlib
from collections.abc import Iterator
from typing import Any

import filelock
import jax
import numpy as np
from etils import epath
from flax.traverse_util import flatten_dict

from revsum_jax.config import Config
from revsum_jax.config.fields import with_overrides
from revsum_jax.config.schema import ROLES
from revsum_jax.errors import UserError
from revsum_jax.reading.fingerprints import Learned
from revsum_jax.system import storage
from revsum_jax.system.run_paths import RunPaths

FORMAT_VERSION = 2
# Format 1 had no such fields, and behaved as with these values.
FORMAT_1_SETTINGS = {
    "data.reader_version": 1,
    "data.long_reviews": "start",
    "data.pair_buckets": False,
}


@dataclasses.dataclass(frozen=True)
class Manifest:
    config: Config  # With the precision, back end and pipeline that were used.
    data_digests: dict[str, str]  # By split.
    columns: tuple[str, ...] = ()  # Those that it read, as in `data.known_columns`.
    warmup_steps: int | None = None  # As used, which may be fewer than the config's.
    # Of each Hugging Face checkpoint that it builds on, by name.
    revisions: dict[str, str] = dataclasses.field(default_factory=dict)


class RunFolder(RunPaths):
    _claim: str | None = None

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
        owned += [self.targets, self.answers, self.fingerprints, self.failure]
        owned += [self.inherited, self.frozen, self.frozen_seal]
        if self.manifest.exists():
            self.read_manifest()  # Someone else's file may have that name.
        elif clash := next((path for path in owned if path.exists()), None):
            raise UserError(f"{self.path} is not a run folder, and a run would overwrite {clash}.")
        if storage.is_remote(self.path):
            self._claim = uuid.uuid4().hex
            self._claim_file.write_text(self._claim)
            yield
            return
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            held = filelock.FileLock(self._lock_file).acquire(blocking=False)
        except filelock.Timeout:
            raise UserError(
                f"Another job is already running in {self.path} and holds its lock. "
                "Stop it, or choose another --workdir."
            ) from None
        with held:
            yield

    def check_claim(self) -> None:
        if self._claim and self._claim_file.read_text() != self._claim:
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
            settings = flatten_dict(stored["config"], sep=".")
            if stored["format_version"] == 1:
                settings |= FORMAT_1_SETTINGS
                given = {x: settings.get(f"data.{x}_column") for x in ROLES}
                columns = [f"{role}:{name}" for role, name in given.items() if name]
                stored |= {"columns": columns, "warmup_steps": None}
            config, columns = with_overrides(Config(), settings), stored["columns"]
            later = stored["warmup_steps"], stored.get("revisions", {})
            return Manifest(config, stored["data_digests"], tuple(columns), *later)
        except (ValueError, KeyError, TypeError, AssertionError) as error:
            raise UserError(f"{self.manifest} is damaged: {error!r}.") from error

    def write_learned(self, learned: Learned, path: epath.Path | None = None) -> None:
        np.savez(content := io.BytesIO(), values=learned.values, complete=learned.complete)
        storage.write_whole(path or self.fingerprints, content.getvalue())

    def read_learned(self, path: epath.Path | None = None) -> Learned:
        """A run of format 1 knows its groups at most."""
        source = path or (self.fingerprints if self.fingerprints.exists() else self.groups)
        try:
            if source != self.groups:
                # A zip file, so it has checksums.
                arrays = np.load(io.BytesIO(source.read_bytes()))
                return Learned(arrays["values"], bool(arrays["complete"]))
            splits = json.loads(source.read_bytes()) if source.exists() else {}
            return Learned.of_groups(splits, complete=False)
        except FileNotFoundError as error:
            raise UserError(f"{source} is missing.") from error
        except (ValueError, KeyError, AttributeError, EOFError, zipfile.BadZipFile) as error:
            raise UserError(f"{source} is damaged: {error!r}.") from error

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


def checksum(tree: Any) -> int:
    """What shows that saved arrays are intact."""
    crc = 0
    for leaf in jax.tree.leaves(tree):
        crc = zlib.crc32(np.ascontiguousarray(leaf).data, crc)
    return crc
