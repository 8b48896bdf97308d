"""Finds the header in rows of cells, from a CSV file or a sheet, and names the rows below it."""

import collections
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from revsum_jax.config import DataConfig
from revsum_jax.data.columns import roles_among
from revsum_jax.data.formats.record import Record, check_size
from revsum_jax.data.ratings import as_number

HEAD_ROWS = 50  # How far down the header may be.
HEADERLESS = ("rating", "title", "text")

Cells = tuple[int, Sequence[Any]]  # With the row's first line.


class Header(NamedTuple):
    names: tuple[str, ...]
    line: int  # 0 if the file has none.
    roles: int  # How many of its names are known: the more, the surer.


def find_header(head: Sequence[Cells], options: DataConfig) -> Header:
    rows = [(line, cells) for line, cells in head if _filled(cells)]
    if not rows:
        return Header((), 0, 0)
    if names := _names_without_header([cells for _, cells in rows], options):
        return Header(names, 0, 3)
    candidates, widest_above = [], 0
    for line, cells in rows:
        names = _names(cells)
        roles = roles_among(names, options)
        # A title has fewer cells than the header. Below a full row, "Review" is just a review.
        if _filled(cells) > widest_above or roles > 1:
            candidates.append(Header(names, line, roles))
        widest_above = max(widest_above, _filled(cells))
    known = max(candidates, key=lambda header: header.roles)
    return known if known.roles else candidates[-1]


def records(name: str, rows: Iterable[Cells], header: Header) -> Iterator[Record]:
    names = header.names
    for line, cells in rows:
        lone_empty_review = len(names) == len(cells) == 1 and cells[0] == ""
        if line <= header.line or not (_filled(cells) or lone_empty_review):
            continue
        if cells[0] == names[0] and _names(cells) == names:  # Files that were joined repeat it.
            continue
        # Some programs leave out empty last cells, but a lone cell is a footer or a stray break.
        if _filled(cells[len(names) :]) or len(cells) == 1 < len(names):
            yield Record(line, {}, "wrong_cell_count")
        else:
            padded = (*cells, *[None] * (len(names) - len(cells)))
            yield check_size(name, Record(line, dict(zip(names, padded, strict=False))))


def _filled(cells: Sequence[Any]) -> int:
    return sum(cell is not None and str(cell).strip() != "" for cell in cells)


def _names(cells: Sequence[Any]) -> tuple[str, ...]:
    """Distinct: a column without a name goes by its number, and a repeat gets one."""
    names, seen = [], collections.Counter[str]()
    for place, cell in enumerate(cells, 1):
        name = str(cell).strip() if _filled([cell]) else str(place)
        seen[name] += 1
        names.append(name if seen[name] == 1 else f"{name} #{seen[name]}")
    return tuple(names)


def _names_without_header(rows: list[Sequence[Any]], options: DataConfig) -> tuple[str, ...]:
    width = collections.Counter(map(len, rows)).most_common(1)[0][0]
    if (options.review_column or "").isdecimal() and roles_among(_names(rows[0]), options) < 2:
        return tuple(str(place + 1) for place in range(max(map(len, rows))))

    def is_rating_title_text(cells: Sequence[Any]) -> bool:
        number = as_number(cells[0]) if len(cells) == 3 else None
        return number is not None and 0 <= number <= 5 and as_number(cells[2]) is None

    fitting = list(map(is_rating_title_text, rows))
    if width == 3 and fitting[0] and sum(fitting) > 0.8 * len(rows):
        return HEADERLESS
    return ()
