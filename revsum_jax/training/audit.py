"""`revsum audit`: ranks a file's reviews by how far their stars disagree with their text."""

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

_COLUMNS = (
    *("row", "line", "given_rating", "rating", "expected_rating", "disagreement"),
    *("summary", "review"),
)
_FAR = 2  # A slip is off by so many stars or more. People differ by one about the same text.
_SLIP_SHARE = 0.03  # Of all ratings. The ranking is the same for any share.


def audit(path: str, overrides: Mapping[str, Any], keep: Sequence[str]) -> Iterator[dict[str, Any]]:
    """A line for each review that can be judged, the likeliest to be misrated first."""
    config, skipped = starting_config(path, overrides), Skipped()
    if "train.start_from" in overrides:
        config = with_ancestors_columns(config)
    every = list(read_rows(path, config.data, ("summary", "rating")))
    reviews = list(skipped.sift(every))
    skipped.check(path)
    rows = [row for row in every if not row.problem]
    kept = list(kept_columns(rows, keep, (*_COLUMNS, "file")))

    check_start(config)
    assert config.train.start_from
    run = LoadedRun(config.train.start_from)
    if seen := sum(fingerprint(review) in run.learned for review in reviews):
        raise UserError(f"{run.name} learned from {seen:,} of these reviews, and can't judge them.")
    legible = np.flatnonzero(
        run.reader.legible([f"{x.summary} {x.review}".strip() for x in reviews])
    )
    if unreadable := len(reviews) - len(legible):
        logger.warning("Left out %s reviews that the model can't read.", f"{unreadable:,}")

    probabilities = np.exp(judge(run, config, [reviews[row] for row in legible]))
    doubts = disagreement(probabilities, np.array([reviews[row].rating for row in legible]))
    findings = zip(legible, metrics.predictions(probabilities), doubts.tolist(), strict=True)
    for row, prediction, doubt in sorted(findings, key=lambda finding: -finding[2]):
        yield kept[row] | _line(rows[row], reviews[row], prediction, doubt)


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
    assert steps
    compute = compute_for(runtime_for(config, vocabulary, parallel.chip))
    trainer = Trainer(config, parallel, compute, vocabulary, steps // config.train.epochs)
    shapes = trainer.shapes(vocabulary)
    return out_of_fold(trainer, start, steps, shapes, split, folds[originals], is_original)


def disagreement(probabilities: np.ndarray, ratings: np.ndarray) -> np.ndarray:
    """By Bayes' rule, the probability that each rating is a slip, given what its text deserves."""
    far = abs(np.subtract.outer(range(STARS), range(STARS))) >= _FAR
    slips = far / far.sum(axis=1, keepdims=True)  # From the deserved rating to the given one.
    given = np.arange(len(ratings)), ratings - 1
    by_slip = _SLIP_SHARE * (probabilities @ slips)[given]
    return by_slip / (by_slip + (1 - _SLIP_SHARE) * probabilities[given])


def _line(row: Row, review: Review, prediction: metrics.Prediction, doubt: float) -> dict[str, Any]:
    rated = prediction["rating"], prediction["expected_rating"]
    values = (
        row.number,
        row.line,
        review.rating,
        *rated,
        round(doubt, 4),
        review.summary,
        review.review,
    )
    return dict(zip(_COLUMNS, values, strict=True)) | ({"file": row.shard} if row.shard else {})
