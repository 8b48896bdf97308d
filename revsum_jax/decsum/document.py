"""One group's reviews as sentences, with the decision function's verdict on each."""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from revsum_jax.decsum.settings import Settings
from revsum_jax.errors import UserError
from revsum_jax.reading.text import count_words, split_sentences

TextFunction = Callable[[Sequence[str]], np.ndarray]  # One row of output for each text.

MIN_WORDS = 3  # A shorter sentence counts in the spread of opinion, but can't be chosen.


@dataclasses.dataclass(frozen=True)
class Document:
    reviews: list[list[str]]  # Each review's sentences.
    sentences: list[str]  # The same, end to end. A set of sentences is a sorted row of indices.
    words: np.ndarray  # int[sentences]
    eligible: np.ndarray  # bool[sentences]
    scores: np.ndarray  # float[sentences]
    review_scores: np.ndarray  # Of each review that has text.
    prediction: float  # For the full text.

    @functools.cached_property
    def sources(self) -> np.ndarray:
        """int[sentences]: each one's review."""
        return np.repeat(np.arange(len(self.reviews)), [len(each) for each in self.reviews])

    @functools.cached_property
    def spread(self) -> float:
        """The unit for differences between scores, so that their scale doesn't matter."""
        varies = len(self.scores) and np.ptp(self.scores)
        return float(self.scores.std()) if varies else 1.0

    def only(self, indices: np.ndarray) -> "Document":
        """Those sentences, as one review."""
        sentences = [self.sentences[index] for index in indices]
        arrays = self.words[indices], self.eligible[indices], self.scores[indices]
        return Document([sentences], sentences, *arrays, self.review_scores, self.prediction)

    def text(self, chosen: Sequence[int]) -> str:
        return " ".join([self.sentences[index] for index in chosen])

    def room_for(self, sets: np.ndarray, settings: Settings) -> np.ndarray:
        """bool[sets, sentences]: what each of int[sets, size] could still take."""
        words_left = settings.max_words - self.words[sets].sum(axis=1, keepdims=True)
        fits = self.eligible & (self.words <= words_left) & (sets.shape[1] < settings.max_sentences)
        np.put_along_axis(fits, sets, False, axis=1)
        return fits

    def extensions(self, sets: np.ndarray, settings: Settings) -> np.ndarray:
        """Every set that one more sentence gives, once each, in document order."""
        parents, additions = np.nonzero(self.room_for(sets, settings))
        return np.unique(np.sort(np.column_stack([sets[parents], additions]), axis=1), axis=0)


def read_documents(groups: Sequence[Sequence[str]], decision: TextFunction) -> list[Document]:
    """From each group's cleaned reviews."""
    split = [[split_sentences(review) for review in reviews] for reviews in groups]
    flat = [list(itertools.chain(*reviews)) for reviews in split]
    texts = [list(filter(None, reviews)) for reviews in groups]
    # In one call, in which a run reads each review once, though the full text has it too.
    asked = [["\n".join(own), *own, *more] for own, more in zip(texts, flat, strict=True)]
    documents = []
    for reviews, sentences, answers in zip(split, flat, in_one_call(decision, asked), strict=True):
        [prediction], by_review, scores = np.split(answers, [1, len(answers) - len(sentences)])
        words = np.array([count_words(sentence) for sentence in sentences], int)
        first_places = {text: place for place, text in reversed(list(enumerate(sentences)))}
        is_new = np.isin(np.arange(len(sentences)), list(first_places.values()))
        eligible = is_new & (words >= MIN_WORDS)
        arrays = words, eligible, scores, by_review
        documents.append(Document(reviews, sentences, *arrays, float(prediction)))
    return documents


def in_one_call(function: TextFunction, lists: Sequence[Sequence[str]]) -> list[np.ndarray]:
    """`function` of each list, so that all of them share its batches."""
    texts = list(itertools.chain(*lists))
    outputs = function(texts) if texts else np.empty(0)
    return np.split(outputs, np.cumsum([len(own) for own in lists])[:-1]) if lists else []


class Remembering:
    """Asks `function` about a text once, until told to forget."""

    def __init__(self, function: TextFunction) -> None:
        self._function = function
        self._known: dict[str, np.ndarray] = {}

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        if new := [text for text in dict.fromkeys(texts) if text not in self._known]:
            self._known.update(zip(new, self._function(new), strict=True))
        return np.array([self._known[text] for text in texts])

    def forget(self) -> None:
        self._known.clear()


def checked(function: Callable[[list[str]], Any]) -> TextFunction:
    """A user's decision function, held to one finite number for each text."""

    def decide(texts: Sequence[str]) -> np.ndarray:
        answer = function(list(texts))
        try:
            scores = np.asarray(answer, float)
        except (TypeError, ValueError) as error:
            raise UserError(f"The decision function must return numbers: {error}.") from error
        if scores.shape not in ((len(texts),), (len(texts), 1)):
            raise UserError(
                f"The decision function gave the shape {scores.shape} for {len(texts)} texts, and "
                "must give one number for each."
            )
        if not (finite := np.isfinite(scores.ravel())).all():
            text, score = texts[finite.argmin()], scores.ravel()[finite.argmin()]
            raise UserError(f"The decision function gave {score} for {text[:80]!r}.")
        return scores.ravel()

    return decide
