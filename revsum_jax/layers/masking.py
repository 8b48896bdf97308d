"""Reductions over time that padding takes no part in."""

import jax
import jax.numpy as jnp


def real_positions(states: jax.Array, lengths: jax.Array) -> jax.Array:
    """bool[time, batch, 1], false on padding."""
    return (jnp.arange(len(states))[:, None] < lengths)[..., None]


def average_pool(states: jax.Array, lengths: jax.Array) -> jax.Array:
    """[time, batch, features] to [batch, features]. An empty text gives zeros."""
    real_states = jnp.where(real_positions(states, lengths), states, 0).reshape(len(states), -1)
    # As a product, since a CPU sums over a leading axis many times slower.
    total = jnp.dot(jnp.ones((1, len(states))), real_states, precision="highest")
    return total.reshape(states.shape[1:]) / jnp.maximum(lengths, 1)[:, None]


def softmax_over_time(scores: jax.Array, lengths: jax.Array) -> jax.Array:
    """Normalises [time, batch, heads] over each text's tokens. An empty text gives zeros."""
    real = real_positions(scores, lengths)
    # A finite floor, since a row of -inf would give NaN.
    floor = jnp.finfo(scores.dtype).min
    return jnp.where(real, jax.nn.softmax(jnp.where(real, scores, floor), axis=0), 0)
