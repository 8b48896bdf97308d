"""What every LSTM back end takes and returns."""

from typing import NamedTuple, Protocol

import jax
from jax.typing import DTypeLike


class LSTMWeights(NamedTuple):
    """Float32 weights, forward direction first. The gates are input, forget, candidate, output."""

    input: jax.Array  # [2, features, 4 * hidden]
    recurrent: jax.Array  # [2, hidden, 4 * hidden]
    bias: jax.Array  # [2, 4 * hidden]


class BiLSTMFunction(Protocol):
    def __call__(
        self, inputs: jax.Array, lengths: jax.Array, weights: LSTMWeights, dtype: DTypeLike
    ) -> jax.Array:
        """Equation 1: each token's forward and backward states, side by side.

        Args:
            inputs: float32[time, batch, features]. Values past a row's length are ignored.
            lengths: int32[batch], from 0 to time.
            weights: Both directions' weights.
            dtype: The operands of matrix products. Sums and the cell state stay float32.

        Returns:
            float32[time, batch, 2 * hidden], zero past each row's length.
        """
        ...
