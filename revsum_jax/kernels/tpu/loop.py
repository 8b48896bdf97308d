"""The LSTM's time loop as one launch on a TPU, in Pallas.

The grid is (direction, reviews, token), and a TPU walks it in order. The weights' block doesn't
change along tokens, so it stays in VMEM, while Pallas fetches the next token's blocks ahead.
"""

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu

from revsum_jax.kernels.cell import Gates, activate_each, cell_gradients, next_state
from revsum_jax.kernels.fused import Ref
from revsum_jax.kernels.xla.products import product_of_each

_MOST_STATES = 128 * 256  # In one block, so that a kernel fits the 16 MiB of VMEM that it gets.


@dataclasses.dataclass(frozen=True)
class TpuLoop:
    """See `TimeLoop`."""

    rows: int = 16  # A vector register's, in bfloat16.

    def forward(
        self, projected: jax.Array, lengths: jax.Array, recurrent: jax.Array, *, save: bool
    ) -> tuple[jax.Array, Any]:
        shape = (*projected.shape[:2], 2 * recurrent.shape[1])
        outputs = [jax.ShapeDtypeStruct(shape, jnp.bfloat16)]
        if save:
            outputs += [
                jax.ShapeDtypeStruct(projected.shape, jnp.bfloat16),
                jax.ShapeDtypeStruct(shape, jnp.float32),
            ]
        states, *saved = _launch(lstm_forward, 1, recurrent, lengths, [projected], outputs)
        return states, saved

    def backward(
        self, d_states: jax.Array, lengths: jax.Array, recurrent: jax.Array, saved: Any
    ) -> jax.Array:
        outputs = [jax.ShapeDtypeStruct(saved[0].shape, jnp.bfloat16)]
        return _launch(lstm_backward, 0, recurrent.mT, lengths, [d_states, *saved], outputs)[0]


def lstm_forward(
    real: jax.Array, weights: Ref, carry: Sequence[Ref], projected: Ref, states: Ref, *saved: Ref
) -> None:
    hidden, cell = carry
    sums = projected[...].astype(jnp.float32) + _product(hidden[...], weights)
    gates = activate_each(Gates(*jnp.split(sums, 4, axis=-1)))
    if saved:
        saved_gates, saved_cell = saved
        saved_gates[...] = jnp.concatenate(gates, axis=-1).astype(jnp.bfloat16)
        saved_cell[...] = cell[...]
    hidden[...], cell[...] = next_state(gates, cell[...], real)
    states[...] = hidden[...].astype(jnp.bfloat16)


def lstm_backward(real: jax.Array, weights: Ref, carry: Sequence[Ref], *blocks: Ref) -> None:
    (d_hidden, d_cell), (d_states, saved_gates, saved_cell, d_projected) = carry, blocks
    gates = Gates(*jnp.split(saved_gates[...].astype(jnp.float32), 4, axis=-1))
    d_state = d_hidden[...] + d_states[...].astype(jnp.float32)
    d_gates, d_cell[...] = cell_gradients(gates, saved_cell[...], real, d_state, d_cell[...])
    d_projected[...] = jnp.concatenate(d_gates, axis=-1).astype(jnp.bfloat16)
    d_hidden[...] = _product(d_projected[...], weights)


def _product(values: jax.Array, weights: Ref) -> jax.Array:
    return product_of_each(values.astype(jnp.bfloat16), weights[...])


def _launch(
    advance: Callable[..., None],
    from_the_end: int,
    weights: jax.Array,
    lengths: jax.Array,
    inputs: Sequence[jax.Array],
    outputs: Sequence[jax.ShapeDtypeStruct],
) -> Sequence[jax.Array]:
    """Calls `advance` on each token's blocks. The direction `from_the_end` starts at the last."""
    steps, batch, _ = outputs[0].shape
    hidden = min(weights.shape[1:])
    rows = math.gcd(batch, _MOST_STATES // hidden)

    def time_of(direction: jax.Array, step: jax.Array) -> jax.Array:
        return jnp.where(direction == from_the_end, steps - 1 - step, step)

    def by_token(array: jax.Array | jax.ShapeDtypeStruct) -> pl.BlockSpec:
        block = (None, rows, array.shape[2] // 2)
        return pl.BlockSpec(block, lambda d, tile, step: (time_of(d, step), tile, d))

    def kernel(weights: Ref, lengths: Ref, *refs: Any) -> None:
        *blocks, carry = refs
        direction, step = pl.program_id(0), pl.program_id(2)

        @pl.when(step == 0)
        def _() -> None:
            for state in carry:
                state[...] = jnp.zeros(state.shape)

        real = time_of(direction, step) < jnp.broadcast_to(lengths[...], (rows, hidden))
        advance(real, weights, carry, *blocks)

    return pl.pallas_call(
        kernel,
        name=advance.__name__,
        out_shape=outputs,
        grid=(2, batch // rows, steps),
        in_specs=[
            pl.BlockSpec((None, *weights.shape[1:]), lambda d, tile, step: (d, 0, 0)),
            pl.BlockSpec((rows, 1), lambda d, tile, step: (tile, 0)),
            *map(by_token, inputs),
        ],
        out_specs=list(map(by_token, outputs)),
        scratch_shapes=[[pltpu.VMEM((rows, hidden), jnp.float32)] * 2],
        compiler_params=pltpu.CompilerParams(
            dimension_semantics=("parallel", "parallel", "arbitrary")
        ),
    )(weights, lengths[:, None], *inputs)
