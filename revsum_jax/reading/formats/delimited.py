"""CSV and TSV."""

import contextlib
import csv
import itertools
import re
from collections.abc import Iterable, Iterator
from typing import Any

from revsum_jax.config import DataConfig
from revsum_jax.errors import UserError
from revsum_jax.reading.formats import tables
from revsum_jax.reading.formats.record import MAX_ROW_CHARACTERS, Record, too_long
from revsum_jax.reading.ratings import as_number

_NO_DELIMITER = "\x1f"
_DELIMITERS = (_NO_DELIMITER, "\t", ";", "|", ",")  # In a tie, the one rarer in prose wins.
_ESCAPE = re.compile(r'\\(?:(")|(\\))')
_CODE = re.compile(r"\S{0,40}\d\S{0,40}")
_HEAD_LINES = 200
_AMAZON_TSV = "marketplace\tcustomer_id\t"


def read(name: str, lines: Iterator[str], options: DataConfig) -> Iterator[Record]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARACTERS))
    head, quotes = list(itertools.islice(lines, _HEAD_LINES)), options.quotes
    if quotes == "auto" and any(line.startswith(_AMAZON_TSV) for line in head[:10]):
        quotes = "plain"
    elif quotes == "auto" and options.reader_version == 1:
        quotes = "csv"
    splits: dict[str, list[tables.Cells]] = {each: [] for each in _DELIMITERS}
    for each, rows in splits.items():
        with contextlib.suppress(UserError):  # The wrong one, or the head ends within a quote.
            rows.extend(itertools.islice(_cells(name, head, each, quotes), tables.HEAD_ROWS))
    headers = {each: tables.find_header(rows, options) for each, rows in splits.items()}
    half = max(sum(any(cells) for _, cells in rows) for rows in splits.values()) / 2

    def merit(each: str) -> tuple[int, float]:
        """The most known names win, and then the most rows of one width, if that is most rows."""
        names, _, roles, _ = headers[each]
        regular = sum(len(cells) == len(names) > 1 for _, cells in splits[each])
        unsplit = len(names) == 1 and any(other in names[0] for other in _DELIMITERS)
        known = 0 if unsplit and not options.review_column else len(roles)
        return known, half if each == _NO_DELIMITER else regular or -1

    delimiter = max(_DELIMITERS, key=merit)
    cells = _cells(name, itertools.chain(head, lines), delimiter, quotes)
    if headers[delimiter].names is tables.HEADERLESS:  # Those releases escape every line break.
        cells = ((line, [cell.replace("\\n", "\n") for cell in row]) for line, row in cells)
    return tables.records(name, cells, headers[delimiter])


def _cells(name: str, lines: Iterable[str], delimiter: str, quotes: str) -> Iterator[tables.Cells]:
    start, own_lines = 1, list[str]()

    def feed() -> Iterator[str]:
        for line in lines:
            if len(line) >= MAX_ROW_CHARACTERS:
                raise too_long(name, start)
            own_lines.append(line)
            yield _ESCAPE.sub(r"\1\1\2", line) if quotes == "backslash" else line

    quoting: Any = csv.QUOTE_NONE if quotes == "plain" else csv.QUOTE_MINIMAL
    # Unless it is strict, one stray quote swallows all the rows below it.
    reader = csv.reader(
        feed(), delimiter=delimiter, quoting=quoting, skipinitialspace=True, strict=True
    )
    width = 0
    try:
        for cells in reader:
            if quotes == "auto" and _are_rows(own_lines, delimiter, len(cells)):
                raise UserError(
                    f"{name}, line {start}: the quote in {own_lines[0].strip()[:200]!r} joins what "
                    f"look like {len(own_lines)} rows. Pass --quotes plain if they are, or else "
                    "--quotes csv."
                )
            yield start, cells
            start, width = reader.line_num + 1, len(cells) or width
            own_lines.clear()
    except csv.Error as error:
        if "field limit" in str(error):
            raise UserError(f"{too_long(name, start)} Is a quote left open?") from error
        advice = "Mend that line."
        if '\\"' in own_lines[-1] + own_lines[0] and quotes != "backslash":
            advice = "If a backslash escapes quotes in this file, pass --quotes backslash."
        elif all(line.count(delimiter) + 1 == width for line in own_lines if line.strip()):
            advice = "If quotes are plain characters in this file, pass --quotes plain."
        raise UserError(
            f"{name}, line {start}: a quote in {own_lines[0].strip()[:200]!r} isn't closed or "
            f"isn't doubled, or the file is cut off. {advice}"
        ) from error


def _are_rows(lines: list[str], delimiter: str, width: int) -> bool:
    """Whether most of one row's lines have its width, and a rating or an id in the same column."""
    if len(lines) == 1:
        return False
    rows = [line.strip("\r\n").split(delimiter) for line in lines if line.strip()]
    if any(len(row) < width for row in rows) or 2 * sum(len(x) == width for x in rows) <= len(rows):
        return False
    first, *others = ({n for n, cell in enumerate(row) if _is_code(cell)} for row in rows)
    return any(first & other for other in others) or (delimiter == "\t" and not first)


def _is_code(cell: str) -> bool:
    """After a comma in prose comes a space."""
    return not cell.startswith(" ") and bool(_CODE.fullmatch(cell) or as_number(cell))
