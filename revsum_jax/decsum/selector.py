"""Picks extracts for groups of reviews, a chunk of groups at a time."""

import itertools
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from revsum_jax.config.loading import run_file
from revsum_jax.decsum.decision import RunDecision
from revsum_jax.decsum.document import MIN_WORDS, Document, TextFunction, checked, read_documents
from revsum_jax.decsum.methods import Extract, Methods
from revsum_jax.decsum.settings import Settings
from revsum_jax.errors import UserError
from revsum_jax.inference.inputs import Texts, as_records
from revsum_jax.inference.loaded_run import LoadedRun

Item = TypeVar("Item")

_CHUNK_GROUPS = 64  # Enough to fill the batches, and few enough that output keeps coming.


class Selection(NamedTuple):
    document: Document
    extract: Extract
    prediction: float | None  # For the extract, unless that is empty.
    unreadable: int = 0  # The reviews that were left out as such.

    def as_json(self) -> dict[str, Any]:
        document, (sentences, indices), prediction, unreadable = self
        reviews = [number for number, review in enumerate(document.reviews) for _ in review]
        line = {
            "sentences": sentences,
            "reviews": [reviews[index] for index in indices],
            "scores": document.scores[indices].tolist(),
            "prediction_full": document.prediction if document.sentences else None,
            "prediction_summary": prediction,
        }
        line |= {"unreadable_reviews": unreadable} if unreadable else {}
        return line if sentences else line | {"reason": _why_empty(document, unreadable)}


class Selector:
    """Made by `revsum_jax.load_selector`. `select` is its public method."""

    def __init__(self, methods: Methods, settings: Settings, method: str = "decsum") -> None:
        self._decision, self._method = methods.decision, methods.method(method, settings)
        self._reader = methods.run.run.reader if methods.run else None

    def select(self, groups: Iterable[Texts]) -> list[dict[str, Any]]:
        """For each list of reviews, a dict like a line of `revsum decsum select`, without "id"."""
        cleaned = ([record.review for record in as_records(reviews)] for reviews in groups)
        return [each.as_json() for chunk in in_chunks(cleaned) for each in self.selections(chunk)]

    def selections(self, groups: Sequence[Sequence[str]]) -> list[Selection]:
        legible = [self._legible(reviews) for reviews in groups]
        unreadable = (
            own.count("") - list(x).count("") for own, x in zip(legible, groups, strict=True)
        )
        documents = read_documents(legible, self._decision)
        extracts = self._method(documents)
        predictions = self._decision([" ".join(each.sentences) for each in extracts]).tolist()
        return [
            Selection(
                document, extract, prediction if extract.sentences else None, next(unreadable)
            )
            for document, extract, prediction in zip(documents, extracts, predictions, strict=True)
        ]

    def _legible(self, reviews: Sequence[str]) -> list[str]:
        """With an empty text in place of each that the decision function could only guess at."""
        kept = self._reader.legible(reviews) if self._reader else [True] * len(reviews)
        return [text if is_kept else "" for text, is_kept in zip(reviews, kept, strict=True)]


def open_decision(decision: str | os.PathLike[str] | Callable[[list[str]], Any]) -> TextFunction:
    """From a run folder, a callable, or "FILE.py:NAME" for a callable in that file."""
    if callable(decision):
        return checked(decision)
    if os.fspath(decision).endswith(".py") and Path(decision).is_file():
        raise UserError(f"Name the function in that file, as {decision}:NAME.")
    path, _, name = os.fspath(decision).rpartition(":")
    if not path.endswith(".py"):
        return RunDecision(LoadedRun(decision))
    function = run_file(Path(path)).get(name)
    if not callable(function):
        raise UserError(f"{path} defines no function {name}.")
    return checked(function)


def in_chunks(items: Iterable[Item]) -> Iterator[list[Item]]:
    remaining = iter(items)
    return iter(lambda: list(itertools.islice(remaining, _CHUNK_GROUPS)), [])


def _why_empty(document: Document, unreadable: int) -> str:
    if not document.sentences:
        return "the reviews have no text" + " that the model can read" * bool(unreadable)
    if not document.eligible.any():
        return f"no sentence has {MIN_WORDS} words"
    return "no sentence fits the budget"
