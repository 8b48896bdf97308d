"""A row as read from a file, and the count of rows that can't be learned from or scored."""

import collections
import dataclasses
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

_LINES_SHOWN = 3


class Review(NamedTuple):
    """Cleaned texts, either of which may be empty."""

    review: str
    summary: str
    rating: int = 0  # 1 to 5; 0 where the row has no usable rating.
    product: str = ""  # Its id, where the file has one.
    rating_shares: tuple[float, ...] = ()  # By star, where the row stands for many ratings.


class Row(NamedTuple):
    line: int
    content: Review | None  # None where the line couldn't be parsed.
    problem: str | None  # Why training and evaluation skip it.
    shard: str | None = None  # Its file, where a glob matched several.
    # As in the file. These two put a product's reviews in order.
    date: object = None
    id: object = None
    fields: Mapping[str, Any] = {}  # Every column, as in the file.

    @property
    def place(self) -> str:
        return f"{self.line} of {self.shard}" if self.shard else str(self.line)


@dataclasses.dataclass
class Skipped:
    """Unusable rows by reason."""

    counts: collections.Counter[str] = dataclasses.field(default_factory=collections.Counter)
    first_rows: dict[str, list[Row]] = dataclasses.field(default_factory=dict)

    def sift(self, rows: Iterable[Row]) -> Iterator[Review]:
        """Passes on the usable reviews and counts the other rows."""
        for row in rows:
            if row.problem:
                self.count(row.problem, row)
            elif row.content:
                yield row.content

    def count(self, problem: str, row: Row) -> None:
        self.counts[problem] += 1
        if self.counts[problem] <= _LINES_SHOWN:
            self.first_rows.setdefault(problem, []).append(row)

    @property
    def first_lines(self) -> dict[str, list[int]]:
        return {reason: [row.line for row in rows] for reason, rows in self.first_rows.items()}

    def __str__(self) -> str:
        return "; ".join(
            f"{count:,} {reason} "
            f"(first at line {', '.join(row.place for row in self.first_rows[reason])})"
            for reason, count in self.counts.most_common()
        )
