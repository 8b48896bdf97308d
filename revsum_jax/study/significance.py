"""Intervals and paired tests that treat the reviews of one product as one draw."""

from collections.abc import Sequence

import numpy as np

_DRAWS = 4000


class Resampler:
    """The same seeded draws serve every model, so a report is repeatable."""

    def __init__(self, products: Sequence[str]) -> None:
        self.products = len(set(products) - {""})
        # A review without an id is a group of its own, as all are where there is one product.
        keys = [
            product if product and self.products > 1 else index
            for index, product in enumerate(products)
        ]
        numbers = {key: number for number, key in enumerate(dict.fromkeys(keys))}
        self._groups = np.array([numbers[key] for key in keys])

    def interval(self, values: np.ndarray) -> tuple[float, float]:
        """A 95% bootstrap interval for the mean of one value per review. NaNs are left out."""
        known = ~np.isnan(values)
        _, groups = np.unique(self._groups[known], return_inverse=True)
        sums, sizes = np.bincount(groups, values[known]), np.bincount(groups)
        rng = np.random.RandomState(0)
        draws = (rng.randint(len(sums), size=len(sums)) for _ in range(_DRAWS))
        low, high = np.percentile([sums[d].sum() / sizes[d].sum() for d in draws], [2.5, 97.5])
        return float(low), float(high)

    def p_value(self, differences: np.ndarray) -> float:
        """How often swapping two models' answers on random products gives so large a gap."""
        sums = np.bincount(self._groups, differences)
        sums, rng = sums[sums != 0], np.random.RandomState(0)
        gaps = np.array([abs(sums @ rng.choice([-1, 1], len(sums))) for _ in range(_DRAWS)])
        return float((1 + np.sum(gaps >= abs(sums.sum()) - 1e-9)) / (1 + _DRAWS))
