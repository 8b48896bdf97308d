"""The LSTM as an XLA scan, for every platform.

An accelerator pays for every launch, so one loop advances both directions, the second over the
reversed tokens, and only the recurrent product is inside it. The input projection and the weights'
gradients are products over many tokens at once, which is why the backward pass is written out:
autodiff would accumulate those gradients step by step, and would do so in float32 products.
"""

import functools
from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
from jax.typing import DTypeLike

from revsum_jax.kernels.cell import Gates, activate_each, cell_gradients, next_state
from revsum_jax.kernels.interface import Inputs, Lengths, LSTMWeights, States, as_array
from revsum_jax.kernels.xla.products import affine_gradients, product, product_of_each

Arrays = tuple[jax.Array, ...]


class _Saved(NamedTuple):
    """What the forward pass keeps for the backward pass, in the order that the loop took it."""

    inputs: Arrays  # Two of dtype[time, batch, features]
    real: jax.Array  # bool[time, 2, batch, 1]
    input_weights: jax.Array  # dtype[2, features, 4 * hidden]
    recurrent_weights: jax.Array  # dtype[2, hidden, 4 * hidden]
    hidden: jax.Array  # float32[time, 2, batch, hidden]
    gates: jax.Array  # dtype[time, 2, batch, 4 * hidden]
    previous_cell: jax.Array  # float32[time, 2, batch, hidden]


def bilstm(
    inputs: Inputs, lengths: Lengths, weights: LSTMWeights, dtype: DTypeLike, unroll: int = 1
) -> States:
    """See `BiLSTMFunction`. An iteration of the loop takes `unroll` tokens."""
    time, batch, features = inputs.shape
    chex.assert_shape(lengths, (batch,))
    chex.assert_shape(weights.input, (2, features, None))
    # Leftover tokens would be compiled apart, and joined on by copying all the others.
    tokens = jnp.pad(as_array(inputs), ((0, -time % unroll), (0, 0), (0, 0)))
    real = (jnp.arange(tokens.shape[0])[:, None] < lengths)[..., None]
    return _bilstm(dtype, unroll, jnp.where(real, tokens, 0), real, weights)[:time]


@functools.partial(jax.custom_vjp, nondiff_argnums=(0, 1))
def _bilstm(
    dtype: DTypeLike, unroll: int, tokens: jax.Array, real: jax.Array, weights: LSTMWeights
) -> jax.Array:
    return _forward(dtype, unroll, tokens, real, weights)[0]


def _forward(
    dtype: DTypeLike, unroll: int, tokens: jax.Array, real: jax.Array, weights: LSTMWeights
) -> tuple[jax.Array, _Saved]:
    tokens, input_weights, recurrent_weights = (x.astype(dtype) for x in (tokens, *weights[:2]))
    inputs, real = (tokens, tokens[::-1]), _stacked(real, real)

    def step(state: Arrays, token: Arrays) -> tuple[Arrays, Arrays]:
        previous_hidden, previous_cell = state
        onward, backward, is_real = token
        # Unlike a stack, a choice fuses with the cell into one GPU kernel.
        sums = jnp.where(jnp.arange(2)[:, None, None] == 0, onward, backward)
        sums += weights.bias[:, None] + product_of_each(previous_hidden, recurrent_weights)
        gates = activate_each(Gates(*jnp.split(sums, 4, axis=-1)))
        hidden, cell = next_state(gates, previous_cell, is_real)
        stored_gates = jnp.concatenate(gates, axis=-1).astype(dtype)
        return (hidden.astype(dtype), cell), (hidden, stored_gates, previous_cell)

    zeros = jnp.zeros((2, tokens.shape[1], recurrent_weights.shape[1]))
    start: Arrays = (zeros.astype(dtype), zeros)
    by_token: Arrays = (*map(product, inputs, input_weights), real)
    hidden, *kept = jax.lax.scan(step, start, by_token, unroll=unroll)[1]
    outputs = jnp.concatenate([hidden[:, 0], hidden[::-1, 1]], axis=-1)
    return outputs, _Saved(inputs, real, input_weights, recurrent_weights, hidden, *kept)


def _backward(
    dtype: DTypeLike, unroll: int, saved: _Saved, d_outputs: jax.Array
) -> tuple[jax.Array, None, LSTMWeights]:
    transposed = saved.recurrent_weights.mT

    def step(carry: Arrays, token: Arrays) -> tuple[Arrays, Arrays]:
        d_hidden, d_cell = carry
        stored_gates, d_output, previous_cell, is_real = token
        gates = Gates(*jnp.split(stored_gates.astype(jnp.float32), 4, axis=-1))
        parts, d_cell = cell_gradients(gates, previous_cell, is_real, d_hidden + d_output, d_cell)
        d_gates = jnp.concatenate(parts, axis=-1).astype(dtype)
        return (product_of_each(d_gates, transposed), d_cell), tuple(d_gates)

    d_outputs = _stacked(*jnp.split(d_outputs, 2, axis=-1))
    start: Arrays = (jnp.zeros_like(d_outputs[0]),) * 2
    by_token: Arrays = (saved.gates, d_outputs, saved.previous_cell, saved.real)
    d_gates = jax.lax.scan(step, start, by_token, reverse=True, unroll=unroll)[1]

    def d_weights(direction: int) -> LSTMWeights:
        previous = jnp.pad(saved.hidden[:-1, direction].astype(dtype), ((1, 0), (0, 0), (0, 0)))
        d_input, _ = affine_gradients(saved.inputs[direction], d_gates[direction])
        return LSTMWeights(d_input, *affine_gradients(previous, d_gates[direction]))

    d_onward, d_reversed = map(product, d_gates, saved.input_weights.mT)
    both = jax.tree.map(lambda *each: jnp.stack(each), d_weights(0), d_weights(1))
    return d_onward + d_reversed[::-1], None, both


_bilstm.defvjp(_forward, _backward)


def _stacked(onward: jax.Array, backward: jax.Array) -> jax.Array:
    """Two of [time, ...] as [time, 2, ...], in the order that the loop takes them."""
    return jnp.stack([onward, backward[::-1]], axis=1)
