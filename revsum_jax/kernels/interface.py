"""What every LSTM back end takes and returns."""

from typing import NamedTuple, Protocol

import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Float, Int

from revsum_jax.kernels.cpu.packed import Packed


class LSTMWeights(NamedTuple):
    """Float32 weights, forward direction first. The gates are input, forget, candidate, output."""

    input: Float[Array, "2 features 4*hidden"]
    recurrent: Float[Array, "2 hidden 4*hidden"]
    bias: Float[Array, "2 4*hidden"]


class Lookup(NamedTuple):
    """The inputs `table[ids]`, not yet gathered, so that a back end can use their repeats."""

    table: Float[Array, "vocabulary features"]
    ids: Int[Array, "time batch"]

    @property
    def shape(self) -> tuple[int, ...]:
        return (*self.ids.shape, self.table.shape[1])


Lengths = Int[Array, " batch"]  # From 0 to `time`.
Rows = Int[Array, " batch"]  # As in `Batch`.
# Each stands for the same array, which `as_array` gives. An axis with _ may differ between two.
States = Float[Array, "_time batch _features"] | Packed
Inputs = States | Lookup


def as_array(inputs: Inputs) -> Float[Array, "time batch features"]:
    if isinstance(inputs, Packed):
        return inputs.padded()
    if not isinstance(inputs, Lookup):
        return inputs
    # Plain indexing would clamp an id past the table's end. NaN stops the run instead.
    return jnp.take(inputs.table, inputs.ids, axis=0, mode="fill", fill_value=jnp.nan)


class BiLSTMFunction(Protocol):
    def __call__(
        self, inputs: Inputs, lengths: Lengths, weights: LSTMWeights, dtype: DTypeLike
    ) -> States:
        """Equation 1: each token's forward and backward states, side by side.

        Args:
            inputs: Values past a row's length are ignored.
            dtype: The operands of matrix products. Sums and the cell state stay float32.

        Returns:
            States of 2 * hidden features, zero past each row's length.
        """
        ...
