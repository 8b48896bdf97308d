"""Predicted ratings, and their scores, most of which derive from one confusion matrix."""

from typing import Any, NotRequired, TypedDict

import numpy as np
import scipy

from revsum_jax.batch import STARS
from revsum_jax.scoring.calibration import CalibrationError, log_loss


class Prediction(TypedDict):
    """The first three are None for a review that can't be rated."""

    rating: int | None  # The likeliest, from 1 to 5.
    expected_rating: float | None  # The mean of the ratings, weighted by their probabilities.
    probabilities: list[float] | None  # Of 1 to 5 stars.
    reason: NotRequired[str]  # Why it can't.
    truncated: NotRequired[bool]  # Where a text was over the model's limit.
    generated_summary: NotRequired[str]


def predictions(probabilities: np.ndarray) -> list[Prediction]:
    ratings = probabilities.argmax(axis=1) + 1
    # Float32 holds about seven digits; the rest would be noise in the output.
    rounded = np.round(probabilities.astype(np.float64), 7)
    expected = np.round((rounded * np.arange(1, STARS + 1)).sum(axis=1), 4)
    rows = zip(ratings.tolist(), expected.tolist(), rounded.tolist(), strict=True)
    return [
        Prediction(rating=rating, expected_rating=mean, probabilities=row)
        for rating, mean, row in rows
    ]


def confusion_matrix(labels: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """int64[true, predicted] counts, from two arrays of stars minus one."""
    cells = labels.astype(np.int64) * STARS + predicted
    return np.bincount(cells, minlength=STARS * STARS).reshape(STARS, STARS)


def scores(confusion: np.ndarray) -> dict[str, Any]:
    """The JSON object of `revsum evaluate`."""
    count = int(confusion.sum())
    per_rating = confusion.sum(axis=1)
    commonest = int(per_rating.argmax())
    always_commonest = np.zeros_like(confusion)
    always_commonest[:, commonest] = per_rating
    return {
        "count": count,
        **_headline_scores(confusion),
        "accuracy_interval": _wilson_interval(int(confusion.trace()), count),
        "majority": {"rating": commonest + 1, **_headline_scores(always_commonest)},
        "confusion": confusion.tolist(),
    }


def scores_with_loss(log_probabilities: np.ndarray, labels: np.ndarray) -> dict[str, Any]:
    """`scores`, and the two that judge the probabilities."""
    confusion = confusion_matrix(labels, log_probabilities.argmax(axis=1))
    error = CalibrationError().add(np.exp(log_probabilities), labels)
    return scores(confusion) | {"loss": log_loss(log_probabilities, labels), "ece": error.value()}


def _headline_scores(confusion: np.ndarray) -> dict[str, float]:
    count = confusion.sum()
    mentions = confusion.sum(axis=0) + confusion.sum(axis=1)
    seen = mentions > 0  # A rating neither given nor predicted has no F1.
    true, predicted = np.indices(confusion.shape)
    return {
        "accuracy": float(confusion.trace() / count),
        "macro_f1": float(np.mean(2 * confusion.diagonal()[seen] / mentions[seen])),
        "mae": float((confusion * abs(true - predicted)).sum() / count),
    }


def _wilson_interval(correct: int, count: int) -> list[float]:
    """A 95% interval for accuracy that stays sensible for few reviews and near 0 or 1."""
    return list(map(float, scipy.stats.binomtest(correct, count).proportion_ci(method="wilson")))
