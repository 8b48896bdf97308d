"""Divides one file's rows among dev, test and train."""

from collections.abc import Callable

import numpy as np

from revsum_jax.errors import UserError

SPLITS = ("train", "dev", "test")
PAPER_HOLDOUT = 1000
_MAX_RANDOM_HOLDOUT = 5000


def paper_split(index: int) -> str:
    """The first 1,000 rows are dev and the next 1,000 test, counted before any is skipped."""
    if index < PAPER_HOLDOUT:
        return "dev"
    return "test" if index < 2 * PAPER_HOLDOUT else "train"


def random_split(row_count: int, seed: int) -> Callable[[int], str]:
    """Holds out a tenth of the rows for dev and a tenth for test, at most 5,000 each."""
    size = min(row_count // 10, _MAX_RANDOM_HOLDOUT)
    if not size:
        raise UserError(f"A random split needs at least 10 rows, and the file has {row_count}.")
    # Unlike Generator's, RandomState's stream is fixed across NumPy versions.
    order = np.random.RandomState(seed).permutation(row_count)
    held_out = dict.fromkeys(order[:size].tolist(), "dev")
    held_out |= dict.fromkeys(order[size : 2 * size].tolist(), "test")
    return lambda index: held_out.get(index, "train")
