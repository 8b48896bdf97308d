"""The attention inference sublayer (equations 3 and 4)."""

from typing import Literal

import chex
import flax.linen as nn
import jax
import jax.numpy as jnp

from revsum_jax.kernels import Packed, States
from revsum_jax.kernels.cpu.attention import Sublayer, attend
from revsum_jax.kernels.dropout import Mask
from revsum_jax.kernels.interface import as_array
from revsum_jax.layers.dropout import RowDropout
from revsum_jax.layers.masking import softmax_over_time

_EPSILON = 1e-12


class AttentionInference(nn.Module):
    """Adds a guiding vector to each token's state, in proportion to how well the two match.

    Attributes:
        residual: What equation 4 adds the heads to: the "states", as in the paper, or their
            "query" projection, as in the authors' code.
    """

    heads: int
    dropout: float
    residual: Literal["states", "query"]

    @nn.compact
    def __call__(
        self,
        states: States,
        lengths: jax.Array,
        guide: jax.Array,
        rows: jax.Array,
        *,
        train: bool,
    ) -> tuple[States, jax.Array]:
        """Refines float32[time, batch, width] states by a float32[batch, width] guide.

        Returns the new states, and the float32[time, batch, heads] attention.
        """
        _, batch, width = states.shape
        chex.assert_shape(guide, (batch, width))
        head_width = width // self.heads
        initializer = nn.initializers.lecun_normal(in_axis=0, out_axis=(1, 2))
        query_weights, key_weights, value_weights = (
            self.param(name, initializer, (width, self.heads, head_width))
            for name in ("query", "key", "value")
        )

        # Equation 3. (H Wq)(h Wk)' = H (Wq (h Wk)'), which saves projecting every token.
        keys = jnp.einsum("bw,whd->bhd", guide, key_weights)
        values = jnp.einsum("bw,whd->bhd", guide, value_weights)
        probes = jnp.einsum("whd,bhd->bhw", query_weights, keys)
        if isinstance(states, Packed) and self.residual == "states":
            return self._natively(states, probes * head_width**-0.5, values, rows, train=train)
        states = as_array(states)
        scores = jnp.einsum("tbw,bhw->tbh", states, probes) * head_width**-0.5
        attention = softmax_over_time(scores, lengths)
        heads = jnp.einsum("tbh,bhd->tbhd", attention, values).reshape(states.shape)

        # Equation 4.
        if self.residual == "query":
            states = states @ query_weights.reshape(width, width)
        heads = RowDropout(self.dropout, name="dropout")(heads, rows, train=train)
        norm = nn.LayerNorm(epsilon=_EPSILON, use_fast_variance=False, name="norm")
        return norm(states + heads), attention

    @nn.nowrap
    def _natively(
        self, states: Packed, probes: jax.Array, values: jax.Array, rows: jax.Array, *, train: bool
    ) -> tuple[Packed, jax.Array]:
        """The rest of `__call__` as one kernel, with the same parameters and mask."""
        _, batch, width = states.shape
        sublayer = Sublayer(probes, values.reshape(batch, width), *_NormWeights(name="norm")(width))
        mask = RowDropout(self.dropout, name="dropout").mask(rows, train=train)
        refined, attention = attend(states, sublayer, _EPSILON, mask or Mask.keeping_all(batch))
        return refined, attention.padded()


class _NormWeights(nn.Module):
    """Declares what `nn.LayerNorm` does."""

    @nn.compact
    def __call__(self, width: int) -> tuple[jax.Array, jax.Array]:
        ones, zeros = nn.initializers.ones, nn.initializers.zeros
        return self.param("scale", ones, (width,)), self.param("bias", zeros, (width,))
