"""Matrix products in the forms that XLA runs fastest. All are summed in float32."""

import functools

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


@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
def affine(dtype: DTypeLike, inputs: jax.Array, weights: jax.Array, bias: jax.Array) -> jax.Array:
    """`inputs @ weights + bias` over [time, batch], with operands of `dtype` both ways."""
    return _affine_forward(dtype, inputs, weights, bias)[0]


def _affine_forward(
    dtype: DTypeLike, inputs: jax.Array, weights: jax.Array, bias: jax.Array
) -> tuple[jax.Array, tuple[jax.Array, jax.Array]]:
    operands = inputs.astype(dtype), weights.astype(dtype)
    return product(*operands) + bias, operands


def _affine_backward(
    dtype: DTypeLike, operands: tuple[jax.Array, jax.Array], d_outputs: jax.Array
) -> tuple[jax.Array, ...]:
    (inputs, weights), d_outputs = operands, d_outputs.astype(dtype)
    return product(d_outputs, transpose(weights)), *affine_gradients(inputs, d_outputs)


affine.defvjp(_affine_forward, _affine_backward)


def affine_gradients(inputs: jax.Array, d_outputs: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The gradients of `weights` and `bias` in `inputs @ weights + bias`, over [time, batch]."""
    return jax.lax.platform_dependent(inputs, d_outputs, cpu=_in_chunks, default=_at_once)


def _at_once(inputs: jax.Array, d_outputs: jax.Array) -> tuple[jax.Array, jax.Array]:
    d_outputs = as_matrix(d_outputs)
    return product(as_matrix(inputs).T, d_outputs), d_outputs.sum(axis=0, dtype=jnp.float32)


def _in_chunks(inputs: jax.Array, d_outputs: jax.Array) -> tuple[jax.Array, jax.Array]:
    time, batch, features = inputs.shape
    steps = max(n for n in range(1, max(1, _CHUNK_TOKENS // batch) + 1) if time % n == 0)
    # The bias is the weight of a constant input. The odd width also speeds the transpose up,
    # since rows a power of two apart compete for the same cache lines.
    ones = to_bits(jnp.ones((steps * batch, 1), inputs.dtype))

    def add(total: jax.Array, chunks: list[jax.Array]) -> tuple[jax.Array, None]:
        left = from_bits(jnp.concatenate([chunks[0], ones], axis=1), inputs.dtype)
        return total + product(transpose(left), from_bits(chunks[1], inputs.dtype)), None

    chunks = [to_bits(x).reshape(time // steps, steps * batch, -1) for x in (inputs, d_outputs)]
    total = jax.lax.scan(add, jnp.zeros((features + 1, d_outputs.shape[-1])), chunks)[0]
    return total[:-1], total[-1]


def to_bits(array: jax.Array) -> jax.Array:
    """bfloat16 as integers, for storage: a CPU would widen the whole array to move a slice."""
    return array.view(jnp.uint16) if array.dtype == jnp.bfloat16 else array


def from_bits(bits: jax.Array, dtype: DTypeLike) -> jax.Array:
    return bits.view(dtype)
