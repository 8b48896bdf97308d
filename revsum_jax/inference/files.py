"""Prediction and evaluation over files of any size, a chunk at a time."""

import collections
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from revsum_jax.batch import STARS
from revsum_jax.config import DataConfig
from revsum_jax.errors import UserError
from revsum_jax.inference.inputs import chunks
from revsum_jax.inference.output import kept_columns
from revsum_jax.inference.predictor import Predictor
from revsum_jax.inference.summarizer import Summarizer
from revsum_jax.reading.fingerprints import Learned, fingerprint
from revsum_jax.reading.readers import USUAL, read_rows, usable_reviews
from revsum_jax.reading.records import Review, Row, Skipped
from revsum_jax.scoring import metrics
from revsum_jax.scoring.calibration import CalibrationError
from revsum_jax.scoring.rouge import summary_scores
from revsum_jax.system.progress import progress
from revsum_jax.system.storage import Name

_CAUSES: dict[str | None, str] = {
    "invalid_json": "Each row must be a JSON object.",
    "invalid_text": "A review and a summary must be text.",
    "wrong_cell_count": "Text with a delimiter or a line break in it needs quotes around it.",
}


def every_row(path: Name, options: DataConfig = USUAL) -> Iterator[Row]:
    """None is dropped, not even a blank one, so one that can't be parsed is an error."""
    for row in read_rows(path, options, blanks=True):
        if row.content is None:
            raise UserError(
                f"{path}, line {row.place}: {row.problem}. {_CAUSES[row.problem]} "
                "No row from there on was answered."
            )
        yield row


def every_record(path: Name, options: DataConfig = USUAL) -> Iterator[Review]:
    return (row.content for row in every_row(path, options) if row.content)


def rate_rows(
    predictor: Predictor, rows: Iterable[Row], keep: Sequence[str] = ()
) -> Iterator[dict[str, Any]]:
    """Each row's prediction, after the columns to `keep`."""
    to_rate, to_keep = itertools.tee(rows)
    kept = kept_columns(to_keep, keep)
    for _, prediction in predictor.stream(row.content for row in to_rate if row.content):
        yield {**next(kept), **prediction}


def evaluate_ratings(
    predictor: Predictor, path: Name, options: DataConfig = USUAL, *, blank_summaries: bool = False
) -> dict[str, Any]:
    skipped, error, unseen = Skipped(), CalibrationError(), _Unseen(predictor.learned())
    confusion, unrated = np.zeros((STARS, STARS), np.int64), collections.Counter[str]()
    reviews = unseen.of(review for _, review in usable_reviews(path, options, skipped))
    if blank_summaries:
        reviews = (review._replace(summary="") for review in reviews)
    for chunk in chunks(predictor.stream(progress(reviews, "Evaluating", "reviews"))):
        unrated.update(answer["reason"] for _, answer in chunk if "reason" in answer)
        if rated := [(review, answer) for review, answer in chunk if "reason" not in answer]:
            labels = np.array([review.rating for review, _ in rated]) - 1
            predicted = np.array([answer["rating"] for _, answer in rated]) - 1
            confusion += metrics.confusion_matrix(labels, predicted)
            error.add(np.array([answer["probabilities"] for _, answer in rated]), labels)
    if not confusion.any():
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in unrated.items())
        raise UserError(f"The model can rate none of the reviews in {path}: {reasons}.")
    left_out = {"skipped": dict(skipped.counts + unrated), **unseen.note()}
    return metrics.scores(confusion) | {"ece": error.value(), **left_out}


def evaluate_summaries(
    summarizer: Summarizer, path: Name, options: DataConfig = USUAL
) -> dict[str, Any]:
    skipped, unseen = Skipped(), _Unseen(summarizer.run.learned)
    reviews = unseen.of(skipped.sift(map(_needing_a_summary, read_rows(path, options))))
    scores = summary_scores(summarizer.stream(progress(reviews, "Evaluating", "reviews")))
    return scores | {"skipped": dict(skipped.counts), **unseen.note()}


class _Unseen:
    """Passes on the reviews that a model didn't learn from, and counts the others."""

    def __init__(self, learned: Learned) -> None:
        self._learned, self._seen = learned, 0

    def of(self, reviews: Iterable[Review]) -> Iterator[Review]:
        total = 0
        for review in reviews:
            total += 1
            if fingerprint(review) in self._learned:
                self._seen += 1
            else:
                yield review
        if total and self._seen == total:
            raise UserError(f"The model learned from all {total:,} reviews, so none can score it.")

    def note(self) -> dict[str, int]:
        return self._learned.note(self._seen)


def _needing_a_summary(row: Row) -> Row:
    """In place of a rating."""
    if row.content is None or not row.content.review:
        return row
    return row._replace(problem=None if row.content.summary else "missing_summary")
