"""What every LSTM back end takes and returns."""

from typing import NamedTuple, Protocol

import jax
import jax.numpy as jnp
from jax.typing import DTypeLike

from revsum_jax.kernels.cpu.packed import Packed


class LSTMWeights(NamedTuple):
    """Float32 weights, forward direction first. The gates are input, forget, candidate, output."""

    input: jax.Array  # [2, features, 4 * hidden]
    recurrent: jax.Array  # [2, hidden, 4 * hidden]
    bias: jax.Array  # [2, 4 * hidden]


class Lookup(NamedTuple):
    """The inputs `table[ids]`, not yet gathered, so that a back end can use their repeats."""

    table: jax.Array  # float32[vocabulary, features]
    ids: jax.Array  # int32[time, batch]

    @property
    def shape(self) -> tuple[int, ...]:
        return (*self.ids.shape, self.table.shape[1])


# Each stands for float32[time, batch, features], and `as_array` gives that.
States = jax.Array | Packed
Inputs = States | Lookup


def as_array(inputs: Inputs) -> jax.Array:
    if isinstance(inputs, Packed):
        return inputs.padded()
    if not isinstance(inputs, Lookup):
        return inputs
    # Plain indexing would clamp an id past the table's end. NaN stops the run instead.
    return jnp.take(inputs.table, inputs.ids, axis=0, mode="fill", fill_value=jnp.nan)


class BiLSTMFunction(Protocol):
    def __call__(
        self, inputs: Inputs, lengths: jax.Array, weights: LSTMWeights, dtype: DTypeLike
    ) -> States:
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
