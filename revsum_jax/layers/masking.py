"""Reductions over time that padding takes no part in."""

import chex
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from revsum_jax.kernels import Lengths, Packed, States

# Stands for log 0. With -inf, a row of nothing but padding would give NaN.
IMPOSSIBLE = -1e30


def real_positions(
    states: Float[Array, "time batch features"], lengths: Lengths
) -> Bool[Array, "time batch 1"]:
    """False on padding."""
    return (jnp.arange(states.shape[0])[:, None] < lengths)[..., None]


def first_states(states: States) -> Float[Array, "batch features"]:
    return states.first() if isinstance(states, Packed) else states[0]


def sum_pool(states: States, lengths: Lengths) -> Float[Array, "batch features"]:
    if isinstance(states, Packed):
        return states.sum_over_time()
    real_states = jnp.where(real_positions(states, lengths), states, 0).reshape(states.shape[0], -1)
    # As a product, since a CPU sums over a leading axis many times slower.
    total = jnp.dot(jnp.ones((1, states.shape[0])), real_states, precision="highest")
    return total.reshape(states.shape[1:])


def average_pool(states: States, lengths: Lengths) -> Float[Array, "batch features"]:
    """An empty text gives zeros."""
    return average_pool_together((states, lengths))


def average_pool_together(*sequences: tuple[States, Lengths]) -> Float[Array, "batch features"]:
    """The average of several (states, lengths), as if they were joined along time."""
    total = sum(sum_pool(states, lengths) for states, lengths in sequences)
    return total / jnp.maximum(sum(lengths for _, lengths in sequences), 1)[:, None]


def max_pool(
    states: Float[Array, "time batch features"], lengths: Lengths
) -> Float[Array, "batch features"]:
    """Of states from -1 to 1. An empty text gives -1."""
    return jnp.where(real_positions(states, lengths), states, -1).max(axis=0)


def masked_softmax(scores: jax.Array, real: jax.Array, axis: int = -1) -> jax.Array:
    """Zero wherever `real` is false, so all zeros for an empty text."""
    return jnp.where(real, jax.nn.softmax(jnp.where(real, scores, IMPOSSIBLE), axis), 0)


def softmax_over_time(
    scores: Float[Array, "time batch heads"], lengths: Lengths
) -> Float[Array, "time batch heads"]:
    chex.assert_rank(scores, 3, custom_message="Scores have the axes: time batch heads.")
    return masked_softmax(scores, real_positions(scores, lengths), axis=0)
