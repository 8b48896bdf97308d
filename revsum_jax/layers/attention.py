"""The attention inference sublayer (equations 3 and 4)."""

from typing import Literal

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from revsum_jax.errors import UserError
from revsum_jax.kernels import Lengths, Packed, Rows, States
from revsum_jax.kernels.cpu.attention import Sublayer, attend
from revsum_jax.kernels.dropout import Mask
from revsum_jax.kernels.interface import as_array
from revsum_jax.layers.dropout import RowDropout
from revsum_jax.layers.masking import softmax_over_time

_EPSILON = 1e-12


def check_heads(heads: int, features: int, source: str) -> None:
    if features % heads:
        raise UserError(f"model.heads ({heads}) must divide {source} ({features}).")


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
        lengths: Lengths,
        guide: Float[Array, "batch features"],
        rows: Rows,
        *,
        train: bool,
    ) -> tuple[States, Float[Array, "time batch heads"]]:
        """The refined states, and the attention."""
        features = states.shape[-1]
        head_size = features // self.heads
        initializer = nn.initializers.lecun_normal(in_axis=0, out_axis=(1, 2))
        query_weights, key_weights, value_weights = (
            self.param(name, initializer, (features, self.heads, head_size))
            for name in ("query", "key", "value")
        )

        # Equation 3. (H Wq)(h Wk)' = H (Wq (h Wk)'), which saves projecting every token.
        keys = jnp.einsum("bf,fhd->bhd", guide, key_weights)
        values = jnp.einsum("bf,fhd->bhd", guide, value_weights)
        probes = jnp.einsum("fhd,bhd->bhf", query_weights, keys)
        if isinstance(states, Packed) and self.residual == "states":
            return self._natively(states, probes * head_size**-0.5, values, rows, train=train)
        states = as_array(states)
        scores = jnp.einsum("tbf,bhf->tbh", states, probes) * head_size**-0.5
        attention = softmax_over_time(scores, lengths)
        heads = jnp.einsum("tbh,bhd->tbhd", attention, values).reshape(states.shape)

        # Equation 4.
        if self.residual == "query":
            states = states @ query_weights.reshape(features, features)
        heads = RowDropout(self.dropout, name="dropout")(heads, rows, train=train)
        norm = nn.LayerNorm(epsilon=_EPSILON, use_fast_variance=False, name="norm")
        return norm(states + heads), attention

    @nn.nowrap
    def _natively(
        self,
        states: Packed,
        probes: Float[Array, "batch heads features"],
        values: Float[Array, "batch heads head_size"],
        rows: Rows,
        *,
        train: bool,
    ) -> tuple[Packed, Float[Array, "time batch heads"]]:
        """The rest of `__call__` as one kernel, with the same parameters and mask."""
        _, batch, features = states.shape
        sublayer = Sublayer(
            probes, values.reshape(batch, features), *_NormWeights(name="norm")(features)
        )
        mask = RowDropout(self.dropout, name="dropout").mask(rows, train=train)
        refined, attention = attend(states, sublayer, _EPSILON, mask or Mask.keeping_all(batch))
        return refined, attention.padded()


class _NormWeights(nn.Module):
    """Declares what `nn.LayerNorm` does."""

    @nn.compact
    def __call__(self, features: int) -> tuple[jax.Array, jax.Array]:
        ones, zeros = nn.initializers.ones, nn.initializers.zeros
        return self.param("scale", ones, (features,)), self.param("bias", zeros, (features,))
