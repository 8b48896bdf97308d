"""The few batches that stand for a whole epoch."""

import collections
from typing import Literal, NamedTuple

import numpy as np

from revsum_jax.batch import FILLER_ROW
from revsum_jax.bench.workload import Workload
from revsum_jax.config import Config
from revsum_jax.corpus.plan import Shapes, TrainingPlan

Padding = Literal["bucket", "longest", "limit"]


class Case(NamedTuple):
    rows: tuple[int, ...]
    width: int
    summary_width: int
    share: float  # Of an epoch's steps.


def cases_for(padding: Padding, config: Config, workload: Workload) -> list[Case]:
    """Narrowest first. Their shares add up to one."""
    buckets = config.data.buckets if padding == "bucket" else ()
    shapes = Shapes.of(config.train.batch_size, buckets, workload.vocabulary)
    epoch = TrainingPlan(workload.split, shapes, config.seed, config.train.bucket_run).epoch(0)
    summary_width = shapes.summary_width
    steps = [Case(tuple(rows.tolist()), width, summary_width, 1) for rows, width in epoch]
    if padding == "longest":
        # Nearly every batch has a width of its own, so take the middle of each third.
        steps = sorted((_trimmed(step, workload) for step in steps), key=lambda step: step.width)
        steps = [steps[len(steps) * sixth // 6] for sixth in (1, 3, 5)]

    by_width = collections.defaultdict(list)
    for step in sorted(steps, key=lambda step: (step.width, FILLER_ROW in step.rows)):
        by_width[step.width].append(step)
    return [alike[0]._replace(share=len(alike) / len(steps)) for alike in by_width.values()]


def typical_case(cases: list[Case]) -> Case:
    """The one that holds an epoch's median token."""
    tokens = np.cumsum([case.share * case.width for case in cases])
    return cases[np.searchsorted(tokens, tokens[-1] / 2)]


def _trimmed(case: Case, workload: Workload) -> Case:
    rows = [row for row in case.rows if row != FILLER_ROW]
    review, summary, *_ = workload.split
    width, summary_width = (int(texts.lengths[rows].max(initial=1)) for texts in (review, summary))
    return case._replace(width=width, summary_width=summary_width)
