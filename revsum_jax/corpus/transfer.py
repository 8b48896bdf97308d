"""A student's training text: the rated reviews, and more that only its teacher rates."""

import dataclasses
import itertools
import random
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

from revsum_jax.batch import STARS
from revsum_jax.config import DataConfig, TeacherConfig
from revsum_jax.corpus.sources import Source, marking_repeats
from revsum_jax.corpus.splits import AUGMENTED
from revsum_jax.reading.readers import identity_of, usable_reviews
from revsum_jax.reading.records import Review
from revsum_jax.tokens.vocabulary import reservoir_sample

Item = TypeVar("Item")

_CLAUSE_END = re.compile(r"(?<=[.!?,;]) ")
_SPLICED = 0.6  # The share of copies that go on with part of another review.
_OTHER_SUMMARY = 0.6
_THINNED, _WORDS_DROPPED = 0.3, 0.1  # The share of copies that lose words, and of their words.
_DONORS = 200_000  # The reviews held in memory to lend their parts.


def with_transfer_text(rated: Source, config: TeacherConfig, options: DataConfig) -> Source:
    """Only the training split grows, and the vocabulary stays that of the rated reviews."""
    copies = config.augmented_copies
    path = config.unlabelled_path
    if not (path or copies):
        return rated

    def real() -> Iterator[tuple[str, Review]]:
        if not path:
            return rated.read()
        unrated = (("train", review) for review in _unrated(path, options))
        return marking_repeats(itertools.chain(rated.read(), unrated), options)

    def augmented() -> Iterator[tuple[str, Review]]:
        training = (review for split, review in real() if split == "train")
        augment = Augmenter(reservoir_sample(training, _DONORS), seed=0)
        for split, review in real():
            yield split, review
            if split == "train":
                yield from ((AUGMENTED, augment(review)) for _ in range(copies))

    identity = [rated.identity, "transfer", path and identity_of(path, options), copies]
    return Source(
        rated.name, identity, augmented if copies else real, rated.vocabulary_from or rated
    )


def _unrated(path: str, options: DataConfig) -> Iterator[Review]:
    reviews = usable_reviews(
        path, dataclasses.replace(options, rating_column=None), needs_ratings=False
    )
    return (review._replace(rating=0) for _, review in reviews)


class Augmenter:
    """Pieces new reviews together. The same donors, seed and calls always give the same ones.

    A student learns the teacher's function only where it is shown it. Parts of reviews show what
    each clause is worth, and recombined ones how clauses and summaries weigh against each other.
    """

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
