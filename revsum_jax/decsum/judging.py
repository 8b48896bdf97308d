"""What a model that the search never saw makes of the extracts."""

import numpy as np
from scipy import stats


def verdict(guesses: np.ndarray, stars: np.ndarray, futures: np.ndarray) -> dict[str, float | None]:
    """Each is float[groups]. `stars` is the mean of the reviews that the extract came from."""
    varies = np.ptp(guesses) and np.ptp(stars)
    return {
        "judge_correlation": float(np.corrcoef(guesses, stars)[0, 1]) if varies else None,
        "judge_pair_accuracy": pair_accuracy(guesses, futures),
    }


def pair_accuracy(guesses: np.ndarray, futures: np.ndarray) -> float | None:
    """Of all pairs whose futures differ, the share in the right order. A tied guess is half right.

    Kendall's tau gives it without listing the pairs.
    """

    def untied(values: np.ndarray) -> float:
        counts = np.unique(values, return_counts=True)[1].astype(float)
        return float(counts.sum() ** 2 - counts @ counts) / 2

    if not untied(futures):
        return None
    if not untied(guesses):
        return 0.5
    tau = float(stats.kendalltau(guesses, futures).statistic)
    return (1 + tau * float(np.sqrt(untied(guesses) / untied(futures)))) / 2
