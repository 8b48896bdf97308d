"""What the fused back ends leave to XLA: the products over all tokens, around one time loop."""

import functools
from typing import Any, Protocol

import jax
import jax.numpy as jnp

from revsum_jax.kernels.interface import Inputs, Lengths, LSTMWeights, States, as_array
from revsum_jax.kernels.xla.products import affine_gradients, product

Ref = Any  # A kernel's view of an array or a barrier.


class TimeLoop(Protocol):
    """Both directions' recurrence as one launch each way. All but `lengths` is bfloat16."""

    @property
    def rows(self) -> int:
        """The batch is filled up to a multiple of this."""

    def forward(
        self, projected: jax.Array, lengths: jax.Array, recurrent: jax.Array, *, save: bool
    ) -> tuple[jax.Array, Any]:
        """[time, batch, 2 * 4 * hidden] to the states, and to what `backward` needs if `save`."""

    def backward(
        self, d_states: jax.Array, lengths: jax.Array, recurrent: jax.Array, saved: Any
    ) -> jax.Array:
        """The gradient of `projected`."""


def unmet_need(hidden: int, precision: str) -> str | None:
    if hidden not in (128, 256, 512):
        return f"a hidden size of 128, 256 or 512, not {hidden}"
    return None if precision == "bfloat16" else f"bfloat16 precision, not {precision}"


def bilstm(loop: TimeLoop, inputs: Inputs, lengths: Lengths, weights: LSTMWeights) -> States:
    """See `BiLSTMFunction`."""
    time, batch, _ = inputs.shape
    real = (jnp.arange(time)[:, None] < lengths)[..., None]
    filler = -batch % loop.rows
    tokens = jnp.pad(jnp.where(real, as_array(inputs), 0), ((0, 0), (0, filler), (0, 0)))
    return _bilstm(loop, tokens, jnp.pad(lengths, (0, filler)), weights)[:, :batch]


@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
def _bilstm(
    loop: TimeLoop, tokens: jax.Array, lengths: jax.Array, weights: LSTMWeights
) -> jax.Array:
    return _forward(loop, tokens, lengths, weights, save=False)[0]


def _forward(
    loop: TimeLoop, tokens: jax.Array, lengths: jax.Array, weights: LSTMWeights, save: bool = True
) -> tuple[jax.Array, tuple[Any, ...]]:
    tokens, recurrent = tokens.astype(jnp.bfloat16), weights.recurrent.astype(jnp.bfloat16)
    side_by_side = jnp.concatenate(weights.input, axis=1).astype(jnp.bfloat16)
    projected = (product(tokens, side_by_side) + weights.bias.ravel()).astype(jnp.bfloat16)
    states, saved = loop.forward(projected, lengths, recurrent, save=save)
    return states.astype(jnp.float32), (tokens, lengths, side_by_side, recurrent, states, saved)


def _backward(
    loop: TimeLoop, residuals: tuple[Any, ...], d_states: jax.Array
) -> tuple[jax.Array, None, LSTMWeights]:
    tokens, lengths, side_by_side, recurrent, states, saved = residuals
    d_projected = loop.backward(d_states.astype(jnp.bfloat16), lengths, recurrent, saved)
    d_side_by_side, d_bias = affine_gradients(tokens, d_projected)

    onward, reverse = jnp.split(jnp.pad(states, ((1, 1), (0, 0), (0, 0))), 2, axis=-1)
    previous = jnp.stack([onward[:-2], reverse[2:]], axis=2)
    by_direction = d_projected.reshape(*previous.shape[:3], -1)
    d_weights = LSTMWeights(
        input=jnp.stack(jnp.split(d_side_by_side, 2, axis=1)),
        recurrent=jnp.einsum(
            "tbdh,tbdg->dhg", previous, by_direction, preferred_element_type=jnp.float32
        ),
        bias=d_bias.reshape(2, -1),
    )
    return product(d_projected, side_by_side.T), None, d_weights


_bilstm.defvjp(_forward, _backward)
