"""Changes a training batch at random. As in dropout, a row's draws follow from its own index."""

import jax
import jax.numpy as jnp

from revsum_jax.batch import PADDING_ID, Array, Batch, Tokens
from revsum_jax.config import ModelConfig


def with_noise(config: ModelConfig, halves: Array | None, key: jax.Array, batch: Batch) -> Batch:
    """`halves` is the tokenizer's, and is needed only for `config.subword_sampling`."""
    blanking_key, *cutting_keys = jax.random.split(key, 3)

    def chosen(key: jax.Array, rate: float, *shape: int) -> jax.Array:
        keys = jax.vmap(jax.random.fold_in, (None, 0))(key, batch.rows)
        return jax.vmap(lambda key: jax.random.bernoulli(key, rate, shape))(keys)

    review, summary = batch.review, batch.summary
    if config.subword_sampling:
        assert halves is not None
        review, summary = (
            cut_in_two(text, chosen(key, config.subword_sampling, text.ids.shape[1]), halves)
            for text, key in zip((review, summary), cutting_keys, strict=True)
        )
    if config.summary_dropout:
        blank = chosen(blanking_key, config.summary_dropout)
        summary = summary._replace(lengths=jnp.where(blank, 0, summary.lengths))
    return batch._replace(review=review, summary=summary)


def cut_in_two(text: Tokens, chosen: jax.Array, halves: Array) -> Tokens:
    """Replaces the bool[batch, width] chosen tokens by their halves, while the row has room.

    This is one level of BPE-dropout (Provilkov et al. 2020), without tokenising again.
    """
    count, width = text.ids.shape
    rows, places, lengths = jnp.arange(count)[:, None], jnp.arange(width), text.lengths[:, None]
    left, right = jnp.unstack(jnp.asarray(halves)[text.ids], axis=-1)
    cut = chosen & (left != PADDING_ID) & (places < lengths)
    cut &= cut.cumsum(axis=1) <= width - lengths
    ends = places + cut.cumsum(axis=1)  # Only padding is pushed past the width.
    ids = jnp.zeros_like(text.ids).at[rows, ends].set(jnp.where(cut, right, text.ids), mode="drop")
    ids = ids.at[rows, jnp.where(cut, ends - 1, width)].set(left, mode="drop")
    return Tokens(ids, text.lengths + cut.sum(axis=1))
