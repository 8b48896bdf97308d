"""The token table: learned from scratch, started from pretrained vectors, or frozen."""

import flax.linen as nn
import jax
import jax.numpy as jnp

from revsum_jax.kernels import Lookup

# Outside "params", so a frozen table gets no gradient, optimiser state or place in a checkpoint.
FROZEN = "frozen"


class Embedding(nn.Module):
    vocab_size: int
    features: int
    frozen: bool = False

    def setup(self) -> None:
        shape = (self.vocab_size, self.features)
        if self.frozen:
            self.table = self.variable(FROZEN, "table", jnp.zeros, shape).value
        else:
            self.table = self.param("table", nn.initializers.normal(0.1), shape)

    def __call__(self, ids: jax.Array) -> Lookup:
        """int32[batch, time] to what stands for float32[time, batch, features]."""
        return Lookup(self.table, ids.T)
