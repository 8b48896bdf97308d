"""The one way that a command writes a user's file: whole or not at all, and at no other's cost."""

import contextlib
import dataclasses
import hashlib
import os
import shutil
import sys
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import BinaryIO

from etils import epath

from revsum_jax.errors import UserError
from revsum_jax.system import storage
from revsum_jax.system.cache import cache_key, cache_root, file_digest
from revsum_jax.system.run_paths import RunPaths
from revsum_jax.system.storage import STANDARD_INPUT, at_home, shards


@dataclasses.dataclass(frozen=True)
class OutputFile:
    """A local file that a flag names. Make it before the work, since that checks it."""

    path: Path
    command: str
    inputs: Sequence[str | None] = ()  # The files or globs that the command reads.
    overwrite: bool = False

    def __post_init__(self) -> None:
        if not self.path.parent.is_dir():
            raise UserError(f"Can't write {self.path}: {self.path.parent} is not a folder.")
        if self.path.exists() and any(_reads(name, self.path) for name in self.inputs if name):
            raise UserError(f"That would overwrite {self.path}, which this command reads.")
        self._check()

    @contextlib.contextmanager
    def opened(self) -> Iterator[BinaryIO]:
        """A file that takes the place of `path` once it is complete."""
        path = self.path.resolve()
        partial = path.with_name(f".revsum-{uuid.uuid4().hex[:8]}.partial")
        try:
            with partial.open("xb") as file:
                if path.exists():
                    shutil.copymode(path, partial)
                yield file
            self._check()  # The work may have taken hours.
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
        with contextlib.suppress(OSError):  # Then the next time takes --overwrite.
            self._receipt().parent.mkdir(parents=True, exist_ok=True)
            self._receipt().write_text(file_digest(path))

    def write(self, text: str) -> None:
        with self.opened() as file:
            file.write(text.encode(errors="replace"))

    def _check(self) -> None:
        def may_replace(_: epath.Path) -> bool:
            receipt = self._receipt().read_bytes() if self._receipt().exists() else None
            return self.overwrite or receipt == file_digest(self.path).encode()

        _check_replaceable(epath.Path(self.path), self.command, may_replace)

    def _receipt(self) -> Path:
        """Holds the digest of what the command last wrote there, so that later edits are safe."""
        return cache_root() / "outputs" / cache_key([self.command, str(self.path.resolve())])


def write_files(
    folder: epath.Path, files: Mapping[str, str], command: str, *, overwrite: bool
) -> None:
    """Writes none of them unless all may be written.

    The receipts are in the folder, since a job on another machine may write there next.
    """
    receipts = folder / f".revsum-{command}"
    known = set(receipts.read_text().split()) if receipts.exists() else set()

    def may_replace(path: epath.Path) -> bool:
        return overwrite or hashlib.sha256(path.read_bytes()).hexdigest() in known

    for name in files:
        _check_replaceable(folder / name, command, may_replace)
    folder.mkdir(parents=True, exist_ok=True)
    known |= {hashlib.sha256(text.encode()).hexdigest() for text in files.values()}
    storage.write_whole(receipts, "\n".join(sorted(known)))
    for name, text in files.items():
        storage.write_whole(folder / name, text)


@contextlib.contextmanager
def new_folder(folder: epath.Path) -> Iterator[None]:
    """For a folder that must be new or empty. After a failure it is so again."""
    check_outside_models(folder)
    if (existed := folder.exists()) and (not folder.is_dir() or any(folder.iterdir())):
        raise UserError(f"{folder} exists and isn't an empty folder. Name a new one.")
    folder.mkdir(parents=True, exist_ok=True)
    try:
        yield
    except BaseException:
        for path in folder.iterdir() if existed else [folder]:
            path.rmtree() if path.is_dir() else path.unlink()
        raise


def check_outside_models(name: storage.Name) -> None:
    """A new name beside a model's files is allowed."""
    path = epath.Path(name if storage.is_remote(name) else Path(name).resolve())
    # A model's files lie at most a few folders deep, and a bucket is slow to ask.
    for entry in [path, *path.parents][:8]:
        if RunPaths.owns(entry):
            raise UserError(f"Can't write {name}: {entry} belongs to the model in that folder.")


def _check_replaceable(
    path: epath.Path, command: str, may_replace: Callable[[epath.Path], bool]
) -> None:
    check_outside_models(path)
    if not path.exists():
        return
    if not (storage.is_remote(path) or Path(path).is_file()):
        raise UserError(f"Can't write {path}, which is not a regular file.")
    if path.stat().length and not may_replace(path):
        raise UserError(
            f"{path} exists, and isn't known to be as `revsum {command}` wrote it. Choose another "
            "name, or pass --overwrite."
        )


def _reads(name: str, path: Path) -> bool:
    if name == STANDARD_INPUT:
        with contextlib.suppress(OSError):
            return os.path.samestat(os.fstat(sys.stdin.fileno()), path.stat())
    return any(file.exists() and file.samefile(path) for file in map(at_home, shards(name)))
