"""Prediction and evaluation over files of any size, a chunk at a time."""

import itertools
import os
from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

import numpy as np

from revsum_jax import metrics
from revsum_jax.batch import STARS
from revsum_jax.data.readers import read_rows, usable_reviews
from revsum_jax.data.records import Skipped
from revsum_jax.errors import UserError
from revsum_jax.inference.predictor import CHUNK_REVIEWS, Prediction, Predictor
from revsum_jax.progress import progress

Item = TypeVar("Item")


def predict_file(predictor: Predictor, path: str | os.PathLike[str]) -> Iterator[Prediction]:
    """One prediction per row. None is dropped, so a line that can't be parsed is an error."""
    for rows in _chunks(read_rows(path)):
        records = []
        for row in rows:
            if row.content is None:
                break
            records.append(row.content)
        yield from predictor.predict_records(records)
        if len(records) < len(rows):
            broken = rows[len(records)]
            raise UserError(
                f"{path}, line {broken.line}: {broken.problem}. Each line must be a JSON object "
                "whose review and summary are text. The rows before it were predicted."
            )


def evaluate_file(predictor: Predictor, path: str | os.PathLike[str]) -> dict[str, Any]:
    skipped = Skipped()
    confusion = np.zeros((STARS, STARS), np.int64)
    reviews = (review for _, review in usable_reviews(path, skipped))
    for records in _chunks(progress(reviews, "Evaluating", "reviews")):
        predicted = np.array([p["rating"] for p in predictor.predict_records(records)])
        given = np.array([record.rating for record in records])
        confusion += metrics.confusion_matrix(given - 1, predicted - 1)
    return metrics.scores(confusion) | {"skipped": dict(skipped.counts)}


def _chunks(items: Iterable[Item]) -> Iterator[list[Item]]:
    remaining = iter(items)
    while chunk := list(itertools.islice(remaining, CHUNK_REVIEWS)):
        yield chunk
