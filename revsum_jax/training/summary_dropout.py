"""Blanks summaries at random. As in dropout, a row's draw follows from its own index."""

import jax
import jax.numpy as jnp

from revsum_jax.batch import Batch


def drop_summaries(rate: float, key: jax.Array, batch: Batch) -> Batch:
    if not rate:
        return batch
    key = jax.random.fold_in(key, 0)  # Apart from the draws of the model's dropout.
    blank = jax.vmap(lambda row: jax.random.bernoulli(jax.random.fold_in(key, row), rate))
    lengths = jnp.where(blank(jnp.asarray(batch.rows)), 0, batch.summary.lengths)
    return batch._replace(summary=batch.summary._replace(lengths=lengths))
