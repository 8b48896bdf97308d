"""The LSTM on the native kernels."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.custom_derivatives import custom_vjp_primal_tree_values
from jax.typing import DTypeLike

from revsum_jax.kernels.cpu.library import call, floats, room_for_panels
from revsum_jax.kernels.cpu.packed import Packed
from revsum_jax.kernels.interface import Inputs, Lengths, Lookup, LSTMWeights

_STORED_AS = {"float32": jnp.float32, "bfloat16": jnp.uint16}


class Panels(NamedTuple):
    """The two matrices in the order that the kernels read them, for this instruction set."""

    input: jax.Array
    recurrent: jax.Array

    @classmethod
    def of(cls, weights: LSTMWeights, dtype: DTypeLike) -> "Panels":
        def lay_out(matrices: jax.Array) -> jax.Array:
            room = room_for_panels(matrices, _STORED_AS[jnp.dtype(dtype).name])
            return call("lstm_panels", [jax.lax.stop_gradient(matrices)], [room])[0]

        return cls(lay_out(weights.input), lay_out(weights.recurrent))


class _Given(NamedTuple):
    """The arguments that have no gradient."""

    lengths: jax.Array
    ids: list[jax.Array]  # One int32[batch, time] if the vectors are a table, and none if packed.
    panels: Panels


def bilstm(
    inputs: Inputs,
    lengths: Lengths,
    weights: LSTMWeights,
    dtype: DTypeLike,
    panels: Panels | None = None,
) -> Packed:
    """See `BiLSTMFunction`. A caller whose weights stay the same can make `panels` once."""
    if isinstance(inputs, Lookup):
        vectors, ids = inputs.table, [inputs.ids.T]
    else:
        vectors, ids = (inputs if isinstance(inputs, Packed) else Packed.of(inputs, lengths))[0], []
    given = _Given(lengths, ids, panels or Panels.of(weights, dtype))
    return Packed(_states(vectors, weights, given), lengths)


def _run(
    vectors: jax.Array, weights: LSTMWeights, given: _Given, *, save: bool
) -> Sequence[jax.Array]:
    lengths, ids, panels = given
    capacity, hidden = ids[0].size if ids else len(vectors), weights.recurrent.shape[1]
    states = cells = floats(capacity, 2 * hidden)
    gates = jax.ShapeDtypeStruct((capacity, 2 * 4 * hidden), panels.input.dtype)
    arguments = [lengths, vectors, weights.bias, *panels, *ids]
    return call("lstm_forward", arguments, [states, gates, cells] if save else [states])


@jax.custom_vjp
def _states(vectors: jax.Array, weights: LSTMWeights, given: _Given) -> jax.Array:
    return _run(vectors, weights, given, save=False)[0]


def _forward(*arguments: Any) -> tuple[jax.Array, tuple[Any, ...]]:
    vectors, weights, given = custom_vjp_primal_tree_values(arguments)
    outputs = _run(vectors, weights, given, save=True)
    trained = [vectors] if arguments[0].perturbed else []  # A frozen table needs no gradient.
    return outputs[0], (vectors, weights, given.lengths, given.ids, outputs, trained)


def _backward(
    saved: tuple[Any, ...], d_states: jax.Array
) -> tuple[jax.Array | None, LSTMWeights, None]:
    vectors, weights, lengths, ids, (states, gates, cells), trained = saved
    _, d_input, d_recurrent, d_bias, *d_vectors = call(
        "lstm_backward",
        [lengths, vectors, weights.input, weights.recurrent, states, gates, cells, d_states, *ids],
        [jax.ShapeDtypeStruct(like.shape, like.dtype) for like in (gates, *weights, *trained)],
        overwrites={5: 0},  # The gates' gradients take their place.
    )
    return d_vectors[0] if trained else None, LSTMWeights(d_input, d_recurrent, d_bias), None


_states.defvjp(_forward, _backward, symbolic_zeros=True)
