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
from revsum_jax.reading.readers import identity_of, read_rows, usable_reviews
from revsum_jax.reading.records import Review
from revsum_jax.tokens.vocabulary import reservoir_sample

Item = TypeVar("Item")

_CLAUSE_END = re.compile(r"(?<=[.!?,;]) ")
_SPLICED = 0.6  # The share of copies that go on with part of another review.
_OTHER_SUMMARY = 0.6
_THINNED, _WORDS_DROPPED = 0.3, 0.1  # The share of copies that lose words, and of their words.
_SHORT_WORDS, _SHORT_SPLICED, _SHORT_UNTITLED = 14, 0.4, 0.4
_DONORS = 200_000  # The reviews held in memory to lend their parts.


def with_transfer_text(rated: Source, config: TeacherConfig, options: DataConfig) -> Source:
    """Only the training split grows, and the vocabulary stays that of the rated reviews."""
    copies, path = config.augmented_copies, config.unlabelled_path
    own_rows = options.path if config.unrated_rows else None
    if not (path or own_rows or copies or config.short_copies):
        return rated

    def real() -> Iterator[tuple[str, Review]]:
        if not (path or own_rows):
            return rated.read()
        more = itertools.chain(
            _unrated(path, options) if path else (),
            _unrated_rows(own_rows, options) if own_rows else (),
        )
        unrated = (("train", review) for review in more)
        return marking_repeats(itertools.chain(rated.read(), unrated), options)

    def augmented() -> Iterator[tuple[str, Review]]:
        training = (review for split, review in real() if split == "train")
        augment = Augmenter(reservoir_sample(training, _DONORS), seed=0)
        for split, review in real():
            yield split, review
            if split == "train":
                yield from ((AUGMENTED, augment(review)) for _ in range(copies))
        yield from ((AUGMENTED, augment.short_copy()) for _ in range(config.short_copies))

    identity = [rated.identity, "transfer", path and identity_of(path, options), copies]
    identity += [config.unrated_rows, config.short_copies]
    read = augmented if copies or config.short_copies else real
    return Source(rated.name, identity, read, rated.vocabulary_from or rated, rated=rated)


def _unrated_rows(path: str, options: DataConfig) -> Iterator[Review]:
    rows = read_rows(path, options, ("summary", "rating"))
    return (row.content for row in rows if row.content and row.problem == "missing_rating")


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
        by_rating = ([each for each in everyone if each.rating == x] for x in range(STARS + 1))
        self._by_rating = list(filter(None, by_rating))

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

    def short_copy(self) -> Review:
        """A few words teach the most for a teacher's time. Half favour the rarer ratings."""
        review = self._pick(
            self._pick(self._by_rating) if self._random() < 0.5 else self._donors[0]
        )
        donors, text = self._donors[review.rating], self._few_words(review.review)
        if self._random() < _SHORT_SPLICED:
            text += " " + self._few_words(self._pick(donors).review)
        titled = self._pick(donors) if self._random() < _OTHER_SUMMARY else review
        return Review(text, "" if self._random() < _SHORT_UNTITLED else titled.summary)

    def _few_words(self, text: str) -> str:
        """From the start of a clause."""
        clauses = _CLAUSE_END.split(text)
        words = " ".join(clauses[self._pick(range(len(clauses))) :]).split()
        return " ".join(words[: 2 + self._pick(range(_SHORT_WORDS))])

    def _excerpt(self, text: str) -> str:
        """One clause or several in a row."""
        clauses = _CLAUSE_END.split(text)
        count = 1 + self._pick(range(len(clauses)))
        start = self._pick(range(len(clauses) - count + 1))
        return " ".join(clauses[start : start + count])

    def _pick(self, items: Sequence[Item]) -> Item:
        return items[int(self._random() * len(items))]
