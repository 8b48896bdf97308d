"""What the last stage adds for an adapter: cross-validation, and baselines on the test rows."""

import itertools
from typing import NamedTuple

import numpy as np

from revsum_jax.layers import Tree
from revsum_jax.layers.adapter import as_it_started
from revsum_jax.scoring import metrics
from revsum_jax.scoring.tf_idf import tf_idf_ratings
from revsum_jax.tasks.task import Calibration, Outputs, Scores
from revsum_jax.training.folds import (
    NO_FOLD,
    assign_folds,
    calibrated_by_fold,
    cautious_temperature,
    each_fold,
    out_of_fold,
)
from revsum_jax.training.setup import Setup


class CrossValidation(NamedTuple):
    outputs: Outputs  # Already calibrated.
    folds: np.ndarray  # Of all the reviews. One that an ancestor learned from has NO_FOLD.
    calibration: Calibration  # For the run's own adapter.

    def tested_folds(self) -> list[int]:
        return self.folds[self.folds != NO_FOLD].tolist()


def cross_validate(setup: Setup, params: Tree, steps: int) -> CrossValidation:
    corpus, (reviews, tested, _) = setup.prepared.corpus, setup.prepared.held_out["test"]
    own, labels = assign_folds(len(reviews), setup.config.data.split_seed), np.array(tested.labels)
    rows = [review.row for review in corpus.held_out("test")]
    folds = np.full(len(rows), NO_FOLD)
    folds[np.isin(rows, [review.row for review in reviews])] = own
    every, shapes = corpus.splits["test"], setup.plan.shapes
    values = out_of_fold(setup.trainer, _untrained(params), steps, shapes, every, folds)
    calibration = {}
    if setup.config.train.calibrate:
        calibration = {"temperature": cautious_temperature(values, labels)}
        values = calibrated_by_fold(values, labels, own)
    return CrossValidation(Outputs(values, reviews, corpus.vocabulary), folds, calibration)


def baselines(setup: Setup, params: Tree, folds: np.ndarray | None) -> dict[str, Scores]:
    """TF-IDF learns from the same reviews as the adapter did."""
    reviews, split, _ = setup.prepared.held_out["test"]
    if folds is None:
        assert setup.prepared.source
        rated = (x for name, x in setup.prepared.source.read() if name == "train" and x.rating)
        ratings = tf_idf_ratings(list(rated), reviews)
    else:
        every, ratings = setup.prepared.corpus.held_out("test"), np.zeros(len(folds), int)
        for own in (folds == fold for fold in each_fold(folds)):
            others, tested = (list(itertools.compress(every, rows)) for rows in (~own, own))
            ratings[own] = tf_idf_ratings(others, tested)
        ratings = ratings[folds != NO_FOLD]
    tf_idf = metrics.scores(metrics.confusion_matrix(np.array(split.labels), ratings - 1))
    before = setup.task.scores(setup.outputs(_untrained(params), "test"), {})
    start = "earlier run" if params["adapter"]["anchor"].any() else "hub model"
    return {"unadapted": {"name": start, **before}, "tf_idf": {"name": "TF-IDF", **tf_idf}}


def _untrained(params: Tree) -> Tree:
    return {"adapter": as_it_started(params["adapter"])}
