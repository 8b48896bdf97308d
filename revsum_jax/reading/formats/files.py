"""From a file to its bytes and its lines."""

import codecs
import contextlib
import io
import lzma
import os
import re
import sys
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePath
from typing import IO, Any

import fsspec

from revsum_jax.errors import UserError
from revsum_jax.reading.formats.record import MAX_ROW_CHARACTERS
from revsum_jax.system import storage
from revsum_jax.system.storage import STANDARD_INPUT, at_home


def inner_suffix(name: str) -> str:
    """The extension under any compression's: ".csv" for "reviews.csv.gz"."""
    path = PurePath(name.lower())
    if path.suffix == ".zip":
        with _explained(name), zipfile.ZipFile(_local(name)) as archive:
            return PurePath(_only_member(archive, name).lower()).suffix
    return path.with_suffix("").suffix if _compression(name) else path.suffix


@contextlib.contextmanager
def open_bytes(name: str) -> Iterator[IO[bytes]]:
    """Decompressed as the extension says. A damaged stream becomes a `UserError`."""
    source = os.dup(sys.stdin.fileno()) if name == STANDARD_INPUT else _local(name)
    with _explained(name), open(source, "rb") as raw, _decompressed(raw, name) as file:  # noqa: PTH123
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


def _only_member(archive: zipfile.ZipFile, name: str) -> str:
    members = [
        member.filename
        for member in archive.infolist()
        if not member.is_dir() and not re.search(r"(^|/)(__MACOSX/|\.[^/]*$)", member.filename)
    ]
    if len(members) != 1:
        listed = ", ".join(map(repr, members[:10])) or "no file"
        raise UserError(f"{name} holds {listed}. Unpack it, and name the reviews' file.")
    return members[0]


def _compression(name: str) -> str | None:
    return "zstd" if name.lower().endswith(".zst") else fsspec.utils.infer_compression(name)


def _decompressed(raw: IO[bytes], name: str) -> Any:
    """fsspec would take a zip's first member of many, and needs another package for Zstandard."""
    if (kind := _compression(name)) == "zstd":
        import pyarrow

        return pyarrow.input_stream(raw, compression="zstd")
    if kind != "zip":
        return fsspec.compression.compr[kind](raw, mode="rb")
    archive = zipfile.ZipFile(raw)
    try:
        return archive.open(_only_member(archive, name))
    except RuntimeError as error:  # A password, or a method that Python lacks.
        raise UserError(f"Can't open {name}: {error}. Unpack it first.") from error
