"""From a name to its files, their bytes and their lines."""

import bz2
import codecs
import contextlib
import glob
import gzip
import io
import lzma
import os
import re
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path, PurePath
from typing import IO, Any

from revsum_jax import storage
from revsum_jax.data.formats.record import MAX_ROW_CHARACTERS
from revsum_jax.errors import UserError

STANDARD_INPUT = "-"


def existing_file(name: str) -> Path:
    if storage.is_remote(name):
        return storage.local_copy(name)
    path = at_home(name)
    if path.is_dir():
        raise UserError(f"{name} is a folder. Name its files, as in '{path / '*.csv'}'.")
    if not path.is_file():
        raise UserError(f"{name} {'is not a regular file' if path.exists() else 'does not exist'}.")
    return path


def shards(name: str) -> list[str]:
    """The files that a glob matches, with part-2 before part-10. Any other name is one file."""
    remote, local = storage.is_remote(name), at_home(name)
    if not re.search(r"[*?[]", name) or name.startswith("tfds:") or (not remote and local.exists()):
        return [name]
    if remote:
        folder, _, pattern = name.rpartition("/")
        found = list(map(str, storage.locate(folder).glob(pattern)))
    else:
        matches = glob.glob(str(local), recursive=True)  # noqa: PTH207  Path's can't be absolute.
        files = (Path(match) for match in matches)  # Excel keeps a ~$ file beside an open one.
        found = [str(file) for file in files if file.is_file() and not file.name.startswith("~$")]
    if not found:
        raise UserError(f"No file matches {name}.")
    return sorted(found, key=lambda path: re.sub(r"\d+", lambda digits: digits[0].zfill(30), path))


def inner_suffix(name: str) -> str:
    """The extension under any compression's: ".csv" for "reviews.csv.gz"."""
    path = PurePath(name.lower())
    if path.suffix == ".zip":
        with _explained(name), zipfile.ZipFile(_local(name)) as archive:
            return PurePath(_only_member(archive, name).lower()).suffix
    return path.with_suffix("").suffix if path.suffix in _DECOMPRESSORS else path.suffix


@contextlib.contextmanager
def open_bytes(name: str) -> Iterator[IO[bytes]]:
    """Decompressed as the extension says. A damaged stream becomes a `UserError`."""
    opener = _DECOMPRESSORS.get(PurePath(name.lower()).suffix, lambda file: open(file, "rb"))  # noqa: PTH123, SIM115
    source = os.dup(sys.stdin.fileno()) if name == STANDARD_INPUT else _local(name)
    with _explained(name), opener(source) as file:
        yield file


def read_lines(name: str, encoding: str) -> Iterator[str]:
    """Lines with their endings. One over the limit on a row comes in pieces."""
    with open_bytes(name) as file:
        buffered = io.BufferedReader(file)  # type: ignore[type-var]
        if encoding == "utf-8" and buffered.peek(2)[:2] in (codecs.BOM_LE, codecs.BOM_BE):
            encoding = "utf-16"
        text, done = io.TextIOWrapper(buffered, encoding, newline=""), 0
        try:
            while line := text.readline(MAX_ROW_CHARACTERS + 1):
                done += 1
                yield line.removeprefix("\ufeff")  # Files that were joined have one each.
        except UnicodeError as error:
            before = getattr(error, "object", b"")[: getattr(error, "start", 0)]
            number = done + 1 + before.count(b"\n")
            raise not_text(f"{name}, line {number}", encoding) from error


def not_text(place: str, encoding: str) -> UserError:
    return UserError(
        f"{place}: not {encoding.upper()} text. Name the file's encoding, as in --encoding cp1252. "
        "A Parquet, xlsx or compressed file needs its usual extension."
    )


def at_home(name: str) -> Path:
    """`Path.expanduser` would raise for a file whose name merely starts with a tilde."""
    return Path(os.path.expanduser(name))  # noqa: PTH111


def _local(name: str) -> Path:
    # Not `existing_file`: a pipe, as from <(command), can be read too.
    return storage.local_copy(name) if storage.is_remote(name) else at_home(name)


@contextlib.contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        if isinstance(error, OSError) and error.errno:
            raise UserError(f"Can't read {name}: {error.strerror}.") from error
        kind = PurePath(name).suffix.lstrip(".").replace("gz", "gzip")
        raise UserError(f"{name} is truncated, damaged or not {kind}: {error}") from error


def _only_member(archive: zipfile.ZipFile, name: object) -> str:
    members = [
        member.filename
        for member in archive.infolist()
        if not member.is_dir() and not re.search(r"(^|/)(__MACOSX/|\.[^/]*$)", member.filename)
    ]
    if len(members) != 1:
        listed = ", ".join(map(repr, members[:10])) or "no file"
        raise UserError(f"{name} holds {listed}. Unpack it, and name the reviews' file.")
    return members[0]


def _open_zip(path: Path) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:
        try:
            return archive.open(_only_member(archive, path))
        except RuntimeError as error:  # A password, or a method that Python lacks.
            raise UserError(f"Can't open {path}: {error}. Unpack it first.") from error


def _open_zstd(path: Path) -> Any:
    import pyarrow

    return pyarrow.input_stream(path, compression="zstd")


_DECOMPRESSORS: dict[str, Callable[[Any], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": _open_zstd,
    ".zip": _open_zip,
}
