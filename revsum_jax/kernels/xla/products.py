"""Matrix products over all of a batch's tokens, summed in float32."""

import jax
import jax.numpy as jnp


def as_matrix(array: jax.Array) -> jax.Array:
    return array.reshape(-1, array.shape[-1])


def product(left: jax.Array, right: jax.Array) -> jax.Array:
    """`left @ right` as one two-dimensional product."""
    result = jnp.dot(as_matrix(left), right, preferred_element_type=jnp.float32)
    return result.reshape(*left.shape[:-1], -1)


def affine_gradients(inputs: jax.Array, d_outputs: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The gradients of `weights` and `bias` in `inputs @ weights + bias`, over [time, batch]."""
    d_outputs = as_matrix(d_outputs)
    return product(as_matrix(inputs).T, d_outputs), d_outputs.sum(axis=0, dtype=jnp.float32)
