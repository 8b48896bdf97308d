"""Divides one file's rows among dev, test and train."""

from collections.abc import Callable, Collection

import numpy as np

from revsum_jax.errors import UserError

SPLITS = ("train", "dev", "test")
# A source may also give a review one of these two in place of a split.
REPEAT = "repeat"  # It is counted, and not used.
AUGMENTED = "augmented"  # It is trained on, but is nobody's review and so has no fingerprint.
PAPER_HOLDOUT = 1000
_MAX_RANDOM_HOLDOUT = 5000
_MIN_GROUPS = 16  # Gives three to dev, where a line is fitted.


def paper_split(index: int) -> str:
    """The first 1,000 rows are dev and the next 1,000 test, counted before any is skipped."""
    if index < PAPER_HOLDOUT:
        return "dev"
    return "test" if index < 2 * PAPER_HOLDOUT else "train"


def held_out_size(row_count: int) -> int:
    """Of dev, and of test: a tenth of the rows, and at most 5,000."""
    size = min(row_count // 10, _MAX_RANDOM_HOLDOUT)
    if not size:
        raise UserError(
            f"Training needs at least 10 rows besides repeats, and the file has {row_count}. "
            "Add reviews, or name ready-made splits with data.dev_path and data.test_path."
        )
    return size


def random_split(row_count: int, seed: int) -> Callable[[int], str]:
    size = held_out_size(row_count)
    # Unlike Generator's, RandomState's stream is fixed across NumPy versions.
    order = np.random.RandomState(seed).permutation(row_count)
    held_out = dict.fromkeys(order[:size].tolist(), "dev")
    held_out |= dict.fromkeys(order[size : 2 * size].tolist(), "test")
    return lambda index: held_out.get(index, "train")


def group_split(ids: Collection[str], seed: int, reviews_each: int) -> dict[str, str]:
    """64% to train, 16% to dev and 20% to test, as Hsu and Tan 2021, whatever the ids' order."""
    if len(ids) < _MIN_GROUPS:
        raise UserError(
            f"Only {len(ids)} businesses or products have {reviews_each} rated reviews, and a "
            f"split needs {_MIN_GROUPS}. `revsum decsum select hub:stars FILE` needs no training, "
            "and works on any number. If more products have fewer reviews, lower both "
            "--config.data.future_reviews and --config.data.first_reviews."
        )
    test, dev = round(0.2 * len(ids)), round(0.16 * len(ids))
    places = np.random.RandomState(seed).permutation(len(ids))
    return {
        name: "test" if place < test else "dev" if place < test + dev else "train"
        for name, place in zip(sorted(ids), places, strict=True)
    }
