"""Temperature scaling, and the error that it is meant to shrink (Guo et al. 2017)."""

import math

import numpy as np
import scipy  # Its submodules load on first use, and are slow to.

_BINS = 15
_TEMPERATURES = (0.1, 10.0)  # If every dev answer is right, the best one would be 0.


def with_temperature(log_probabilities: np.ndarray, temperature: float) -> np.ndarray:
    """Flatter above 1 and sharper below. The likeliest rating stays the same."""
    if temperature == 1:
        return log_probabilities
    return scipy.special.log_softmax(log_probabilities / temperature, axis=-1)


def log_loss(log_probabilities: np.ndarray, labels: np.ndarray) -> float:
    return -float(log_probabilities[np.arange(len(labels)), labels].mean())


def fit_temperature(log_probabilities: np.ndarray, labels: np.ndarray) -> float:
    """The one that gives the least `log_loss`."""
    precise = log_probabilities.astype(np.float64)
    fit = scipy.optimize.minimize_scalar(
        lambda exponent: log_loss(with_temperature(precise, math.exp(exponent)), labels),
        bounds=np.log(_TEMPERATURES),
    )
    return math.exp(fit.x)


class CalibrationError:
    """The gap between confidence and accuracy, averaged over equal bins of confidence."""

    def __init__(self) -> None:
        self._gaps, self._count = np.zeros(_BINS), 0

    def add(self, probabilities: np.ndarray, labels: np.ndarray) -> "CalibrationError":
        confidence, correct = probabilities.max(axis=1), probabilities.argmax(axis=1) == labels
        bins = np.digitize(confidence, np.arange(1, _BINS) / _BINS, right=True)
        self._gaps += np.bincount(bins, confidence - correct, _BINS)
        self._count += len(labels)
        return self

    def value(self) -> float:
        return float(np.abs(self._gaps).sum() / self._count)
