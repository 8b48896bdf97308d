"""The sequence encoder (equation 1): the weights, handed to an LSTM back end."""

import dataclasses

import flax.linen as nn
import jax
from jax.typing import DTypeLike

from revsum_jax.kernels import BiLSTMFunction, Inputs, LSTMWeights


@dataclasses.dataclass(frozen=True)
class Compute:
    """How a model's arithmetic is done. Its parameters are the same under every choice."""

    lstm: BiLSTMFunction
    dtype: DTypeLike


class BiLSTM(nn.Module):
    hidden_size: int
    compute: Compute

    @nn.compact
    def __call__(self, inputs: Inputs, lengths: jax.Array) -> jax.Array:
        """[time, batch, features] to [time, batch, 2 * hidden_size], zero on padding."""
        gates = 4 * self.hidden_size
        bound = self.hidden_size**-0.5  # As the authors' PyTorch LSTM starts.

        def uniform(key: jax.Array, shape: tuple[int, ...]) -> jax.Array:
            return jax.random.uniform(key, shape, minval=-bound, maxval=bound)

        weights = LSTMWeights(
            input=self.param("input", uniform, (2, inputs.shape[-1], gates)),
            recurrent=self.param("recurrent", uniform, (2, self.hidden_size, gates)),
            bias=self.param("bias", uniform, (2, gates)),
        )
        return self.compute.lstm(inputs, lengths, weights, self.compute.dtype)
