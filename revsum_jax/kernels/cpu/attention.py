"""The tokens' share of equations 3 and 4, on the native kernels."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from revsum_jax.kernels.cpu.library import call, floats
from revsum_jax.kernels.cpu.packed import Packed
from revsum_jax.kernels.dropout import Mask


class Sublayer(NamedTuple):
    """What `layers/attention.py` works out for each text, and LayerNorm's weights."""

    probes: Float[Array, "batch heads features"]  # A score is a state's product with one.
    values: Float[Array, "batch features"]  # The heads side by side.
    scale: Float[Array, " features"]
    bias: Float[Array, " features"]


def attend(states: Packed, sublayer: Sublayer, epsilon: float, mask: Mask) -> tuple[Packed, Packed]:
    """The refined states, and the attention by head."""
    lengths = states.lengths
    refined, attention = _attend(lengths, states.values, sublayer, (jnp.float32(epsilon), *mask))
    return Packed(refined, lengths), Packed(attention, lengths)


@jax.custom_vjp
def _attend(
    lengths: jax.Array, states: jax.Array, sublayer: Sublayer, settings: Sequence[jax.Array]
) -> Sequence[jax.Array]:
    results = [floats(*states.shape), floats(len(states), sublayer.probes.shape[1])]
    return list(call("attention_forward", [lengths, states, *sublayer, *settings], results))


def _forward(*arguments: Any) -> tuple[Sequence[jax.Array], tuple[Any, ...]]:
    refined, attention = _attend(*arguments)
    return [refined, attention], (*arguments, attention)


def _backward(
    saved: tuple[Any, ...], d_outputs: Sequence[jax.Array]
) -> tuple[None, jax.Array, Sublayer, None]:
    lengths, states, sublayer, settings, attention = saved
    d_states, *d_sublayer = call(
        "attention_backward",
        [lengths, states, *sublayer, *settings, attention, *d_outputs],
        [floats(*like.shape) for like in (states, *sublayer)],
    )
    return None, d_states, Sublayer(*d_sublayer), None


_attend.defvjp(_forward, _backward)
