"""One LSTM step's element-wise arithmetic and its derivative, in float32."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float


class Gates(NamedTuple):
    input: jax.Array
    forget: jax.Array
    candidate: jax.Array
    output: jax.Array


def activate(sums: Float[Array, "batch gates"]) -> Gates:
    """As sigmoid(x) = (1 + tanh(x / 2)) / 2, one tanh serves all four."""
    scale = jnp.repeat(jnp.array([0.5, 0.5, 1, 0.5]), sums.shape[-1] // 4)
    return Gates(*jnp.split(jnp.tanh(sums * scale) * scale + (1 - scale), 4, axis=-1))


def activate_each(sums: Gates) -> Gates:
    """As `activate`, with the four apart, so that the whole cell can be one kernel."""

    def sigmoid(x: jax.Array) -> jax.Array:
        return jnp.tanh(x * 0.5) * 0.5 + 0.5

    input_sum, forget_sum, candidate_sum, output_sum = sums
    return Gates(
        sigmoid(input_sum), sigmoid(forget_sum), jnp.tanh(candidate_sum), sigmoid(output_sum)
    )


def next_state(gates: Gates, cell: jax.Array, real: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The next (hidden, cell). Both are zero on padding, so a reversed row starts afresh."""
    cell = jnp.where(real, gates.forget * cell + gates.input * gates.candidate, 0)
    return gates.output * jnp.tanh(cell), cell


def cell_gradients(
    gates: Gates, cell: jax.Array, real: jax.Array, d_next_hidden: jax.Array, d_next_cell: jax.Array
) -> tuple[Gates, jax.Array]:
    """The gradients of the gates before their activations, and of `cell`."""
    squashed = jnp.tanh(gates.forget * cell + gates.input * gates.candidate)
    d_next_hidden = jnp.where(real, d_next_hidden, 0)
    d_next_cell = jnp.where(real, d_next_cell + d_next_hidden * gates.output * (1 - squashed**2), 0)
    d_gates = Gates(
        input=d_next_cell * gates.candidate * gates.input * (1 - gates.input),
        forget=d_next_cell * cell * gates.forget * (1 - gates.forget),
        candidate=d_next_cell * gates.input * (1 - gates.candidate**2),
        output=d_next_hidden * squashed * gates.output * (1 - gates.output),
    )
    return d_gates, d_next_cell * gates.forget
