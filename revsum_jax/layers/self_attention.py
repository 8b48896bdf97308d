"""Structured self-attention (Lin et al. 2017)."""

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from revsum_jax.kernels import Lengths
from revsum_jax.layers.masking import softmax_over_time


class TokenScores(nn.Module):
    """W2 tanh(W1 H')."""

    features: int
    rows: int

    @nn.compact
    def __call__(
        self, states: Float[Array, "time batch features"]
    ) -> Float[Array, "time batch heads"]:
        hidden = jnp.tanh(nn.Dense(self.features, use_bias=False, name="hidden")(states))
        return nn.Dense(self.rows, use_bias=False, name="rows")(hidden)


def attention_pool(
    states: Float[Array, "time batch features"],
    lengths: Lengths,
    scores: Float[Array, "time batch heads"],
) -> tuple[Float[Array, "batch features"], Float[Array, "time batch heads"]]:
    """The average of the rows of A H, and A."""
    attention = softmax_over_time(scores, lengths)
    return jnp.einsum("tb,tbf->bf", attention.mean(axis=-1), states), attention


def redundancy(attention: Float[Array, "time batch heads"]) -> Float[Array, " batch"]:
    """||A A' - I||^2, which is low when each row picks a token of its own."""
    overlap = jnp.einsum("tbr,tbs->brs", attention, attention)
    return jnp.square(overlap - jnp.eye(attention.shape[-1])).sum(axis=(1, 2))
