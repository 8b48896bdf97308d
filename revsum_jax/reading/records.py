"""A row as read from a file, and the count of rows that can't be learned from or scored."""

import collections
import dataclasses
import itertools
import logging
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from revsum_jax.errors import UserError

logger = logging.getLogger(__name__)

NESTED = (list, tuple, set, dict)  # A value of these types is no text.
_LINES_SHOWN = 3
_MERELY_EMPTY = ("missing_review", "missing_rating")  # Most rows of a sound file may be.


class Review(NamedTuple):
    """Cleaned texts, either of which may be empty."""

    review: str
    summary: str
    rating: int = 0  # 1 to 5; 0 where the row has no usable rating.
    product: str = ""  # Its id, where the file has one.
    rating_shares: tuple[float, ...] = ()  # By star, where the row stands for many ratings.
    row: int = 0  # Its `Row.number`, where it is part of a corpus.


class Row(NamedTuple):
    line: int
    content: Review | None  # None where the line couldn't be parsed.
    problem: str | None  # Why training and evaluation skip it.
    shard: str | None = None  # Its file, where a glob matched several.
    # As in the file. These two put a product's reviews in order.
    date: object = None
    id: object = None
    fields: Mapping[str, Any] = {}  # Every column, as in the file.
    columns: Mapping[str, tuple[str, ...]] = {}  # Those that were read, by role.
    number: int = 0  # From 1, among all the file's rows: its line in what `revsum predict` prints.

    def columns_read(self) -> dict[str, list[str]]:
        own = {role: [x for x in names if x in self.fields] for role, names in self.columns.items()}
        return {role: names for role, names in own.items() if names}

    @property
    def place(self) -> str:
        place = f"{self.line} of {self.shard}" if self.shard else str(self.line)
        if self.problem != "invalid_rating":
            return place
        return f"{place}: {str(self.fields[self.columns_read()['rating'][0]])[:40]!r}"


def without_glued_ratings(rows: Iterator[Row], judged_on: int) -> Iterator[Row]:
    """Where nearly every text starts with its own rating, as in "5Great", a scraper did that."""

    def rest(review: Review, part: str) -> str | None:
        glued = re.fullmatch(rf"{review.rating}(?:\.0)?[ .:|-]*(.+)", getattr(review, part), re.S)
        return glued and glued[1]

    head = list(itertools.islice(rows, judged_on))
    rated = [row.content for row in head if row.content and row.content.rating]
    rows = itertools.chain(head, rows)
    parts = []
    for part in ("review", "summary"):
        filled = [review for review in rated if getattr(review, part)]
        glued = [review.rating for review in filled if rest(review, part)]
        telling = len(set(glued)) > 1 or len(glued) >= 20  # A sorted file starts with one rating.
        parts += [part] * (telling and len(glued) > 0.9 * len(filled))
    for row in rows:
        for part in parts:
            if row.content and (text := rest(row.content, part)):
                row = row._replace(content=row.content._replace(**{part: text}))  # type: ignore[arg-type]
        yield row


@dataclasses.dataclass
class Skipped:
    """Unusable rows by reason."""

    kept: int = 0
    counts: collections.Counter[str] = dataclasses.field(default_factory=collections.Counter)
    first_rows: dict[str, list[Row]] = dataclasses.field(default_factory=dict)

    def sift(self, rows: Iterable[Row]) -> Iterator[Review]:
        """Passes on the usable reviews and counts the other rows."""
        for row in rows:
            if row.problem:
                self.count(row.problem, row)
            elif row.content:
                self.kept += 1
                yield row.content

    def check(self, path: object, hint: str = "") -> None:
        """For when a file has been read."""
        faults = sum(count for reason, count in self.counts.items() if reason not in _MERELY_EMPTY)
        if faults > self.kept:
            raise UserError(f"Most rows of {path} are unusable: {self}.{hint}")
        if not self.kept:
            raise UserError(f"{path} has no reviews{f' to use: {self}' if self.counts else ''}.")
        if self.counts:
            logger.warning("Skipped rows of %s: %s.", path, self)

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
