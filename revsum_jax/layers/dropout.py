"""Dropout whose mask belongs to the review, not to its place in a batch."""

import flax.linen as nn
import jax
import jax.numpy as jnp

_LEVELS = 2**16


class RowDropout(nn.Module):
    """Draws each row's mask from (the "dropout" key, this module's path, the row's index).

    The mask therefore doesn't depend on the device count, the batch mates or the padding.
    """

    rate: float

    @nn.compact
    def __call__(self, states: jax.Array, rows: jax.Array, *, train: bool) -> jax.Array:
        """Drops from float32[time, batch, features], given int32[batch] row indices."""
        if not train or self.rate == 0:
            return states
        time, _, features = states.shape
        key = self.make_rng("dropout")

        def draw(row: jax.Array) -> jax.Array:
            # Every Threefry call costs the same, so cut each 32-bit result into two draws.
            words = jax.random.bits(jax.random.fold_in(key, row), (time, (features + 1) // 2))
            return jnp.concatenate([words // _LEVELS, words % _LEVELS], axis=-1)[:, :features]

        keep = jax.vmap(draw, out_axes=1)(rows) >= round(self.rate * _LEVELS)
        return jnp.where(keep, states / (1 - self.rate), 0)
