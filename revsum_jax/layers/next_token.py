"""The softmax over the vocabulary, which is most of a decoder's arithmetic."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Bool, Float, Int

from revsum_jax.kernels.xla.products import as_matrix, product
from revsum_jax.layers.linear import Linear

_CHUNK_TOKENS = 256


class NextToken(NamedTuple):
    weights: Linear
    dtype: DTypeLike  # Of the product's operands.

    def logits(self, states: Float[Array, "*rows features"]) -> Float[Array, "*rows vocabulary"]:
        kernel, bias = self.weights
        return product(states.astype(self.dtype), kernel.astype(self.dtype)) + bias

    def log_probability(
        self,
        states: Float[Array, "time batch features"],
        ids: Int[Array, "time batch"],
        real: Bool[Array, "time batch"],
    ) -> Float[Array, "time batch"]:
        """Of the `ids`, and zero unless `real`."""
        on_cpu = self._of_all if jax.export.is_symbolic_dim(ids.size) else self._of_real
        flat = jax.lax.platform_dependent(
            as_matrix(states), ids.ravel(), real.ravel(), cpu=on_cpu, default=self._of_all
        )
        return flat.reshape(ids.shape)

    def _of_all(self, states: jax.Array, ids: jax.Array, real: jax.Array) -> jax.Array:
        logits = self.logits(states)
        wanted = ids[:, None] == jnp.arange(logits.shape[1])
        return jnp.where(real, logits.sum(axis=1, where=wanted) - jax.nn.logsumexp(logits, 1), 0)

    def _of_real(self, states: jax.Array, ids: jax.Array, real: jax.Array) -> jax.Array:
        """Two thirds of a batch of summaries is padding, so a CPU sorts it last and skips it."""

        @jax.checkpoint
        def unless_padding(chunk: tuple[jax.Array, ...]) -> jax.Array:
            return jax.lax.cond(chunk[2][0], self._of_all, lambda *_: jnp.zeros(size), *chunk)

        size = min(_CHUNK_TOKENS, len(real))
        order = jnp.argsort(~real)
        padded = jnp.pad(order, (0, -len(order) % size), mode="edge").reshape(-1, size)
        in_order = jax.lax.map(unless_padding, (states[padded], ids[padded], real[padded]))
        return in_order.ravel()[jnp.argsort(order)]
