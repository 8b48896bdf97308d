"""A file's rows as named fields, whatever its format. Nothing here knows what a rating is."""

import itertools
from collections.abc import Iterator

from revsum_jax.config import DataConfig
from revsum_jax.errors import UserError
from revsum_jax.reading.formats import (
    delimited,
    json_rows,
    parquet,
    snap_blocks,
    tfds_rows,
    workbook,
)
from revsum_jax.reading.formats.files import inner_suffix, not_text, read_lines
from revsum_jax.reading.formats.record import Record

_SNIFFED_LINES = 21
_PARQUET, _EXCEL = (".parquet", ".pq"), (".xlsx", ".xlsm")
_CONVERT_FIRST = {
    **dict.fromkeys((".xls", ".xlsb", ".ods", ".numbers"), "Save it as .xlsx or .csv."),
    **dict.fromkeys((".tar", ".tgz", ".7z", ".rar"), "Unpack it, and name the files inside."),
}


def read_records(name: str, options: DataConfig) -> Iterator[Record]:
    """One record per row of one file, in order."""
    if tfds_rows.is_dataset(name):
        return tfds_rows.read(name)
    suffix = inner_suffix(name)
    if suffix in _CONVERT_FIRST:
        raise UserError(f"Can't read {name}, a {suffix} file. {_CONVERT_FIRST[suffix]}")
    if suffix in (*_PARQUET, *_EXCEL) and name.lower().endswith(".zst"):
        raise UserError(f"Unpack {name} first: a {suffix} file can't be read as a stream.")
    if suffix in _PARQUET:
        return parquet.read(name)
    if suffix in _EXCEL:
        return workbook.read(name, options)
    return _read_text(name, suffix, options)


def _read_text(name: str, suffix: str, options: DataConfig) -> Iterator[Record]:
    """Exports are called .txt or nothing at all, so the first lines choose the format."""
    rest = read_lines(name, options.encoding)
    head = list(itertools.islice(rest, _SNIFFED_LINES))
    filled, lines = [line.lstrip() for line in head if line.strip()], itertools.chain(head, rest)
    first = filled[0] if filled else ""
    if "\0" in first and not json_rows.opens_object(first):
        raise not_text(name, options.encoding)
    if json_rows.is_document(name, filled, suffix):
        return json_rows.read_document(name, lines)
    if not json_rows.opens_object(first) and suffix not in json_rows.SUFFIXES:
        if snap_blocks.recognises(head):
            return snap_blocks.read(name, lines)
        if 2 * sum(map(json_rows.opens_object, head)) <= len(head):
            return delimited.read(name, lines, options)
    return json_rows.read_lines(name, lines)
