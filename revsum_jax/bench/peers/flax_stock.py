"""Flax's own bidirectional RNN behind the LSTM signature, as a peer to time against.

The rest of the model and the step are ours, so the peer gets every saving outside the LSTM.
"""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.typing import DTypeLike

from revsum_jax.kernels.interface import Inputs, LSTMWeights, as_array
from revsum_jax.layers import Tree
from revsum_jax.layers.masking import real_positions


def bilstm(inputs: Inputs, lengths: jax.Array, weights: LSTMWeights, dtype: DTypeLike) -> jax.Array:
    """See `BiLSTMFunction`."""
    inputs, hidden_size = as_array(inputs), weights.recurrent.shape[1]
    forward, backward = (
        nn.RNN(nn.OptimizedLSTMCell(hidden_size, dtype=dtype, parent=None), parent=None)
        for _ in range(2)
    )
    forward_params, backward_params = map(_cell_params, *weights)
    zeros = jnp.zeros((inputs.shape[1], hidden_size))
    outputs = nn.Bidirectional(forward, backward, time_major=True, parent=None).apply(
        {"params": {"forward_rnn": forward_params, "backward_rnn": backward_params}},
        inputs,
        seq_lengths=lengths,
        initial_carry=((zeros, zeros), (zeros, zeros)),
    )
    return jnp.where(real_positions(inputs, lengths), jnp.asarray(outputs), 0)


def _cell_params(input_weights: jax.Array, recurrent_weights: jax.Array, bias: jax.Array) -> Tree:
    by_gate = (jnp.split(array, 4, axis=-1) for array in (input_weights, recurrent_weights, bias))
    params = {}
    for gate, gate_input, gate_recurrent, gate_bias in zip("ifgo", *by_gate, strict=True):
        params[f"i{gate}"] = {"kernel": gate_input}
        params[f"h{gate}"] = {"kernel": gate_recurrent, "bias": gate_bias}
    return {"cell": params}
