"""The plain LSTM that the other back ends must match: textbook equations, ordinary autodiff."""

import jax
import jax.numpy as jnp
from jax.typing import DTypeLike

from revsum_jax.kernels.interface import Inputs, Lengths, LSTMWeights, States, as_array


def bilstm(inputs: Inputs, lengths: Lengths, weights: LSTMWeights, dtype: DTypeLike) -> States:
    """See `BiLSTMFunction`. Works in full float32 whatever `dtype` says."""
    del dtype
    forward_weights, backward_weights = zip(*weights, strict=True)

    def one_text(tokens: jax.Array, length: jax.Array) -> jax.Array:
        positions = jnp.arange(len(tokens))
        real = (positions < length)[:, None]
        tokens = jnp.where(real, tokens, 0)
        # Reverses the text and leaves the padding at the end, where it precedes nothing real.
        mirror = jnp.where(positions < length, length - 1 - positions, positions)
        forward = _lstm(tokens, *forward_weights)
        backward = _lstm(tokens[mirror], *backward_weights)[mirror]
        return jnp.where(real, jnp.concatenate([forward, backward], axis=-1), 0)

    with jax.default_matmul_precision("highest"):
        return jax.vmap(one_text, in_axes=(1, 0), out_axes=1)(as_array(inputs), lengths)


def _lstm(
    tokens: jax.Array, input_weights: jax.Array, recurrent_weights: jax.Array, bias: jax.Array
) -> jax.Array:
    def step(
        state: tuple[jax.Array, jax.Array], token: jax.Array
    ) -> tuple[tuple[jax.Array, jax.Array], jax.Array]:
        hidden, cell = state
        gates = token @ input_weights + hidden @ recurrent_weights + bias
        input_gate, forget_gate, candidate, output_gate = jnp.split(gates, 4)
        cell = jax.nn.sigmoid(forget_gate) * cell + jax.nn.sigmoid(input_gate) * jnp.tanh(candidate)
        hidden = jax.nn.sigmoid(output_gate) * jnp.tanh(cell)
        return (hidden, cell), hidden

    zeros = jnp.zeros(len(recurrent_weights))
    return jax.lax.scan(step, (zeros, zeros), tokens)[1]
