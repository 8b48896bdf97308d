"""The LSTM on NVIDIA's cuDNN, through `jax.experimental.rnn`."""

import jax
import jax.numpy as jnp
from jax.experimental import rnn
from jax.experimental.layout import Layout, with_layout_constraint
from jax.typing import DTypeLike

from revsum_jax.kernels.interface import Inputs, Lengths, LSTMWeights, States, as_array


def bilstm(inputs: Inputs, lengths: Lengths, weights: LSTMWeights, dtype: DTypeLike) -> States:
    """See `BiLSTMFunction`. JAX's binding is float32, so bfloat16 selects TF32 products."""
    tokens = as_array(inputs).swapaxes(0, 1)  # The binding is batch-major.
    batch, time, features = tokens.shape
    hidden_size = weights.recurrent.shape[1]
    real = (jnp.arange(time) < lengths[:, None])[..., None]
    zeros = jnp.zeros((2, batch, hidden_size), jnp.float32)
    outputs, _, _ = rnn.lstm(
        # Masked on both sides, so nothing that cuDNN leaves on padding reaches a value or gradient.
        _row_major(jnp.where(real, tokens, 0)),
        zeros,
        zeros,
        _packed(weights),
        jnp.maximum(lengths, 1),  # An empty row can crash cuDNN.
        input_size=features,
        hidden_size=hidden_size,
        num_layers=1,
        dropout=0.0,
        bidirectional=True,
        precision=jax.lax.Precision("highest" if dtype == jnp.float32 else "high"),
    )
    return jnp.where(real, _row_major(outputs), 0).swapaxes(0, 1)


def _row_major(array: jax.Array) -> jax.Array:
    """And its gradient. The binding names no layout, so XLA would leave the axes unswapped."""
    return with_layout_constraint(array, Layout(major_to_minor=(0, 1, 2)))


def _packed(weights: LSTMWeights) -> jax.Array:
    """cuDNN's flat layout: each direction's two matrices, then each direction's two biases."""
    matrices = [matrix[d].T for d in range(2) for matrix in (weights.input, weights.recurrent)]
    biases = jnp.stack([weights.bias, jnp.zeros_like(weights.bias)], axis=1)
    return jnp.concatenate([array.ravel() for array in (*matrices, biases)])
