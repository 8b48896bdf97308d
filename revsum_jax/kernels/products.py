"""Matrix products in the forms that XLA runs fastest. All are summed in float32."""

import jax
import jax.numpy as jnp
from jax.typing import DTypeLike

_CHUNK_TOKENS = 1024  # Few enough that a chunk's operands stay in a CPU's cache.


def as_matrix(array: jax.Array) -> jax.Array:
    return array.reshape(-1, array.shape[-1])


def product(left: jax.Array, right: jax.Array) -> jax.Array:
    """`left @ right` as one two-dimensional product."""
    result = jnp.dot(as_matrix(left), right, preferred_element_type=jnp.float32)
    return result.reshape(*left.shape[:-1], -1)


def transpose(matrix: jax.Array) -> jax.Array:
    def copy(matrix: jax.Array) -> jax.Array:
        # XLA's CPU back end runs a product at half speed when it can fold a transpose into it.
        # A flat array behind a barrier has none to fold.
        flat = jax.lax.optimization_barrier(to_bits(matrix).T.reshape(-1))
        return from_bits(flat.reshape(matrix.shape[::-1]), matrix.dtype)

    return jax.lax.platform_dependent(matrix, cpu=copy, default=jnp.transpose)


def summed_outer_product(left: jax.Array, right: jax.Array) -> jax.Array:
    """`left.T @ right` over all tokens, given [time, batch, features] operands."""
    time, batch, _ = left.shape
    steps = max(n for n in range(1, max(1, _CHUNK_TOKENS // batch) + 1) if time % n == 0)

    def whole(left: jax.Array, right: jax.Array) -> jax.Array:
        return product(transpose(as_matrix(left)), as_matrix(right))

    def in_chunks(*operands: jax.Array) -> jax.Array:
        def add(total: jax.Array, chunks: list[jax.Array]) -> tuple[jax.Array, None]:
            return total + whole(*(from_bits(chunk, left.dtype) for chunk in chunks)), None

        chunks = [to_bits(each).reshape(time // steps, steps * batch, -1) for each in operands]
        return jax.lax.scan(add, jnp.zeros((left.shape[-1], right.shape[-1])), chunks)[0]

    return jax.lax.platform_dependent(left, right, cpu=in_chunks, default=whole)


def to_bits(array: jax.Array) -> jax.Array:
    """bfloat16 as integers, for storage: a CPU would widen the whole array to move a slice."""
    return array.view(jnp.uint16) if array.dtype == jnp.bfloat16 else array


def from_bits(bits: jax.Array, dtype: DTypeLike) -> jax.Array:
    return bits.view(dtype)
