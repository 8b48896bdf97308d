"""Matrix products, summed in float32 and as exact as their operands' type."""

import jax
import jax.numpy as jnp


def as_matrix(array: jax.Array) -> jax.Array:
    return array.reshape(-1, array.shape[-1])


def product_of_each(left: jax.Array, right: jax.Array) -> jax.Array:
    """`left @ right`, for two matrices or two stacks of them."""
    # Left to themselves, a TPU rounds float32 to bfloat16 and a GPU to TF32. Mosaic, for its part,
    # refuses bfloat16 at the highest precision, which a user may have made JAX's default.
    precision = "highest" if left.dtype == jnp.float32 else "default"
    return jnp.matmul(left, right, precision=precision, preferred_element_type=jnp.float32)


def product(left: jax.Array, right: jax.Array) -> jax.Array:
    """`left @ right` as one two-dimensional product over all of a batch's tokens."""
    return product_of_each(as_matrix(left), right).reshape(*left.shape[:-1], -1)


def affine_gradients(inputs: jax.Array, d_outputs: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The gradients of `weights` and `bias` in `inputs @ weights + bias`, over [time, batch]."""
    d_outputs = as_matrix(d_outputs)
    return product(as_matrix(inputs).T, d_outputs), d_outputs.sum(axis=0, dtype=jnp.float32)
