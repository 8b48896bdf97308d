"""The LSTM's time loop as one launch on NVIDIA's Hopper GPUs, in Mosaic GPU."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp

from revsum_jax.kernels.cell import Gates, activate_each, cell_gradients, next_state
from revsum_jax.kernels.fused import Ref
from revsum_jax.kernels.gpu.cluster import (
    UNITS,
    Block,
    in_chunks,
    launch,
    read_strips,
    strips_shape,
    widened,
    write_strips,
)


@dataclasses.dataclass(frozen=True)
class GpuLoop:
    """See `TimeLoop`."""

    rows: int

    def forward(
        self, projected: jax.Array, lengths: jax.Array, recurrent: jax.Array, *, save: bool
    ) -> tuple[jax.Array, Any]:
        (time, batch, _), hidden = projected.shape, recurrent.shape[1]
        by_block = recurrent.reshape(2, hidden, 4, -1, UNITS).transpose(0, 3, 2, 4, 1)
        weights = in_chunks(by_block.reshape(2, -1, 4 * UNITS, hidden))
        outputs = [jax.ShapeDtypeStruct((time, batch, 2 * hidden), jnp.bfloat16)]
        if save:
            private = (time, 2, batch // self.rows, hidden // UNITS)
            outputs += [
                jax.ShapeDtypeStruct((*private, 4, *strips_shape(self.rows)), jnp.bfloat16),
                jax.ShapeDtypeStruct((*private, *strips_shape(self.rows)), jnp.float32),
            ]
        states, *saved = launch(lstm_forward, outputs, self.rows, weights, projected, lengths)
        return states, saved

    def backward(
        self, d_states: jax.Array, lengths: jax.Array, recurrent: jax.Array, saved: Any
    ) -> jax.Array:
        (time, batch, _), hidden = d_states.shape, recurrent.shape[1]
        weights = in_chunks(recurrent.reshape(2, -1, UNITS, 4 * hidden))
        outputs = [jax.ShapeDtypeStruct((time, batch, 8 * hidden), jnp.bfloat16)]
        return launch(lstm_backward, outputs, self.rows, weights, d_states, lengths, *saved)[0]


def lstm_forward(weights: Ref, projected: Ref, lengths: Ref, states: Ref, *rest: Any) -> None:
    *saved, scratch = rest
    block, steps = Block(weights, states, scratch), states.shape[0]
    ends = block.lengths(lengths)

    def advance(step: jax.Array, previous_cell: jax.Array) -> jax.Array:
        time = jnp.where(block.direction == 0, step, steps - 1 - step)
        loaded = block.load(projected, time)
        recurrent = block.multiply(step)
        sums = (widened(x) + recurrent[g * UNITS : (g + 1) * UNITS] for g, x in enumerate(loaded))
        gates = activate_each(Gates(*sums))
        hidden, cell = next_state(gates, previous_cell, time < ends)
        block.share([hidden], step, time)
        if saved:  # Last, while the cluster's states are on their way.
            saved_gates, saved_cell = (block.private(array, time) for array in saved)
            for index, gate in enumerate(gates):
                write_strips(saved_gates.at[index], gate.astype(jnp.bfloat16))
            write_strips(saved_cell, previous_cell)
        return cell

    block.start()
    jax.lax.fori_loop(0, steps, advance, block.zeros())
    block.finish()


def lstm_backward(
    weights: Ref,
    d_states: Ref,
    lengths: Ref,
    saved_gates: Ref,
    saved_cell: Ref,
    d_projected: Ref,
    scratch: Any,
) -> None:
    block, steps = Block(weights, d_projected, scratch), d_states.shape[0]
    ends = block.lengths(lengths)

    def retreat(step: jax.Array, d_cell: jax.Array) -> jax.Array:
        time = jnp.where(block.direction == 0, steps - 1 - step, step)
        [d_output] = block.load(d_states, time)
        stored = [read_strips(block.private(saved_gates, time).at[index]) for index in range(4)]
        previous_cell = read_strips(block.private(saved_cell, time))
        d_hidden = block.multiply(step) + widened(d_output)
        gates = Gates(*(gate.astype(jnp.float32) for gate in stored))
        d_gates, d_cell = cell_gradients(gates, previous_cell, time < ends, d_hidden, d_cell)
        block.share(d_gates, step, time)
        return d_cell

    block.start()
    jax.lax.fori_loop(0, steps, retreat, block.zeros())
    block.finish()
