"""How a model's outputs on held-out reviews are scored and saved. The loop is the same for all."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Protocol

import numpy as np

from revsum_jax import metrics
from revsum_jax.calibration import CalibrationError, fit_temperature, log_loss, with_temperature
from revsum_jax.config import Config
from revsum_jax.data.records import Review
from revsum_jax.data.text import count_words
from revsum_jax.data.tokenizers import SubwordTokenizer
from revsum_jax.data.vocabulary import Vocabulary
from revsum_jax.models import model_class
from revsum_jax.models.base import Classifier
from revsum_jax.models.extractor import Extractor
from revsum_jax.models.regressors import Regressor
from revsum_jax.rouge import Rouge, summary_scores
from revsum_jax.training.regression import RegressionTask

Scores = dict[str, Any]

# Amazon gives a review that has no title one such as "Five Stars".
_STATED_RATING = re.compile(r"\W*(one|two|three|four|five|[1-5])[ -]stars?\W*", re.IGNORECASE)


class Task(Protocol):
    logged: tuple[str, ...]  # The scores that go into the dev log.

    def calibrate(self, outputs: np.ndarray, reviews: Sequence[Review]) -> Scores | None:
        """Fits, on dev, what later scores apply. The result is kept with the run."""
        return None

    def scores(self, outputs: np.ndarray, reviews: Sequence[Review]) -> Scores: ...

    def merit(self, scores: Scores) -> float:
        """What picks the best checkpoint. Higher is better."""

    def beats_a_constant(self, scores: Scores) -> bool: ...

    def predictions(self, outputs: np.ndarray, reviews: Sequence[Review]) -> Iterator[Scores]:
        """The lines of `test_predictions.jsonl`."""


def task_for(config: Config, vocabulary: Vocabulary) -> Task:
    kind, tokenizer = model_class(config.model.name), vocabulary.tokenizer
    if issubclass(kind, Classifier):
        return RatingTask(config.train.select_by, calibrated=config.train.calibrate)
    if issubclass(kind, Regressor):
        return RegressionTask()
    if issubclass(kind, Extractor):
        return SummaryTask(lambda scores, review: review.review.split("\n")[scores.argmax()])
    assert isinstance(tokenizer, SubwordTokenizer)
    return SummaryTask(lambda ids, _: tokenizer.decode([ids.tolist()])[0])


class RatingTask(Task):
    """The outputs are log-probabilities."""

    logged: tuple[str, ...] = ("loss", "accuracy", "macro_f1", "mae")

    def __init__(self, select_by: str = "accuracy", *, calibrated: bool = False) -> None:
        self._select_by, self._calibrated, self._temperature = select_by, calibrated, 1.0

    def calibrate(self, outputs: np.ndarray, reviews: Sequence[Review]) -> Scores | None:
        if not self._calibrated:
            return None
        self._temperature = fit_temperature(outputs, _labels(reviews))
        return {"temperature": self._temperature}

    def scores(self, outputs: np.ndarray, reviews: Sequence[Review]) -> Scores:
        labels, outputs = _labels(reviews), with_temperature(outputs, self._temperature)
        scores = metrics.scores(metrics.confusion_matrix(labels, outputs.argmax(axis=1)))
        error = CalibrationError().add(np.exp(outputs), labels)
        return scores | {"loss": log_loss(outputs, labels), "ece": error.value()}

    def merit(self, scores: Scores) -> float:
        return -scores["mae"] if self._select_by == "mae" else scores[self._select_by]

    def beats_a_constant(self, scores: Scores) -> bool:
        return scores["accuracy"] > scores["majority"]["accuracy"]

    def predictions(self, outputs: np.ndarray, reviews: Sequence[Review]) -> Iterator[Scores]:
        probabilities = np.exp(with_temperature(outputs, self._temperature))
        for prediction, review in zip(metrics.predictions(probabilities), reviews, strict=True):
            yield {**prediction, **facts_of(review)}


class SummaryTask(Task):
    """`spell` makes a review's output into its summary."""

    logged: tuple[str, ...] = ("rouge_1", "rouge_2", "rouge_l", "distinct_share")

    def __init__(self, spell: Callable[[np.ndarray, Review], str]) -> None:
        self._spell, self._rouge = spell, Rouge()

    def scores(self, outputs: np.ndarray, reviews: Sequence[Review]) -> Scores:
        return summary_scores(zip(reviews, map(self._spell, outputs, reviews), strict=True))

    def merit(self, scores: Scores) -> float:
        return scores["rouge_l"]

    def beats_a_constant(self, scores: Scores) -> bool:
        return scores["commonest"][0]["share"] < 1

    def predictions(self, outputs: np.ndarray, reviews: Sequence[Review]) -> Iterator[Scores]:
        for summary, review in zip(map(self._spell, outputs, reviews), reviews, strict=True):
            scores = self._rouge(review.summary, summary) if review.summary else {}
            yield {"summary": summary, **scores, **facts_of(review)}


def _labels(reviews: Sequence[Review]) -> np.ndarray:
    return np.array([review.rating - 1 for review in reviews])


def facts_of(review: Review) -> Scores:
    """What a report needs to know of a test review."""
    return {
        "true_rating": review.rating,
        "product": review.product,
        "review_words": count_words(review.review),
        "summary_states_rating": bool(_STATED_RATING.fullmatch(review.summary)),
    }
