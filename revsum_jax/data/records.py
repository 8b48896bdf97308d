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


class Row(NamedTuple):
    line: int
    content: Review | None  # None where the line couldn't be parsed.
    problem: str | None  # Why training and evaluation skip it.


@dataclasses.dataclass
class Skipped:
    """Unusable rows by reason."""

    counts: collections.Counter[str] = dataclasses.field(default_factory=collections.Counter)
    first_lines: dict[str, list[int]] = dataclasses.field(default_factory=dict)

    def sift(self, rows: Iterable[Row]) -> Iterator[Review]:
        """Passes on the usable reviews and counts the other rows."""
        for row in rows:
            if row.problem:
                self.counts[row.problem] += 1
                if self.counts[row.problem] <= _LINES_SHOWN:
                    self.first_lines.setdefault(row.problem, []).append(row.line)
            elif row.content:
                yield row.content

    def __str__(self) -> str:
        return "; ".join(
            f"{count:,} {reason} (first at line {', '.join(map(str, self.first_lines[reason]))})"
            for reason, count in self.counts.most_common()
        )
