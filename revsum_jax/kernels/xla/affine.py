"""A transformer's dense layer, with its gradients in the forms that XLA runs fastest."""

import functools

import jax
import jax.numpy as jnp
from jax.typing import DTypeLike

from revsum_jax.kernels.xla.products import affine_gradients, product

_CHUNK_TOKENS = 1024  # Few enough that a chunk's operands stay in a CPU's cache.


@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
def affine(dtype: DTypeLike, inputs: jax.Array, weights: jax.Array, bias: jax.Array) -> jax.Array:
    """`inputs @ weights + bias` over [time, batch], with operands of `dtype` both ways."""
    return _forward(dtype, inputs, weights, bias)[0]


def _forward(
    dtype: DTypeLike, inputs: jax.Array, weights: jax.Array, bias: jax.Array
) -> tuple[jax.Array, tuple[jax.Array, jax.Array]]:
    operands = inputs.astype(dtype), weights.astype(dtype)
    return product(*operands) + bias, operands


def _backward(
    dtype: DTypeLike, operands: tuple[jax.Array, jax.Array], d_outputs: jax.Array
) -> tuple[jax.Array, ...]:
    (inputs, weights), d_outputs = operands, d_outputs.astype(dtype)
    transposed = jax.lax.platform_dependent(weights, cpu=_transposed_copy, default=jnp.transpose)
    d_weights, d_bias = jax.lax.platform_dependent(
        inputs, d_outputs, cpu=_gradients_in_chunks, default=affine_gradients
    )
    return product(d_outputs, transposed), d_weights, d_bias


affine.defvjp(_forward, _backward)


def _transposed_copy(matrix: jax.Array) -> jax.Array:
    # XLA's CPU back end runs a product at half speed when it can fold a transpose into it.
    # A flat array behind a barrier has none to fold.
    flat = jax.lax.optimization_barrier(_to_bits(matrix).T.reshape(-1))
    return flat.reshape(matrix.shape[::-1]).view(matrix.dtype)


def _gradients_in_chunks(inputs: jax.Array, d_outputs: jax.Array) -> tuple[jax.Array, jax.Array]:
    time, batch, features = inputs.shape
    steps = max(n for n in range(1, max(1, _CHUNK_TOKENS // batch) + 1) if time % n == 0)
    # The bias is the weight of a constant input. The odd size also speeds the transpose up,
    # since rows a power of two apart compete for the same cache lines.
    ones = _to_bits(jnp.ones((steps * batch, 1), inputs.dtype))

    def add(total: jax.Array, chunks: list[jax.Array]) -> tuple[jax.Array, None]:
        left = jnp.concatenate([chunks[0], ones], axis=1).view(inputs.dtype)
        return total + product(_transposed_copy(left), chunks[1].view(inputs.dtype)), None

    chunks = [_to_bits(x).reshape(time // steps, steps * batch, -1) for x in (inputs, d_outputs)]
    total = jax.lax.scan(add, jnp.zeros((features + 1, d_outputs.shape[-1])), chunks)[0]
    return total[:-1], total[-1]


def _to_bits(array: jax.Array) -> jax.Array:
    """bfloat16 as integers, for storage: a CPU would widen the whole array to move a slice."""
    return array.view(jnp.uint16) if array.dtype == jnp.bfloat16 else array
