"""Which rows make up which batch. A training batch is a pure function of (corpus, seed, step)."""

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import jax
import numpy as np

from revsum_jax.batch import FILLER_ROW, AnyArray, Batch
from revsum_jax.corpus.arrays import Split, gather_batch
from revsum_jax.tokens.vocabulary import Vocabulary


class Shapes(NamedTuple):
    """The batch shapes that can occur, which bound the number of compilations."""

    batch_size: int
    review_widths: tuple[int, ...]  # Ascending.
    summary_width: int
    batch_tokens: int | None = None  # In inference, wide batches get fewer rows to stay within it.
    # For a model to which padding is free. Buckets still decide which rows share a batch.
    one_width: bool = False
    by_pair: bool = False  # Whether a width holds the review and its summary together.

    @classmethod
    def of(cls, batch_size: int, buckets: Sequence[int], vocabulary: Vocabulary) -> "Shapes":
        limit = vocabulary.review_limit
        widths = sorted({min(width, limit) for width in (*buckets, limit)})
        return cls(batch_size, tuple(widths), vocabulary.summary_limit)

    @classmethod
    def by_tokens(
        cls, buckets: Sequence[int], vocabulary: Vocabulary, on_cpu: int = 4096
    ) -> "Shapes":
        """For texts of very different lengths. An accelerator needs more at once to be busy."""
        tokens = on_cpu if jax.default_backend() == "cpu" else 16 * on_cpu
        return cls.of(tokens, buckets, vocabulary)._replace(batch_tokens=tokens)

    def for_pairs(self) -> "Shapes":
        *buckets, limit = self.review_widths
        return self._replace(review_widths=(*buckets, limit + self.summary_width), by_pair=True)

    def buckets_of(self, split: Split) -> np.ndarray:
        """Each row's width."""
        return self.width_for(split.review.lengths + split.summary.lengths * self.by_pair)

    def width_for(self, lengths: AnyArray) -> np.ndarray:
        """The narrowest bucket that holds each length."""
        return np.take(self.review_widths, np.searchsorted(self.review_widths, lengths))

    def inference_rows(self, width: int) -> int:
        return max(1, self.batch_tokens // width) if self.batch_tokens else self.batch_size

    def padded(self, bucket_width: int) -> int:
        """The width that a bucket's batches are padded to."""
        return self.review_widths[-1] if self.one_width else bucket_width


class PlannedBatch(NamedTuple):
    rows: np.ndarray  # int32[batch_size]
    width: int


class Dispatch(NamedTuple):
    """Consecutive steps of one bucket, which the device takes in a single call."""

    steps: range
    rows: np.ndarray  # int32[steps_per_dispatch, batch_size], all filler after `len(steps)`
    width: int
    summary_width: int


def steps_per_epoch(split: Split, batch_size: int) -> int:
    return math.ceil(len(split.labels) / batch_size)


def steps_per_dispatch(bucket_run: int) -> int:
    return min(bucket_run, 16)  # Ctrl-C has to wait for the dispatches in flight.


class TrainingPlan:
    """Each epoch visits every review once, in batches of similar length and in random order."""

    def __init__(self, split: Split, shapes: Shapes, seed: int, bucket_run: int) -> None:
        self.split, self.shapes = split, shapes
        self.steps_per_epoch = steps_per_epoch(split, shapes.batch_size)
        self._seed, self._bucket_run = seed, bucket_run
        self._widths = shapes.buckets_of(split)
        self.epoch = functools.lru_cache(maxsize=2)(self._plan_epoch)

    def __getitem__(self, step: int) -> PlannedBatch:
        """The batch of a step, counted from 0."""
        epoch, position = divmod(step, self.steps_per_epoch)
        return self.epoch(epoch)[position]

    def dispatches(self, steps: range, periods: Sequence[int] = ()) -> Iterator[Dispatch]:
        """Covers `steps`. A dispatch ends wherever the steps done are a multiple of a period."""
        depth = steps_per_dispatch(self._bucket_run)
        start = steps.start
        while start < steps.stop:
            latest = min(steps.stop, start + depth, *(start + p - start % p for p in periods))
            width = self[start].width
            stop = next((s for s in range(start, latest) if self[s].width != width), latest)
            rows = np.full((depth, self.shapes.batch_size), FILLER_ROW, np.int32)
            rows[: stop - start] = [self[step].rows for step in range(start, stop)]
            padded = self.shapes.padded(width)
            yield Dispatch(range(start, stop), rows, padded, self.shapes.summary_width)
            start = stop

    def _plan_epoch(self, epoch: int) -> list[PlannedBatch]:
        # Unlike Generator's, RandomState's stream is fixed across NumPy versions.
        rng = np.random.RandomState([self._seed, epoch])
        rows = rng.permutation(len(self._widths))
        rows = rows[np.argsort(self._widths[rows], kind="stable")]
        # A bucket's leftover rows join the next one up, so only the last batch needs filler.
        runs: list[list[PlannedBatch]] = []
        for batch_rows in _cut(rows, self.shapes.batch_size):
            width = int(self._widths[batch_rows[batch_rows != FILLER_ROW]].max())
            if not runs or len(runs[-1]) == self._bucket_run or runs[-1][0].width != width:
                runs.append([])
            runs[-1].append(PlannedBatch(batch_rows, width))
        return [batch for index in rng.permutation(len(runs)) for batch in runs[index]]


def predict_split(
    forward: Callable[[Batch], AnyArray],
    split: Split,
    shapes: Shapes,
    own_rows: Callable[[np.ndarray], np.ndarray] = np.asarray,
) -> np.ndarray:
    """`forward`'s outputs for a whole split of one row or more, in its own order.

    `forward` is given this host's `own_rows` of each batch, and answers for the whole batch.
    """
    # All are dispatched before any is read, which keeps the device busy.
    dispatched = [
        (rows, forward(gather_batch(split, own_rows(rows), width, shapes.summary_width)))
        for rows, width in _inference_plan(split, shapes)
    ]
    _, first = dispatched[0]
    results = np.empty((len(split.labels), *first.shape[1:]), first.dtype)
    for rows, outputs in dispatched:
        real = rows != FILLER_ROW
        results[rows[real]] = np.asarray(outputs)[real]
    return results


def empty_batches(split: Split, shapes: Shapes) -> Iterator[Batch]:
    """One of each shape that `predict_split` can make, with nothing but filler."""
    for width in sorted(set(map(shapes.padded, shapes.review_widths))):
        rows = np.full(shapes.inference_rows(width), FILLER_ROW, np.int32)
        yield gather_batch(split, rows, width, shapes.summary_width)


def _inference_plan(split: Split, shapes: Shapes) -> Iterator[PlannedBatch]:
    # No row leaves its own bucket, so even its rounding is the same among any batch mates.
    widths = shapes.buckets_of(split)
    for width in shapes.review_widths:
        for rows in _cut(np.flatnonzero(widths == width), shapes.inference_rows(width)):
            yield PlannedBatch(rows, shapes.padded(width))


def _cut(rows: np.ndarray, batch_size: int) -> np.ndarray:
    filled = np.pad(rows, (0, -len(rows) % batch_size), constant_values=FILLER_ROW)
    return filled.astype(np.int32).reshape(-1, batch_size)
