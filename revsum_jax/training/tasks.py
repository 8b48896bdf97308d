"""How a model's outputs on held-out reviews are scored and saved. The loop is the same for all."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, Protocol

import numpy as np

from revsum_jax import metrics
from revsum_jax.config import Config
from revsum_jax.data.records import Review
from revsum_jax.data.text import count_words
from revsum_jax.data.tokenizers import SubwordTokenizer
from revsum_jax.data.vocabulary import Vocabulary
from revsum_jax.models import model_class
from revsum_jax.models.base import Classifier
from revsum_jax.rouge import Rouge, summary_scores

Scores = dict[str, Any]

# Amazon gives a review that has no title one such as "Five Stars".
_STATED_RATING = re.compile(r"\W*(one|two|three|four|five|[1-5])[ -]stars?\W*", re.IGNORECASE)


class Task(Protocol):
    logged: tuple[str, ...]  # The scores that go into the dev log.

    def scores(self, outputs: np.ndarray, reviews: Sequence[Review]) -> Scores: ...

    def merit(self, scores: Scores) -> float:
        """What picks the best checkpoint. Higher is better."""

    def predictions(self, outputs: np.ndarray, reviews: Sequence[Review]) -> Iterator[Scores]:
        """The lines of `test_predictions.jsonl`."""


def task_for(config: Config, vocabulary: Vocabulary) -> Task:
    if issubclass(model_class(config.model.name), Classifier):
        return RatingTask(config.train.select_by)
    assert isinstance(vocabulary.tokenizer, SubwordTokenizer)
    return SummaryTask(vocabulary.tokenizer)


class RatingTask:
    """The outputs are log-probabilities."""

    logged: tuple[str, ...] = ("loss", "accuracy", "macro_f1", "mae")

    def __init__(self, select_by: str = "accuracy") -> None:
        self._select_by = select_by

    def scores(self, outputs: np.ndarray, reviews: Sequence[Review]) -> Scores:
        labels = np.array([review.rating - 1 for review in reviews])
        scores = metrics.scores(metrics.confusion_matrix(labels, outputs.argmax(axis=1)))
        return scores | {"loss": -float(outputs[np.arange(len(labels)), labels].mean())}

    def merit(self, scores: Scores) -> float:
        return -scores["mae"] if self._select_by == "mae" else scores[self._select_by]

    def predictions(self, outputs: np.ndarray, reviews: Sequence[Review]) -> Iterator[Scores]:
        for prediction, review in zip(metrics.predictions(np.exp(outputs)), reviews, strict=True):
            yield {**prediction, **facts_of(review)}


class SummaryTask:
    """The outputs are token ids."""

    logged: tuple[str, ...] = ("rouge_1", "rouge_2", "rouge_l", "distinct_share")

    def __init__(self, tokenizer: SubwordTokenizer) -> None:
        self._tokenizer, self._rouge = tokenizer, Rouge()

    def scores(self, outputs: np.ndarray, reviews: Sequence[Review]) -> Scores:
        return summary_scores(zip(reviews, self._tokenizer.decode(outputs.tolist()), strict=True))

    def merit(self, scores: Scores) -> float:
        return scores["rouge_l"]

    def predictions(self, outputs: np.ndarray, reviews: Sequence[Review]) -> Iterator[Scores]:
        for summary, review in zip(self._tokenizer.decode(outputs.tolist()), reviews, strict=True):
            scores = self._rouge(review.summary, summary) if review.summary else {}
            yield {"summary": summary, **scores, **facts_of(review)}


def facts_of(review: Review) -> Scores:
    """What a report needs to know of a test review."""
    return {
        "true_rating": review.rating,
        "product": review.product,
        "review_words": count_words(review.review),
        "summary_states_rating": bool(_STATED_RATING.fullmatch(review.summary)),
    }
