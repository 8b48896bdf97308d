"""The losses, each for many candidate sets of one size at once."""

import numpy as np

EPSILON = 1e-6  # Inside both logarithms, so that an exact match is finite.


def faithfulness(predictions: np.ndarray, full_text: float, slack: np.ndarray) -> np.ndarray:
    """Gaps well under a set's `slack` count as alike. The paper's loss has none."""
    return np.log(np.abs(predictions - full_text) + slack + EPSILON)


def excess_gap(predictions: np.ndarray, full_text: float, error: float) -> np.ndarray:
    """Faithfulness that gives nothing for a match closer than the model's own `error`."""
    return np.maximum(np.abs(predictions - full_text) - error, 0)


def representativeness(samples: np.ndarray, population: np.ndarray) -> np.ndarray:
    return np.log(wasserstein(samples, population) + EPSILON)


def redundancy(similarities: np.ndarray) -> np.ndarray:
    """From [sets, size, size]: each sentence's similarity to its nearest other, summed."""
    size = similarities.shape[-1]
    if size == 1:
        return np.zeros(len(similarities))
    return np.where(np.eye(size, dtype=bool), -np.inf, similarities).max(axis=2).sum(axis=1)


def wasserstein(samples: np.ndarray, population: np.ndarray) -> np.ndarray:
    """The distance of each row of [sets, size] from the population.

    It is the area between two quantile functions. A sample's is flat on each of `size` intervals,
    and the population's crosses it there at most once, so running sums give the area without
    merging the two.
    """
    samples, population = np.sort(samples, axis=1), np.sort(population)
    count, size = len(population), samples.shape[1]
    knots, sums = np.linspace(0, 1, count + 1), np.append(0, population.cumsum()) / count

    def area_up_to(share: np.ndarray) -> np.ndarray:
        return np.interp(share, knots, sums)

    low, high = np.arange(size) / size, np.arange(1, size + 1) / size
    crossing = np.clip(np.searchsorted(population, samples) / count, low, high)
    below = samples * (crossing - low) - (area_up_to(crossing) - area_up_to(low))
    above = area_up_to(high) - area_up_to(crossing) - samples * (high - crossing)
    return np.maximum((below + above).sum(axis=1), 0)
