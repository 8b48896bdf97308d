"""Dropout's mask as a hash of (seed, position, feature), which any back end can draw again."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int


class Mask(NamedTuple):
    seeds: jax.Array  # uint32[batch]
    threshold: jax.Array  # uint32[]. A value whose hash is lower is dropped.
    scale: jax.Array  # float32[], for the values that are kept.

    @classmethod
    def draw(cls, key: jax.Array, rows: Int[Array, " batch"], rate: float) -> "Mask":
        seeds = _hash(jax.random.bits(key, dtype=jnp.uint32), rows.astype(jnp.uint32))
        return cls(seeds, jnp.asarray(np.uint32(int(rate * 2**32))), jnp.float32(1 / (1 - rate)))

    @classmethod
    def keeping_all(cls, batch: int) -> "Mask":
        return cls(jnp.zeros(batch, jnp.uint32), jnp.uint32(0), jnp.float32(1))


def dropped(
    states: Float[Array, "time batch features"], mask: Mask
) -> Float[Array, "time batch features"]:
    time, _, features = states.shape
    token_seeds = _hash(mask.seeds, jnp.arange(time, dtype=jnp.uint32)[:, None])
    draws = _hash(token_seeds[..., None], jnp.arange(features, dtype=jnp.uint32))
    return jnp.where(draws >= mask.threshold, states * mask.scale, 0)


def _hash(seed: jax.Array, counter: jax.Array) -> jax.Array:
    """Steps by the golden ratio, then mixes as MurmurHash3's finaliser does."""
    bits = seed + counter * np.uint32(0x9E3779B9)
    bits = (bits ^ bits >> 16) * np.uint32(0x85EBCA6B)
    bits = (bits ^ bits >> 13) * np.uint32(0xC2B2AE35)
    return bits ^ bits >> 16
