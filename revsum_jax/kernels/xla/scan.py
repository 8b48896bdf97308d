"""The LSTM as an XLA scan, for every platform.

Only the recurrent product is inside the time loops. The input projection and the weights'
gradients are products over many tokens at once, which is why the backward pass is written out:
autodiff would accumulate those gradients step by step, and would do so in float32 products.
"""

import functools
from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
from jax.typing import DTypeLike

from revsum_jax.kernels.cell import Gates, activate, cell_gradients, next_state
from revsum_jax.kernels.interface import Inputs, Lengths, LSTMWeights, States, as_array
from revsum_jax.kernels.xla.products import affine_gradients, product

Arrays = tuple[jax.Array, ...]


class _Saved(NamedTuple):
    """What the forward pass of one direction keeps for the backward pass."""

    inputs: jax.Array  # dtype[time, batch, features]
    real: jax.Array  # bool[time, batch, 1]
    input_weights: jax.Array  # dtype[features, 4 * hidden]
    recurrent_weights: jax.Array  # dtype[hidden, 4 * hidden]
    gates: jax.Array  # dtype[time, batch, 4 * hidden]
    previous_hidden: jax.Array  # dtype[time, batch, hidden]
    previous_cell: jax.Array  # float32[time, batch, hidden]


def bilstm(inputs: Inputs, lengths: Lengths, weights: LSTMWeights, dtype: DTypeLike) -> States:
    """See `BiLSTMFunction`."""
    time, batch, features = inputs.shape
    chex.assert_shape(lengths, (batch,))
    chex.assert_shape(weights.input, (2, features, None))
    real = (jnp.arange(time)[:, None] < lengths)[..., None]
    tokens = jnp.where(real, as_array(inputs), 0)
    forward_weights, backward_weights = zip(*weights, strict=True)
    forward = _lstm(False, dtype, tokens, real, forward_weights)
    backward = _lstm(True, dtype, tokens, real, backward_weights)
    return jnp.concatenate([forward, backward], axis=-1)


@functools.partial(jax.custom_vjp, nondiff_argnums=(0, 1))
def _lstm(
    reverse: bool, dtype: DTypeLike, inputs: jax.Array, real: jax.Array, weights: Arrays
) -> jax.Array:
    return _lstm_forward(reverse, dtype, inputs, real, weights)[0]


def _lstm_forward(
    reverse: bool, dtype: DTypeLike, inputs: jax.Array, real: jax.Array, weights: Arrays
) -> tuple[jax.Array, _Saved]:
    inputs, input_weights, recurrent_weights = (x.astype(dtype) for x in (inputs, *weights[:2]))
    bias = weights[2]

    def step(state: Arrays, token: Arrays) -> tuple[Arrays, Arrays]:
        previous_hidden, previous_cell = state
        projected, is_real = token
        gates = activate(projected + bias + product(previous_hidden, recurrent_weights))
        hidden, cell = next_state(gates, previous_cell, is_real)
        stored_gates = jnp.concatenate(gates, axis=-1).astype(dtype)
        return (hidden.astype(dtype), cell), (hidden, stored_gates, *state)

    zeros = jnp.zeros((real.shape[1], len(recurrent_weights)))
    start: Arrays = (zeros.astype(dtype), zeros)
    tokens: Arrays = (product(inputs, input_weights), real)
    outputs, *by_token = jax.lax.scan(step, start, tokens, reverse=reverse)[1]
    return outputs, _Saved(inputs, real, input_weights, recurrent_weights, *by_token)


def _lstm_backward(
    reverse: bool, dtype: DTypeLike, saved: _Saved, d_outputs: jax.Array
) -> tuple[jax.Array, None, Arrays]:
    def step(carry: Arrays, token: Arrays) -> tuple[Arrays, jax.Array]:
        d_hidden, d_cell = carry
        stored_gates, d_output, previous_cell, is_real = token
        gates = Gates(*jnp.split(stored_gates.astype(jnp.float32), 4, axis=-1))
        parts, d_cell = cell_gradients(gates, previous_cell, is_real, d_hidden + d_output, d_cell)
        d_gates = jnp.concatenate(parts, axis=-1).astype(dtype)
        return (product(d_gates, saved.recurrent_weights.T), d_cell), d_gates

    start: Arrays = (jnp.zeros_like(d_outputs[0]),) * 2
    tokens: Arrays = (saved.gates, d_outputs, saved.previous_cell, saved.real)
    d_gates = jax.lax.scan(step, start, tokens, reverse=not reverse)[1]

    d_input_weights, _ = affine_gradients(saved.inputs, d_gates)
    d_weights = (d_input_weights, *affine_gradients(saved.previous_hidden, d_gates))
    return product(d_gates, saved.input_weights.T), None, d_weights


_lstm.defvjp(_lstm_forward, _lstm_backward)
