"""Cross-validation: each review is rated by an adapter that was trained without it."""

import math

import numpy as np

from revsum_jax.batch import STARS
from revsum_jax.corpus.arrays import Split, take_rows
from revsum_jax.corpus.feeds import device_feed
from revsum_jax.corpus.plan import Shapes, TrainingPlan
from revsum_jax.layers import Tree
from revsum_jax.scoring.calibration import fit_temperature, with_temperature
from revsum_jax.system.progress import progress
from revsum_jax.training.trainer import Trainer

FOLDS = 10
NO_FOLD = -1  # Of a row that every adapter learns from, and none rates.
_TRUSTED_REVIEWS = 100  # A temperature from so many is taken half way, and from fewer, less far.


def assign_folds(count: int, seed: int) -> np.ndarray:
    # Unlike Generator's, RandomState's stream is fixed across NumPy versions.
    return np.random.RandomState(seed).permutation(count) % FOLDS


def each_fold(folds: np.ndarray) -> list[int]:
    return np.setdiff1d(folds, [NO_FOLD]).tolist()


def out_of_fold(
    trainer: Trainer,
    start: Tree,
    steps: int,
    shapes: Shapes,
    split: Split,
    folds: np.ndarray,
    learnable: np.ndarray | bool = True,
) -> np.ndarray:
    """Each row's log-probabilities, after `steps` from `start` on the other folds' rows."""
    outputs = np.full((len(folds), STARS), np.nan, np.float32)
    for fold in progress(each_fold(folds), "Cross-validating", "folds"):
        others = take_rows(split, np.flatnonzero((folds != fold) & learnable))
        plan = TrainingPlan(others, shapes, seed=fold, bucket_run=steps)
        state, dispatches = trainer.initial_state(start), plan.dispatches(range(steps))
        for taken, batches in device_feed(others, dispatches, trainer.parallel.stacked):
            state, totals = trainer.steps(state, batches, len(taken))
            totals.loss.block_until_ready()  # A queue of collectives can deadlock a CPU's devices.
        own = take_rows(split, np.flatnonzero(folds == fold))
        outputs[folds == fold] = trainer.predict(state.params, own, shapes)
    return outputs[folds != NO_FOLD]


def cautious_temperature(log_probabilities: np.ndarray, labels: np.ndarray) -> float:
    """A handful of reviews that are all rated rightly would otherwise ask for certainty."""
    trust = len(labels) / (len(labels) + _TRUSTED_REVIEWS)
    return math.pow(fit_temperature(log_probabilities, labels), trust)


def calibrated_by_fold(outputs: np.ndarray, labels: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """Each fold takes its temperature from the others."""
    calibrated = outputs.copy()
    for own in (folds == fold for fold in each_fold(folds)):
        temperature = cautious_temperature(outputs[~own], labels[~own])
        calibrated[own] = with_temperature(outputs[own], temperature)
    return calibrated
