"""A file's rows as named fields, whatever its format. Nothing here knows what a rating is."""

import itertools
from collections.abc import Iterator

from revsum_jax.config import DataConfig
from revsum_jax.data.formats import delimited, json_rows, parquet, snap_blocks, tfds_rows, workbook
from revsum_jax.data.formats.files import inner_suffix, read_lines
from revsum_jax.data.formats.record import Record
from revsum_jax.errors import UserError

_SNIFFED_LINES = 20
_CONVERT_FIRST = {
    **dict.fromkeys((".xls", ".xlsb", ".ods", ".numbers"), "Save it as .xlsx or .csv."),
    **dict.fromkeys((".tar", ".tgz", ".7z", ".rar"), "Unpack it, and name the files inside."),
}


def read_records(name: str, options: DataConfig) -> Iterator[Record]:
    """One record per row of one file, in order."""
    if tfds_rows.is_dataset(name):
        return tfds_rows.read(name, options.encoding)
    suffix = inner_suffix(name)
    if suffix in _CONVERT_FIRST:
        raise UserError(f"Can't read {name}, a {suffix} file. {_CONVERT_FIRST[suffix]}")
    if suffix in (".parquet", ".pq"):
        return parquet.read(name, options.encoding)
    if suffix in (".xlsx", ".xlsm"):
        return workbook.read(name, options)
    return _read_text(name, suffix, options)


def _read_text(name: str, suffix: str, options: DataConfig) -> Iterator[Record]:
    """Exports are called .txt or nothing at all, so the first lines choose the format."""
    rest = read_lines(name, options.encoding)
    head: list[str] = []
    for line in rest:
        head.append(line)
        if line.strip():
            break
    first = head[-1].lstrip() if head else ""
    if "\0" in first:
        raise UserError(f"{name} is not {options.encoding} text. Name its own with --encoding.")
    if json_rows.opens_array(first, suffix):
        return json_rows.read_array(name, itertools.chain(head, rest))
    if not first.startswith("{") and suffix not in json_rows.SUFFIXES:
        head += itertools.islice(rest, _SNIFFED_LINES)
        if snap_blocks.recognises(head):
            return snap_blocks.read(name, itertools.chain(head, rest))
        if 2 * sum(line.startswith("{") for line in head) < len(head):
            return delimited.read(name, itertools.chain(head, rest), options)
    return json_rows.read_lines(name, itertools.chain(head, rest))
