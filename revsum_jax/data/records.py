"""A row as read from a file, and the count of rows that can't be learned from or scored."""

import collections
import dataclasses
from collections.abc import Iterable, Iterator
from typing import NamedTuple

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
    # As in the file. These two put a product's reviews in order.
    date: object = None
    id: object = None


@dataclasses.dataclass
class Skipped:
    """Unusable rows by reason."""

    counts: collections.Counter[str] = dataclasses.field(default_factory=collections.Counter)
    first_lines: dict[str, list[int]] = dataclasses.field(default_factory=dict)

    def sift(self, rows: Iterable[Row]) -> Iterator[Review]:
        """Passes on the usable reviews and counts the other rows."""
        for row in rows:
            if row.problem:
                self.count(row.problem, row.line)
            elif row.content:
                yield row.content

    def count(self, problem: str, line: int) -> None:
        self.counts[problem] += 1
        if self.counts[problem] <= _LINES_SHOWN:
            self.first_lines.setdefault(problem, []).append(line)

    def __str__(self) -> str:
        return "; ".join(
            f"{count:,} {reason} (first at line {', '.join(map(str, self.first_lines[reason]))})"
            for reason, count in self.counts.most_common()
        )
