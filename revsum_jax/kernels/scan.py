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
from revsum_jax.kernels.interface import Inputs, Lookup, LSTMWeights
from revsum_jax.kernels.products import affine_gradients, from_bits, product, to_bits, transpose
from revsum_jax.kernels.projection import project, projection_gradients

Arrays = tuple[jax.Array, ...]


class _Saved(NamedTuple):
    """What the forward pass of one direction keeps for the backward pass."""

    inputs: Inputs
    real: jax.Array  # bool[time, batch, 1]
    input_weights: jax.Array  # dtype[features, 4 * hidden]
    recurrent_weights: jax.Array  # dtype[hidden, 4 * hidden]
    # Four arrays, since a CPU doesn't vectorise a loop over slices of one.
    gates: Gates  # The bits of dtype[time, batch, hidden].
    previous_hidden: jax.Array  # Likewise.
    previous_cell: jax.Array  # float32[time, batch, hidden]


def bilstm(inputs: Inputs, lengths: jax.Array, weights: LSTMWeights, dtype: DTypeLike) -> jax.Array:
    """See `BiLSTMFunction`."""
    time, batch, features = inputs.shape
    chex.assert_shape(lengths, (batch,))
    chex.assert_shape(weights.input, (2, features, None))
    real = (jnp.arange(time)[:, None] < lengths)[..., None]
    if isinstance(inputs, Lookup):
        inputs = inputs._replace(ids=jnp.where(real[..., 0], inputs.ids, 0))
    else:
        inputs = jnp.where(real, inputs, 0)
    forward_weights, backward_weights = zip(*weights, strict=True)
    forward = _lstm(False, dtype, inputs, real, forward_weights)
    backward = _lstm(True, dtype, inputs, real, backward_weights)
    return jnp.concatenate([forward, backward], axis=-1)


@functools.partial(jax.custom_vjp, nondiff_argnums=(0, 1))
def _lstm(
    reverse: bool, dtype: DTypeLike, inputs: Inputs, real: jax.Array, weights: Arrays
) -> jax.Array:
    return _lstm_forward(reverse, dtype, inputs, real, weights)[0]


def _lstm_forward(
    reverse: bool, dtype: DTypeLike, inputs: Inputs, real: jax.Array, weights: Arrays
) -> tuple[jax.Array, _Saved]:
    input_weights, recurrent_weights, bias = weights
    input_weights, recurrent_weights = input_weights.astype(dtype), recurrent_weights.astype(dtype)

    def step(state: Arrays, token: Arrays) -> tuple[Arrays, tuple[jax.Array, Gates, Arrays]]:
        previous_hidden, previous_cell = state
        projected, is_real = token
        recurrent = product(from_bits(previous_hidden, dtype), recurrent_weights)
        gates = activate(projected + bias + recurrent)
        hidden, cell = next_state(gates, previous_cell, is_real)
        stored_gates = Gates(*(to_bits(gate.astype(dtype)) for gate in gates))
        return (to_bits(hidden.astype(dtype)), cell), (hidden, stored_gates, state)

    zeros = jnp.zeros((real.shape[1], len(recurrent_weights)))
    start: Arrays = (to_bits(zeros.astype(dtype)), zeros)
    tokens: Arrays = (project(inputs, input_weights), real)
    outputs, gates, states = jax.lax.scan(step, start, tokens, reverse=reverse)[1]
    return outputs, _Saved(inputs, real, input_weights, recurrent_weights, gates, *states)


def _lstm_backward(
    reverse: bool, dtype: DTypeLike, saved: _Saved, d_outputs: jax.Array
) -> tuple[Inputs, None, Arrays]:
    recurrent_transposed = transpose(saved.recurrent_weights)

    def step(carry: Arrays, token: tuple[Gates, Arrays]) -> tuple[Arrays, jax.Array]:
        d_hidden, d_cell = carry
        stored_gates, (d_output, previous_cell, is_real) = token
        gates = Gates(*(from_bits(gate, dtype).astype(jnp.float32) for gate in stored_gates))
        parts, d_cell = cell_gradients(gates, previous_cell, is_real, d_hidden + d_output, d_cell)
        d_gates = jnp.concatenate([to_bits(part.astype(dtype)) for part in parts], axis=-1)
        return (product(from_bits(d_gates, dtype), recurrent_transposed), d_cell), d_gates

    start: Arrays = (jnp.zeros_like(d_outputs[0]),) * 2
    others: Arrays = (d_outputs, saved.previous_cell, saved.real)
    d_gates = jax.lax.scan(step, start, (saved.gates, others), reverse=not reverse)[1]
    d_gates = from_bits(d_gates, dtype)

    d_inputs, d_input_weights = projection_gradients(saved.inputs, saved.input_weights, d_gates)
    d_recurrent_weights, d_bias = affine_gradients(from_bits(saved.previous_hidden, dtype), d_gates)
    return d_inputs, None, (d_input_weights, d_recurrent_weights, d_bias)


_lstm.defvjp(_lstm_forward, _lstm_backward)
