"""Finds the header in rows of cells, from a CSV file or a sheet, and names the rows below it."""

import collections
import logging
import statistics
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from revsum_jax.config import DataConfig
from revsum_jax.data.columns import choose_columns, given_names, roles_among
from revsum_jax.data.formats.record import Record, check_size
from revsum_jax.data.ratings import as_number

logger = logging.getLogger(__name__)

HEAD_ROWS = 50  # How far down the header may be.

Cells = tuple[int, Sequence[Any]]  # With the row's first line.


class Header(NamedTuple):
    names: tuple[str, ...] = ()
    line: int = 0  # Rows start below it.
    roles: frozenset[str] = frozenset()  # Those that it has a known name for.
    assumed: bool = False  # Whether the file has none, and looks like rating, title, text.
    other_widths: frozenset[int] = frozenset()  # Those that many rows have, so by no accident.


def find_header(head: Sequence[Cells], options: DataConfig) -> Header:
    rows = [(line, cells) for line, cells in head if _span(cells)]
    if not rows:
        return Header()
    # A title is narrower than the table.
    usual_span = statistics.mode(_span(cells) for _, cells in reversed(rows))
    first_wide = next(n for n, (_, cells) in enumerate(rows) if _span(cells) >= usual_span)
    header = _implied_header(rows, options) or _written_header(
        head, first_wide, usual_span, options
    )
    widths = collections.Counter(len(cells) for line, cells in rows if line > header.line)
    many = min(widths.total(), max(2, widths.total() / 4))
    return header._replace(other_widths=frozenset(w for w in widths if w > 1 and widths[w] >= many))


def records(
    name: str, rows: Iterable[Cells], header: Header, options: DataConfig
) -> Iterator[Record]:
    names = header.names
    if names and "review" not in header.roles:
        choose_columns(name, [names], options, ["review"])  # Says what is missing.
    if header.assumed:
        logger.warning("%s has no header, and is read as rating, title, text.", name)
    for line, cells in rows:
        lone_empty_review = len(names) == len(cells) == 1 and cells[0] == ""
        if line <= header.line or not (_span(cells) or lone_empty_review):
            continue
        if len(names) > 1 and cells[0] == names[0] and _names(cells) == names:
            continue  # Files that were joined repeat their header.
        if _span(cells) > len(names) or len(cells) not in (len(names), *header.other_widths):
            yield Record(line, {}, "wrong_cell_count")
        else:
            padded = (*cells, *[None] * (len(names) - len(cells)))
            yield check_size(name, Record(line, dict(zip(names, padded, strict=False))))


def _written_header(
    head: Sequence[Cells], first_wide: int, usual_span: int, options: DataConfig
) -> Header:
    """The first row that names a review column, and is not a title or a review that says so."""
    headers: list[Header] = []
    likely, after_blank = [], False
    for line, cells in head:
        if _span(cells):
            names = _names(cells)
            header = Header(names, line, roles_among(names, options))
            placed = len(headers) <= first_wide or after_blank or len(header.roles) > 1
            wide = _span(cells) >= usual_span or len(header.roles) > 1
            if "review" in header.roles and ((placed and wide) or options.review_column):
                likely.append((not wide, len(headers), header))
            headers.append(header)
        after_blank = not _span(cells) and len(headers) <= first_wide + 3
    return min(likely)[2] if likely else headers[first_wide]


def _implied_header(rows: Sequence[Cells], options: DataConfig) -> Header | None:
    """For a table without one: numbers if the flags use them, or else rating, title, text."""
    if any(map(str.isdecimal, given_names(options))) and not roles_among(
        _names(rows[0][1]), DataConfig()
    ):
        names = tuple(str(place + 1) for place in range(max(len(cells) for _, cells in rows)))
        return Header(names, 0, roles_among(names, options))

    def fits(cells: Sequence[Any]) -> bool:
        number = as_number(cells[0]) if len(cells) == 3 else None
        return number is not None and 0 <= number <= 10 and as_number(cells[2]) is None

    start = next((n for n, (_, cells) in enumerate(rows) if _span(cells) > 1 or fits(cells)), 0)
    body = [cells for _, cells in rows[start:] if fits(cells)]
    if not fits(rows[start][1]) or len(body) <= 0.8 * len(rows[start:]):
        return None
    titles, texts = (sum(len(str(cells[n] or "").split()) for cells in body) for n in (1, 2))
    if 2 * texts < titles:  # The last column is a date or an id, then.
        return None
    names = ("rating", "title", "text")
    return Header(names, rows[start][0] - 1, roles_among(names, options), assumed=True)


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
