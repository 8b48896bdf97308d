"""What the last stage adds for an adapter: cross-validation, and baselines on the test rows."""

from typing import NamedTuple

import numpy as np

from revsum_jax.layers import Tree
from revsum_jax.layers.adapter import as_it_started
from revsum_jax.scoring import metrics
from revsum_jax.scoring.tf_idf import tf_idf_ratings
from revsum_jax.tasks.task import Calibration, Outputs, Scores
from revsum_jax.training.folds import (
    assign_folds,
    calibrated_by_fold,
    cautious_temperature,
    out_of_fold,
)
from revsum_jax.training.setup import Setup


class CrossValidation(NamedTuple):
    outputs: Outputs  # Already calibrated.
    folds: np.ndarray
    calibration: Calibration  # For the run's own adapter.


def cross_validate(setup: Setup, params: Tree, steps: int) -> CrossValidation:
    reviews, split, _ = setup.prepared.held_out["test"]
    folds, labels = assign_folds(len(reviews), setup.config.data.split_seed), np.array(split.labels)
    values = out_of_fold(setup.trainer, _untrained(params), steps, setup.plan.shapes, split, folds)
    calibration = {}
    if setup.config.train.calibrate:
        calibration = {"temperature": cautious_temperature(values, labels)}
        values = calibrated_by_fold(values, labels, folds)
    outputs = Outputs(values, reviews, setup.prepared.corpus.vocabulary)
    return CrossValidation(outputs, folds, calibration)


def baselines(setup: Setup, params: Tree, folds: np.ndarray | None) -> dict[str, Scores]:
    reviews, split, _ = setup.prepared.held_out["test"]
    if folds is None:
        assert setup.prepared.source
        rated = (x for name, x in setup.prepared.source.read() if name == "train" and x.rating)
        ratings = tf_idf_ratings(list(rated), reviews)
    else:
        ratings = np.zeros(len(reviews), int)
        for own in (folds == fold for fold in np.unique(folds)):
            others, tested = ([reviews[row] for row in np.flatnonzero(x)] for x in (~own, own))
            ratings[own] = tf_idf_ratings(others, tested)
    before = setup.outputs(_untrained(params), "test")
    scores = setup.task.scores(before, {})
    confusion = metrics.confusion_matrix(np.array(split.labels), ratings - 1)
    return {"unadapted": scores, "tf_idf": metrics.scores(confusion)}


def _untrained(params: Tree) -> Tree:
    return {"adapter": as_it_started(params["adapter"])}
