"""Picks extracts for groups of reviews, a chunk of groups at a time."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from revsum_jax.batch import STARS
from revsum_jax.decsum.document import MIN_WORDS, Document, read_documents
from revsum_jax.decsum.methods import Extract, Methods
from revsum_jax.decsum.opinions import STANCES, Opinions
from revsum_jax.decsum.settings import Settings
from revsum_jax.inference.inputs import Texts, as_records

Item = TypeVar("Item")

_CHUNK_REVIEWS = 320  # Enough to fill the batches, and few enough that output keeps coming.
_PAPER_SAMPLE = 100  # Its search has the model read every sentence again at every step.


class Selection(NamedTuple):
    opinions: Opinions
    extract: Extract
    prediction: float | None  # For the extract, unless that is empty.
    places: Sequence[int]  # Of the document's reviews, among all the group's.
    total: int
    unreadable: int  # The reviews that were left out as such.
    in_stars: bool  # A user's function may have any scale.

    def shown(self, score: float) -> float:
        """A regressor can answer beyond the scale."""
        return float(np.clip(score, 1, STARS) if self.in_stars else score)

    def as_json(self) -> dict[str, Any]:
        document, (sentences, indices) = self.opinions.document, self.extract
        line: dict[str, Any] = {
            "sentences": sentences,
            "reviews": [self.places[document.sources[index]] for index in indices],
            "scores": [self.shown(document.scores[index]) for index in indices],
            "stances": [STANCES[self.opinions.stances[index]] for index in indices],
            "support": self.opinions.support(indices).tolist(),
            "prediction_full": self.shown(document.prediction) if document.sentences else None,
            "prediction_summary": None if self.prediction is None else self.shown(self.prediction),
            "reviews_read": len(document.review_scores),
            "reviews_total": self.total,
        }
        line |= {"unreadable_reviews": self.unreadable} if self.unreadable else {}
        return line if sentences else line | {"reason": _why_empty(document, self.unreadable)}


class Selector:
    """Made by `revsum_jax.load_selector`. `select` is its public method."""

    def __init__(
        self, methods: Methods, settings: Settings, method: str = "decsum", first: int | None = None
    ) -> None:
        """With `first`, a group's earliest reviews are read, and not a sample."""
        self._methods, self._method = methods, methods.method(method, settings)
        limits = [methods.run.sample if methods.run else None]
        limits += [_PAPER_SAMPLE] * (settings.objective == "paper")
        self._first = first
        self._sample = settings.sample or min(filter(None, limits), default=None)

    def select(self, groups: Iterable[Texts]) -> list[dict[str, Any]]:
        """For each list of reviews, a dict like a line of `revsum decsum select`, without "id"."""
        cleaned = ([record.review for record in as_records(reviews)] for reviews in groups)
        return [each.as_json() for chunk in in_chunks(cleaned, len) for each in self.of(chunk)]

    def of(self, groups: Sequence[Sequence[str]]) -> list[Selection]:
        methods = self._methods
        places = [self._places(reviews) for reviews in groups]
        given = [[group[n] for n in own] for group, own in zip(groups, places, strict=True)]
        legible = [self._legible(reviews) for reviews in given]
        documents = read_documents(legible, methods.decision)
        extracts, opinions = self._method(documents), methods.opinions(documents)
        predictions = methods.decision([" ".join(each.sentences) for each in extracts]).tolist()
        methods.forget()
        return [
            Selection(
                opinions[n],
                extracts[n],
                predictions[n] if extracts[n].sentences else None,
                places[n],
                total=len(group),
                unreadable=legible[n].count("") - given[n].count(""),
                in_stars=methods.run is not None,
            )
            for n, group in enumerate(groups)
        ]

    def _places(self, reviews: Sequence[str]) -> Sequence[int]:
        """A sample takes the middle review of each equal stretch of those that have text."""
        if self._first:
            return range(len(reviews))[: self._first]
        written = [place for place, text in enumerate(reviews) if text]
        count = min(self._sample or len(written), len(written))
        return [written[(2 * n + 1) * len(written) // (2 * count)] for n in range(count)]

    def _legible(self, reviews: Sequence[str]) -> list[str]:
        """With an empty text in place of each that the decision function could only guess at."""
        run = self._methods.run
        kept = run.run.reader.legible(reviews) if run else [True] * len(reviews)
        return [text if is_kept else "" for text, is_kept in zip(reviews, kept, strict=True)]


def in_chunks(groups: Iterable[Item], size: Callable[[Item], int]) -> Iterator[list[Item]]:
    """`size` gives a group's number of reviews."""
    chunk, reviews = [], 0
    for group in groups:
        chunk.append(group)
        reviews += size(group)
        if reviews >= _CHUNK_REVIEWS:
            yield chunk
            chunk, reviews = [], 0
    if chunk:
        yield chunk


def _why_empty(document: Document, unreadable: int) -> str:
    if not document.sentences:
        return "the reviews have no text" + " that the model can read" * bool(unreadable)
    if not document.eligible.any():
        return f"no sentence has {MIN_WORDS} words"
    return "no sentence fits the budget"
