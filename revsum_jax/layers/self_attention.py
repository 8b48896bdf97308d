"""Structured self-attention (Lin et al. 2017)."""

import flax.linen as nn
import jax
import jax.numpy as jnp

from revsum_jax.layers.masking import softmax_over_time


class TokenScores(nn.Module):
    """W2 tanh(W1 H'): [time, batch, features] to [time, batch, rows]."""

    width: int
    rows: int

    @nn.compact
    def __call__(self, states: jax.Array) -> jax.Array:
        hidden = jnp.tanh(nn.Dense(self.width, use_bias=False, name="hidden")(states))
        return nn.Dense(self.rows, use_bias=False, name="rows")(hidden)


def attention_pool(
    states: jax.Array, lengths: jax.Array, scores: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """The [batch, features] average of the rows of A H, and A as [time, batch, rows]."""
    attention = softmax_over_time(scores, lengths)
    return jnp.einsum("tb,tbf->bf", attention.mean(axis=-1), states), attention


def redundancy(attention: jax.Array) -> jax.Array:
    """float32[batch]: ||A A' - I||^2, which is low when each row picks a token of its own."""
    overlap = jnp.einsum("tbr,tbs->brs", attention, attention)
    return jnp.square(overlap - jnp.eye(attention.shape[-1])).sum(axis=(1, 2))
