"""What the last stage adds for a hub model's student: its teacher's scores, and both speeds."""

import json
import logging
import time
from collections.abc import Sequence
from typing import Any

from revsum_jax.inference.loaded_run import LoadedRun
from revsum_jax.inference.predictor import Predictor
from revsum_jax.reading.records import Review
from revsum_jax.runs.folder import RunFolder

logger = logging.getLogger(__name__)

_TIMED_REVIEWS, _TIMED_SECONDS = 64, 1.0


def beside_its_teacher(folder: RunFolder, reviews: Sequence[Review]) -> dict[str, Any]:
    """More keys for `results.json`, from the test `reviews`. The teacher was tested on the same."""
    teacher = RunFolder(folder.teacher)
    if not teacher.results.exists():  # A student needs it only to start.
        return {}
    theirs = json.loads(teacher.results.read_bytes())
    logger.info("Timing the student and its teacher.")
    sample = reviews[:: max(1, len(reviews) // _TIMED_REVIEWS)][:_TIMED_REVIEWS]
    scores = {"name": "its teacher", **theirs["test"], "reviews_per_s": _speed(teacher, sample, 1)}
    return {
        "reviews_per_s": _speed(folder, sample, copies=16),
        "baselines": {"teacher": scores, "tf_idf": theirs["baselines"]["tf_idf"]},
    }


def _speed(folder: RunFolder, reviews: Sequence[Review], copies: int) -> float:
    """From text to probabilities. The copies fill a fast model's batches."""
    predictor = Predictor(LoadedRun(folder.path))
    texts, titles = [x.review for x in reviews] * copies, [x.summary for x in reviews] * copies
    predictor.predict(texts[:1])  # It compiles.
    start, done = time.perf_counter(), 0
    while (seconds := time.perf_counter() - start) < _TIMED_SECONDS:
        done += len(predictor.predict(texts, titles))
    return done / seconds
