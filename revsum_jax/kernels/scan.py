"""The LSTM as an XLA scan, for every platform.

Only the recurrent product is inside the time loops. The input projection and the weights'
gradients are single products over all tokens, which is why the backward pass is written out:
autodiff would accumulate those gradients step by step, and would do so in float32 products.
"""

import functools
from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
from jax.typing import DTypeLike

from revsum_jax.kernels.interface import Inputs, LSTMWeights, as_array

Arrays = tuple[jax.Array, ...]


class _Saved(NamedTuple):
    """What the forward pass of one direction keeps for the backward pass."""

    inputs: jax.Array  # dtype[time, batch, features]
    real: jax.Array  # bool[time, batch, 1]
    input_weights: jax.Array  # dtype[features, 4 * hidden]
    recurrent_weights: jax.Array  # dtype[hidden, 4 * hidden]
    gates: jax.Array  # float32[time, batch, 4 * hidden], before their activations
    previous_hidden: jax.Array  # dtype[time, batch, hidden]
    previous_cell: jax.Array  # float32[time, batch, hidden]


def bilstm(inputs: Inputs, lengths: jax.Array, weights: LSTMWeights, dtype: DTypeLike) -> jax.Array:
    """See `BiLSTMFunction`."""
    inputs = as_array(inputs)
    time, batch, features = inputs.shape
    chex.assert_shape(lengths, (batch,))
    chex.assert_shape(weights.input, (2, features, None))
    real = (jnp.arange(time)[:, None] < lengths)[..., None]
    inputs = jnp.where(real, inputs, 0)
    forward_weights, backward_weights = zip(*weights, strict=True)
    forward = _lstm(False, dtype, inputs, real, forward_weights)
    backward = _lstm(True, dtype, inputs, real, backward_weights)
    return jnp.concatenate([forward, backward], axis=-1)


def _cell(gates: jax.Array, cell: jax.Array, real: jax.Array) -> Arrays:
    """One step's (hidden, cell). Both are zero on padding, so a reversed row starts afresh."""
    input_gate, forget_gate, candidate, output_gate = jnp.split(gates, 4, axis=-1)
    cell = jax.nn.sigmoid(forget_gate) * cell + jax.nn.sigmoid(input_gate) * jnp.tanh(candidate)
    cell = jnp.where(real, cell, 0)
    return jax.nn.sigmoid(output_gate) * jnp.tanh(cell), cell


@functools.partial(jax.custom_vjp, nondiff_argnums=(0, 1))
def _lstm(
    reverse: bool,
    dtype: DTypeLike,
    inputs: jax.Array,
    real: jax.Array,
    weights: Arrays,
) -> jax.Array:
    return _lstm_forward(reverse, dtype, inputs, real, weights)[0]


def _lstm_forward(
    reverse: bool,
    dtype: DTypeLike,
    inputs: jax.Array,
    real: jax.Array,
    weights: Arrays,
) -> tuple[jax.Array, _Saved]:
    input_weights, recurrent_weights, bias = weights
    inputs, input_weights, recurrent_weights = (
        operand.astype(dtype) for operand in (inputs, input_weights, recurrent_weights)
    )

    def step(state: Arrays, token: Arrays) -> tuple[Arrays, Arrays]:
        previous_hidden, previous_cell = state
        projected, is_real = token
        gates = projected + bias + _product(previous_hidden, recurrent_weights)
        hidden, cell = _cell(gates, previous_cell, is_real)
        return (hidden.astype(dtype), cell), (hidden, gates, previous_hidden, previous_cell)

    projections = _product(inputs, input_weights)
    # Made from the input so that, under `shard_map`, it varies over the same mesh axes.
    zeros = jnp.zeros_like(projections, shape=(inputs.shape[1], len(recurrent_weights)))
    start: Arrays = (zeros.astype(dtype), zeros)
    tokens: Arrays = (projections, real)
    history = jax.lax.scan(step, start, tokens, reverse=reverse)[1]
    return history[0], _Saved(inputs, real, input_weights, recurrent_weights, *history[1:])


def _lstm_backward(
    reverse: bool, dtype: DTypeLike, saved: _Saved, d_outputs: jax.Array
) -> tuple[jax.Array, None, Arrays]:
    recurrent_transposed = _transpose(saved.recurrent_weights)

    def step(carry: Arrays, token: Arrays) -> tuple[Arrays, jax.Array]:
        d_hidden, d_cell, d_bias = carry
        d_output, gates, previous_cell, is_real = token
        _, cell_vjp = jax.vjp(functools.partial(_cell, real=is_real), gates, previous_cell)
        d_gates, d_cell = cell_vjp((d_hidden + d_output, d_cell))
        d_bias += d_gates.sum(axis=0)
        d_gates = d_gates.astype(dtype)
        return (_product(d_gates, recurrent_transposed), d_cell, d_bias), d_gates

    zeros = jnp.zeros_like(d_outputs[0])
    start: Arrays = (zeros, zeros, jnp.zeros_like(saved.gates[0, 0]))
    tokens: Arrays = (d_outputs, saved.gates, saved.previous_cell, saved.real)
    (_, _, d_bias), d_gates = jax.lax.scan(step, start, tokens, reverse=not reverse)
    d_inputs = _product(d_gates, _transpose(saved.input_weights))
    d_input_weights = _product(_transpose(saved.inputs), _as_matrix(d_gates))
    d_recurrent_weights = _product(_transpose(saved.previous_hidden), _as_matrix(d_gates))
    return d_inputs, None, (d_input_weights, d_recurrent_weights, d_bias)


_lstm.defvjp(_lstm_forward, _lstm_backward)


def _as_matrix(array: jax.Array) -> jax.Array:
    return array.reshape(-1, array.shape[-1])


def _product(left: jax.Array, right: jax.Array) -> jax.Array:
    """`left @ right` as one two-dimensional product, summed in float32."""
    product = jnp.dot(_as_matrix(left), right, preferred_element_type=jnp.float32)
    return product.reshape(*left.shape[:-1], -1)


def _transpose(array: jax.Array) -> jax.Array:
    """[..., features] to [features, everything else]."""

    def copy(matrix: jax.Array) -> jax.Array:
        # XLA's CPU back end widens a bfloat16 product to float32 when it can fold a transpose
        # into it, at under half the speed. A flat array behind a barrier has none to fold.
        return jax.lax.optimization_barrier(matrix.reshape(-1)).reshape(matrix.shape)

    return jax.lax.platform_dependent(_as_matrix(array).T, cpu=copy, default=lambda matrix: matrix)
