"""New reviews pieced together from real ones, for a teacher to rate.

A student learns the teacher's function only where it is shown it. Parts of reviews show what each
clause is worth, and recombined ones how clauses and summaries are weighed against each other.
"""

import random
import re
from collections.abc import Iterable, Sequence
from typing import TypeVar

from revsum_jax.batch import STARS
from revsum_jax.data.records import Review

Item = TypeVar("Item")

_CLAUSE_END = re.compile(r"(?<=[.!?,;]) ")
_SPLICED = 0.6  # The share of copies that go on with part of another review.
_OTHER_SUMMARY = 0.6
_THINNED, _WORDS_DROPPED = 0.3, 0.1  # The share of copies that lose words, and of their words.


class Augmenter:
    """The same donors, seed and calls always give the same reviews."""

    def __init__(self, donors: Iterable[Review], seed: int) -> None:
        self._random = random.Random(seed).random  # The one method fixed across Python versions.
        everyone = list(donors)
        # Texts more than a star apart would make a review that nobody writes. 0 is unrated.
        self._donors = [everyone] + [
            [each for each in everyone if each.rating and abs(each.rating - stars) <= 1] or everyone
            for stars in range(1, STARS + 1)
        ]

    def __call__(self, review: Review) -> Review:
        """A copy that has no rating."""
        donors = self._donors[review.rating]
        text, summary = self._excerpt(review.review), review.summary
        if self._random() < _SPLICED:
            text += " " + self._excerpt(self._pick(donors).review)
        if self._random() < _THINNED:
            kept = [word for word in text.split() if self._random() >= _WORDS_DROPPED]
            text = " ".join(kept) or text
        if self._random() < _OTHER_SUMMARY:
            summary = self._pick(donors).summary
        return Review(text, summary)

    def _excerpt(self, text: str) -> str:
        """One clause or several in a row."""
        clauses = _CLAUSE_END.split(text)
        count = 1 + self._pick(range(len(clauses)))
        start = self._pick(range(len(clauses) - count + 1))
        return " ".join(clauses[start : start + count])

    def _pick(self, items: Sequence[Item]) -> Item:
        return items[int(self._random() * len(items))]
