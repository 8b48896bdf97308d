"""A transformer's forward pass on the native kernels. It has no gradient."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.typing import DTypeLike

from revsum_jax.kernels.cpu.library import call, floats, instruction_set, room_for_panels
from revsum_jax.kernels.cpu.packed import Packed
from revsum_jax.kernels.interface import Lengths, Lookup


class _Dense(NamedTuple):
    """The same dense layer of every block."""

    bias: jax.Array
    units: jax.Array  # What 1 stands for in each column of the panels.
    panels: jax.Array

    @classmethod
    def of(cls, *side_by_side: dict[str, jax.Array]) -> "_Dense":
        joined = jax.tree.map(lambda *parts: jnp.concatenate(parts, axis=-1), *side_by_side)
        bias, weights = joined["bias"], joined["kernel"]
        results = [floats(*bias.shape), room_for_panels(weights, _operand_type())]
        return cls(bias, *call("dense_panels", [bias, weights], results))


class EncoderPanels(NamedTuple):
    """An `Encoder`'s parameters as the kernel takes them, for this instruction set."""

    positions: jax.Array
    token_types: jax.Array
    norms: list[jax.Array]
    dense: list[_Dense]

    @classmethod
    def of(cls, params: dict[str, Any]) -> "EncoderPanels":
        blocks = params["blocks"]
        norms = [params["input_norm"], blocks["attention_norm"], blocks["output_norm"]]
        groups = [("query", "key", "value"), ("merge",), ("widen",), ("narrow",)]
        return cls(
            params["positions"],
            params["token_types"],
            [jnp.atleast_2d(norm[part]) for norm in norms for part in ("scale", "bias")],
            [_Dense.of(*(blocks[name] for name in names)) for names in groups],
        )


def encode(
    panels: EncoderPanels,
    tokens: Lookup,
    lengths: Lengths,
    first_lengths: Lengths,
    heads: int,
    epsilon: float,
) -> Packed:
    """The last block's states. In a pair of texts, the second starts after `first_lengths`."""
    positions, token_types, *layers = panels
    inputs = [lengths, first_lengths, tokens.ids.T, tokens.table, positions, token_types]
    arguments = [*inputs, jnp.int32(heads), jnp.float32(epsilon), *jax.tree.leaves(layers)]
    [states] = call("encoder_forward", arguments, [floats(tokens.ids.size, tokens.shape[-1])])
    return Packed(states, lengths)


def _operand_type() -> DTypeLike:
    """As `Operand` in `dense.h`. bfloat16 travels as uint16."""
    if instruction_set() == "portable":
        return jnp.float32
    return jnp.uint16 if instruction_set().startswith("amx") else jnp.int16
