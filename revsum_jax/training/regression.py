"""Scores a decision function on whole groups, and fits the line that calibrates it."""

import collections
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from revsum_jax.batch import STARS
from revsum_jax.data.records import Review

Scores = dict[str, Any]


class RegressionTask:
    """The outputs are stars for rows, and a group's rows are averaged.

    A few early reviews are noisy evidence of the long run, so their average must shrink towards
    the typical rating. How far is fitted on dev, by least squares.
    """

    logged: tuple[str, ...] = ("mse",)

    def __init__(self) -> None:
        self._intercept, self._slope, self._constant = 0.0, 1.0, 0.0

    def calibrate(self, outputs: np.ndarray, reviews: Sequence[Review]) -> Scores:
        _, scores, future = _by_group(outputs, reviews)
        spread = scores - scores.mean()
        self._slope = float(spread @ future / (spread @ spread)) if np.ptp(scores) else 0.0
        self._constant = float(future.mean())
        self._intercept = self._constant - self._slope * float(scores.mean())
        return {"intercept": self._intercept, "slope": self._slope}

    def scores(self, outputs: np.ndarray, reviews: Sequence[Review]) -> Scores:
        _, scores, future = _by_group(self._calibrated(outputs), reviews)
        errors, stars = np.square(scores - future), [review.rating for review in reviews]
        varied = np.ptp(stars) and np.ptp(outputs)  # Joined reviews have no stars of their own.
        return {
            "count": len(future),
            "mse": float(errors.mean()),
            "mse_standard_error": float(errors.std() / len(errors) ** 0.5),
            "constant_mse": float(np.square(self._constant - future).mean()),
            "review_correlation": float(np.corrcoef(outputs, stars)[0, 1]) if varied else None,
        }

    def merit(self, scores: Scores) -> float:
        return -scores["mse"]

    def beats_a_constant(self, scores: Scores) -> bool:
        return scores["mse"] < scores["constant_mse"]

    def predictions(self, outputs: np.ndarray, reviews: Sequence[Review]) -> Iterator[Scores]:
        groups = zip(*_by_group(self._calibrated(outputs), reviews), strict=True)
        for name, score, future in groups:
            yield {"id": name, "prediction": float(score), "future_rating": float(future)}

    def _calibrated(self, outputs: np.ndarray) -> np.ndarray:
        return self._intercept + self._slope * outputs.astype(float)


def _by_group(
    outputs: np.ndarray, reviews: Sequence[Review]
) -> tuple[list[str], np.ndarray, np.ndarray]:
    """The ids, the mean outputs and the future ratings."""
    rows = collections.defaultdict(list)
    for index, review in enumerate(reviews):
        rows[review.product].append(index)
    means = np.array([outputs[own].mean(dtype=float) for own in rows.values()])
    shares = np.array([reviews[own[0]].rating_shares for own in rows.values()])
    return list(rows), means, shares @ np.arange(1, STARS + 1)
