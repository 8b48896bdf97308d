"""Finds the header in rows of cells, from a CSV file or a sheet, and names the rows below it.

The table starts at the first row that is as wide as most. Its header is the row that best names a
review column, if that row starts the table, follows a blank row, or names a summary or a rating
too. Failing that the first row is the header, unless it mixes numbers and text, as data does.
"""

import collections
import math
import statistics
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from revsum_jax.config import DataConfig
from revsum_jax.errors import UserError
from revsum_jax.reading.columns import USUAL_NAMES, given_names, listing, roles_among
from revsum_jax.reading.formats.record import BLANK, MAX_COLUMNS, Record, check_size
from revsum_jax.reading.ratings import as_number

HEAD_ROWS = 50  # How far down the header may be.
HEADERLESS = ("rating", "title", "text")  # As in Zhang et al.'s releases.

Cells = tuple[int, Sequence[Any]]  # With the row's first line.


class Header(NamedTuple):
    names: tuple[str, ...] = ()
    line: int = 0  # Rows start below it.
    roles: Mapping[str, int] = {}  # How well it names each.
    widths: frozenset[int] = frozenset()  # Its own, and any that a quarter of the rows have.


def find_header(head: Sequence[Cells], options: DataConfig) -> Header:
    rows = [(line, cells) for line, cells in head if _span(cells)]
    if not rows:
        return Header()
    header = _header(rows, {line + 1 for line, cells in head if not _span(cells)}, options)
    widths = collections.Counter(len(cells) for line, cells in rows if line > header.line)
    many = min(widths.total(), max(2, widths.total() / 4))
    common = (width for width, count in widths.items() if width > 1 and count >= many)
    roles = roles_among(header.names[:MAX_COLUMNS], options)
    return header._replace(roles=roles, widths=frozenset([len(header.names), *common]))


def records(name: str, rows: Iterable[Cells], header: Header) -> Iterator[Record]:
    names, blanks, line = header.names, [], 0
    for line, cells in (row for row in rows if row[0] > header.line):
        lone_empty_review = len(names) == len(cells) == 1 and cells[0] == ""
        # Files that were joined repeat their header.
        repeat = len(names) > 1 and names[0] in cells[:1] and _names(cells) == names
        if repeat or not (_span(cells) or lone_empty_review):
            blanks.append(line)  # They are inside the table only if a row follows.
            continue
        yield from (Record(blank, {}, BLANK) for blank in blanks)
        blanks.clear()
        if _span(cells) > len(names) or len(cells) not in header.widths:
            yield Record(line, {}, "wrong_cell_count")
        else:
            padded = (*cells, *[None] * (len(names) - len(cells)))
            yield check_size(name, Record(line, dict(zip(names, padded, strict=False))))
    if names and not line and "review" not in header.roles:  # Its one row may be a review.
        raise UserError(f"{name} has no review column, and no rows. {listing(names)}")


def _header(rows: Sequence[Cells], below_blanks: set[int], options: DataConfig) -> Header:
    usual_span = statistics.mode(_span(cells) for _, cells in reversed(rows))
    start, first = next(row for row in rows if _span(row[1]) >= usual_span)
    numbered = tuple(str(n + 1) for n in range(max(len(cells) for _, cells in rows)))
    by_number = any(name.isdecimal() for role in USUAL_NAMES for name in given_names(options, role))
    if by_number and not roles_among(_names(rows[0][1]), DataConfig()):
        return Header(numbered)
    named = []
    for line, cells in (row for row in rows if len(row[1]) <= MAX_COLUMNS):
        roles = roles_among(names := _names(cells), options)
        placed = _span(cells) >= usual_span and (line == start or line in below_blanks)
        sure = len(roles) > 1 and (line == start or not _is_data(cells))
        flagged = options.review_column and not by_number
        if "review" in roles and (sure or flagged or (placed and not _is_data(cells))):
            named.append((-math.inf if sure else -roles["review"], line, names))
    if named:
        return Header(min(named)[2], min(named)[1])
    if not _is_data(first):
        return Header(_names(first), start)
    body = [row for row in rows if len(row[1]) == len(first)]  # From the first, rated or not.
    names = numbered[: len(first)]
    if len(first) == 3 and statistics.median(as_number(row[1][0]) or 0 for row in body) <= 10:
        titles, texts = (sum(len(str(cells[n]).split()) for _, cells in body) for n in (1, 2))
        if as_number(first[0]) is not None and as_number(first[1]) is None and texts >= titles:
            names = HEADERLESS
    return Header(names, body[0][0] - 1)


def _is_data(cells: Sequence[Any]) -> bool:
    return len({as_number(cell) is None for cell in cells if _span([cell])}) > 1


def _span(cells: Sequence[Any]) -> int:
    """Up to the last cell that isn't blank."""
    span = len(cells)
    while span and (cells[span - 1] is None or not str(cells[span - 1]).strip()):
        span -= 1
    return span


def _names(cells: Sequence[Any]) -> tuple[str, ...]:
    """Distinct: a column without a name goes by its number, and a repeat gets one."""
    names, seen = [], collections.Counter[str]()
    for place, cell in enumerate(cells, 1):
        name = str(cell).strip() if _span([cell]) else str(place)
        seen[name] += 1
        names.append(name if seen[name] == 1 else f"{name} #{seen[name]}")
    return tuple(names)
