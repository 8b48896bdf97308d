"""CSV and TSV."""

import collections
import contextlib
import csv
import itertools
from collections.abc import Iterable, Iterator

from revsum_jax.config import DataConfig
from revsum_jax.data.formats import tables
from revsum_jax.data.formats.record import MAX_ROW_CHARACTERS, Record, too_long
from revsum_jax.errors import UserError

_DELIMITERS = ("\t", ";", "|", ",")  # In a tie, the one that is rarer in prose wins.
_NO_DELIMITER = "\x1f"
_HEAD_LINES = 200
_AMAZON_TSV = "marketplace\tcustomer_id\t"


def read(name: str, lines: Iterator[str], options: DataConfig) -> Iterator[Record]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARACTERS))
    lines = _bounded(name, lines)
    head = list(itertools.islice(lines, _HEAD_LINES))
    plain = options.quotes == "plain" or (
        options.quotes == "auto" and any(line.startswith(_AMAZON_TSV) for line in head[:10])
    )

    splits = {each: _head_rows(name, head, each, plain) for each in (*_DELIMITERS, _NO_DELIMITER)}
    headers = {each: tables.find_header(rows, options) for each, rows in splits.items()}
    delimiter = _likeliest_delimiter(splits, headers)
    header, rows = headers[delimiter], _cells(name, itertools.chain(head, lines), delimiter, plain)
    if header.assumed:  # That release spells a line break as a backslash and an n.
        rows = ((line, [cell.replace("\\n", "\n") for cell in cells]) for line, cells in rows)
    return tables.records(name, rows, header, options)


def _head_rows(name: str, head: list[str], delimiter: str, plain: bool) -> list[tables.Cells]:
    rows: list[tables.Cells] = []
    with contextlib.suppress(UserError):  # The wrong delimiter, or the head ends within a quote.
        rows.extend(itertools.islice(_cells(name, head, delimiter, plain), tables.HEAD_ROWS))
    return rows


def _likeliest_delimiter(
    splits: dict[str, list[tables.Cells]], headers: dict[str, tables.Header]
) -> str:
    """The one that gives known names, or else the same number of cells in most rows."""
    row_count = max(sum(any(cells) for _, cells in rows) for rows in splits.values())

    def merit(delimiter: str) -> tuple[int, int]:
        header, rows = headers[delimiter], splits[delimiter]
        written = len(header.names) > 1 and (header.line or header.assumed)
        widths = collections.Counter(len(cells) for _, cells in rows if len(cells) > 1)
        return len(header.roles) if written else 0, max(widths.values(), default=0)

    best = max(_DELIMITERS, key=merit)
    roles, regular_rows = merit(best)
    return best if roles or regular_rows > 0.7 * row_count else _NO_DELIMITER


def _cells(name: str, lines: Iterable[str], delimiter: str, plain: bool) -> Iterator[tables.Cells]:
    reader = csv.reader(
        lines,
        delimiter=delimiter,
        quoting=csv.QUOTE_NONE if plain else csv.QUOTE_MINIMAL,
        skipinitialspace=True,
        strict=True,  # Or a stray quote would swallow the rows below it.
    )
    start = 1
    try:
        for cells in reader:
            yield start, cells
            start = reader.line_num + 1
    except csv.Error as error:
        if "field limit" in str(error):
            raise UserError(f"{too_long(name, start)} Is a quote left open?") from error
        raise UserError(
            f"{name}, line {start}: a quote isn't closed or isn't doubled, or the file is cut off "
            f"({error}). If quotes are plain characters in this file, pass --quotes plain."
        ) from error


def _bounded(name: str, lines: Iterator[str]) -> Iterator[str]:
    for number, line in enumerate(lines, 1):
        if len(line) >= MAX_ROW_CHARACTERS:
            raise too_long(name, number)
        yield line
