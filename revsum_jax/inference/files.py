"""Evaluation over files of any size, a chunk at a time."""

import os
from collections.abc import Iterator
from typing import Any

import numpy as np

from revsum_jax import metrics
from revsum_jax.batch import STARS
from revsum_jax.calibration import CalibrationError
from revsum_jax.data.readers import read_rows, usable_reviews
from revsum_jax.data.records import Review, Row, Skipped
from revsum_jax.errors import UserError
from revsum_jax.inference.inputs import chunks
from revsum_jax.inference.predictor import Predictor
from revsum_jax.inference.summarizer import Summarizer
from revsum_jax.models import model_class
from revsum_jax.models.base import Classifier
from revsum_jax.progress import progress
from revsum_jax.rouge import summary_scores
from revsum_jax.runs.folder import RunFolder


def only_summarizes(run: str | os.PathLike[str]) -> bool:
    kind = model_class(RunFolder(run).read_manifest().config.model.name)
    return kind.writes_summaries and not issubclass(kind, Classifier)


def every_record(path: str | os.PathLike[str]) -> Iterator[Review]:
    """One record per row. None is dropped, so a line that can't be parsed is an error."""
    for row in read_rows(path):
        if row.content is None:
            raise UserError(
                f"{path}, line {row.line}: {row.problem}. Each line must be a JSON object "
                "whose review and summary are text. The rows before it were answered."
            )
        yield row.content


def evaluate_ratings(
    predictor: Predictor, path: str | os.PathLike[str], *, blank_summaries: bool = False
) -> dict[str, Any]:
    skipped, error = Skipped(), CalibrationError()
    confusion = np.zeros((STARS, STARS), np.int64)
    reviews = (review for _, review in usable_reviews(path, skipped))
    if blank_summaries:
        reviews = (review._replace(summary="") for review in reviews)
    for chunk in chunks(predictor.stream(progress(reviews, "Evaluating", "reviews"))):
        labels = np.array([review.rating - 1 for review, _ in chunk])
        predicted = np.array([prediction["rating"] - 1 for _, prediction in chunk])
        confusion += metrics.confusion_matrix(labels, predicted)
        error.add(np.array([prediction["probabilities"] for _, prediction in chunk]), labels)
    return metrics.scores(confusion) | {"ece": error.value(), "skipped": dict(skipped.counts)}


def evaluate_summaries(summarizer: Summarizer, path: str | os.PathLike[str]) -> dict[str, Any]:
    skipped = Skipped()
    reviews = skipped.sift(map(_needing_a_summary, read_rows(path)))
    scores = summary_scores(summarizer.stream(progress(reviews, "Evaluating", "reviews")))
    return scores | {"skipped": dict(skipped.counts)}


def _needing_a_summary(row: Row) -> Row:
    """In place of a rating."""
    if row.content is None or not row.content.review:
        return row
    return row._replace(problem=None if row.content.summary else "missing_summary")
