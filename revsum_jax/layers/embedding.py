"""The token table: learned from scratch, started from pretrained vectors, or frozen."""

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Int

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

    def __call__(self, ids: Int[Array, "batch time"]) -> Lookup:
        return Lookup(self.table, ids.T)
