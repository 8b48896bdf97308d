"""`revsum audit`: ranks a file's reviews by how far their stars disagree with their text."""

import itertools
import logging
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from revsum_jax.batch import STARS
from revsum_jax.config import Config
from revsum_jax.config.fields import with_overrides
from revsum_jax.corpus.arrays import encode_split
from revsum_jax.errors import UserError
from revsum_jax.inference.loaded_run import LoadedRun
from revsum_jax.inference.output import kept_columns
from revsum_jax.kernels.compute import compute_for
from revsum_jax.layers.adapter import anchored
from revsum_jax.parallel.sharding import DataParallel
from revsum_jax.reading.fingerprints import fingerprint
from revsum_jax.reading.readers import read_rows
from revsum_jax.reading.records import Review, Row, Skipped
from revsum_jax.scoring import metrics
from revsum_jax.tasks.registry import frozen_parts, runtime_for
from revsum_jax.training.encodings import frozen_params, with_encodings
from revsum_jax.training.folds import FOLDS, assign_folds, out_of_fold
from revsum_jax.training.recipe import check_start, schedule, starting_config
from revsum_jax.training.resume import with_ancestors_columns
from revsum_jax.training.trainer import Trainer

logger = logging.getLogger(__name__)

_COLUMNS = ("row", "line", "given_rating", "rating", "expected_rating", "disagreement")
_FAR = 2  # Stars. People differ by one about the same text.


def audit(path: str, overrides: Mapping[str, Any], keep: Sequence[str]) -> Iterator[dict[str, Any]]:
    """A line for each review that can be judged, the likeliest to be misrated first."""
    config, skipped = starting_config(path, overrides), Skipped()
    if "train.start_from" in overrides:
        config = with_ancestors_columns(config)
    every = list(read_rows(path, config.data, ("summary", "rating")))
    reviews = list(skipped.sift(every))
    skipped.check(path)
    rows = [row for row in every if not row.problem]
    kept = list(kept_columns(rows, keep, (*_COLUMNS, "summary", "review", "file")))

    check_start(config)
    assert config.train.start_from
    run = LoadedRun(config.train.start_from)
    if seen := sum(fingerprint(review) in run.learned for review in reviews):
        raise UserError(f"{run.name} learned from {seen:,} of these reviews, and can't judge them.")
    texts = [f"{review.summary} {review.review}".strip() for review in reviews]
    legible = run.reader.legible(texts)
    if unreadable := legible.count(False):
        logger.warning("Left out %s reviews that the model can't read.", f"{unreadable:,}")
    reviews, rows, kept = (list(itertools.compress(x, legible)) for x in (reviews, rows, kept))  # type: ignore[assignment]

    probabilities = np.exp(judge(run, config, reviews))
    doubts = disagreement(probabilities, np.array([review.rating for review in reviews]))
    predictions = metrics.predictions(probabilities)
    for place in np.argsort(-doubts, kind="stable"):
        yield kept[place] | _line(rows[place], reviews[place], predictions[place], doubts[place])


def judge(run: LoadedRun, config: Config, reviews: Sequence[Review]) -> np.ndarray:
    """Log-probabilities, each from an adapter that saw neither the review nor a copy of it."""
    firsts: dict[object, int] = {}
    originals = [firsts.setdefault(fingerprint(x) or (n,), n) for n, x in enumerate(reviews)]
    if len(firsts) < FOLDS:
        raise UserError(f"An audit needs {FOLDS} different readable reviews, not {len(firsts)}.")
    folds = np.zeros(len(reviews), int)
    folds[list(firsts.values())] = assign_folds(len(firsts), config.data.split_seed)
    is_original = np.equal(originals, np.arange(len(reviews)))

    config = with_overrides(config, schedule(len(firsts) - len(firsts) // FOLDS))
    parts, vocabulary = frozen_parts(config.model), run.vocabulary
    [split] = with_encodings(run, parts, vocabulary, [encode_split(vocabulary, reviews)])
    start = {"adapter": anchored(frozen_params(run, ["adapter"])["adapter"], split.encoding)}
    parallel, steps = DataParallel(config.runtime, config.train.batch_size), config.train.eval_every
    compute = compute_for(runtime_for(config, parallel.devices[0]))
    trainer = Trainer(config, parallel, compute, vocabulary, steps // config.train.epochs)
    shapes = trainer.shapes(vocabulary)
    return out_of_fold(trainer, start, steps, shapes, split, folds[originals], is_original)


def disagreement(probabilities: np.ndarray, ratings: np.ndarray) -> np.ndarray:
    """The probability that the text is worth two stars more than it was given, or two fewer."""
    return probabilities.sum(axis=1, where=abs(np.arange(1, STARS + 1) - ratings[:, None]) >= _FAR)


def _line(row: Row, review: Review, prediction: metrics.Prediction, doubt: float) -> dict[str, Any]:
    rated = prediction["rating"], prediction["expected_rating"]
    values = row.number, row.line, review.rating, *rated, round(float(doubt), 4)
    texts = {"summary": review.summary, "review": review.review}
    return (
        dict(zip(_COLUMNS, values, strict=True))
        | texts
        | ({"file": row.shard} if row.shard else {})
    )
