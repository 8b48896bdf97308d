"""The arithmetic that any implementation is credited with, whatever it pads or saves."""

import jax.numpy as jnp

from revsum_jax.bench.job import Job
from revsum_jax.kernels.compute import Compute
from revsum_jax.kernels.xla import scan
from revsum_jax.models.base import param_shapes
from revsum_jax.tasks.registry import build_model


def lstm_flops_per_review(job: Job) -> float:
    """The BiLSTMs' textbook matrix products over an average review's real tokens."""
    _, vocabulary, split = job.workload
    model, frozen = build_model(job.config.model, vocabulary, Compute(scan.bilstm, jnp.float32))
    tokens = {"review": split.review.lengths.mean(), "summary": split.summary.lengths.mean()}
    tokens["joint"] = sum(tokens.values())

    total = 0.0
    for name, weights in param_shapes(model).items():
        text, is_lstm, layer = name.partition("_lstm")
        if is_lstm:
            inputs, recurrent = weights["input"].size, weights["recurrent"].size
            reads_frozen_table = frozen and layer in ("", "_0")
            backward = 2 * recurrent + inputs * (1 if reads_frozen_table else 2)
            total += 2 * tokens[text] * (inputs + recurrent + (0 if job.inference else backward))
    return float(total)
