"""The attention inference sublayer (equations 3 and 4)."""

from typing import Literal

import chex
import flax.linen as nn
import jax
import jax.numpy as jnp

from revsum_jax.layers.dropout import RowDropout
from revsum_jax.layers.masking import softmax_over_time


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
        states: jax.Array,
        lengths: jax.Array,
        guide: jax.Array,
        rows: jax.Array,
        *,
        train: bool,
    ) -> tuple[jax.Array, jax.Array]:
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
        scores = jnp.einsum("tbw,bhw->tbh", states, probes) * head_width**-0.5
        attention = softmax_over_time(scores, lengths)
        heads = jnp.einsum("tbh,bhd->tbhd", attention, values).reshape(states.shape)

        # Equation 4.
        if self.residual == "query":
            states = states @ query_weights.reshape(width, width)
        heads = RowDropout(self.dropout, name="dropout")(heads, rows, train=train)
        norm = nn.LayerNorm(epsilon=1e-12, use_fast_variance=False, name="norm")
        return norm(states + heads), attention
