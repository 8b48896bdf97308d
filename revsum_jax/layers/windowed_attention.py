"""Multi-head attention over all tokens, or over a sliding window and the first token."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from revsum_jax.kernels import Lengths
from revsum_jax.layers.masking import masked_softmax

Queries = Float[Array, "queries batch heads head_size"]  # Already scaled.
Keys = Float[Array, "time batch heads head_size"]


def attend(
    query: Queries, key: Keys, value: Keys, visible: jax.Array
) -> tuple[Queries, Float[Array, "batch heads queries time"]]:
    """The results, and the weights, to whose shape `visible` broadcasts."""
    scores = jnp.einsum("qbhd,kbhd->bhqk", query, key, preferred_element_type=jnp.float32)
    weights = masked_softmax(scores, visible)
    results = jnp.einsum(
        "bhqk,kbhd->qbhd", weights.astype(value.dtype), value, preferred_element_type=jnp.float32
    )
    return results, weights


def attend_nearby(
    query: Queries,
    key: Keys,
    value: Keys,
    lengths: Lengths,
    reach: jax.Array,
    max_reach: int,
) -> Queries:
    """Each token attends to those within `reach`, and to the first (Beltagy et al. 2020).

    The queries are cut into blocks of `max_reach`. A block's keys are its own and those of the two
    blocks beside it, so time and memory are linear in the length.
    """
    time = len(query)
    block, margin = (max_reach, max_reach) if time > 3 * max_reach else (time, 0)
    starts = jnp.arange(0, time, block)

    def padded(array: jax.Array, margin: int) -> jax.Array:
        return jnp.pad(array, ((margin, margin + -time % block), (0, 0), (0, 0), (0, 0)))

    queries, keys, values = padded(query, 0), padded(key, margin), padded(value, margin)

    @jax.checkpoint  # A block at a time, in the backward pass too.
    def of_block(start: jax.Array) -> jax.Array:
        def window(first: jax.Array, others: jax.Array) -> jax.Array:
            near = jax.lax.dynamic_slice_in_dim(others, start, block + 2 * margin)
            return jnp.concatenate([first[:1], near])

        asking, asked = start + jnp.arange(block), start + jnp.arange(-margin, block + margin)
        # The first token has a column of its own, so the window must not count it again.
        real = (asked > 0) & (asked < lengths[:, None, None, None])
        visible = real & (abs(asking[:, None] - asked) <= reach)
        visible = jnp.pad(visible, ((0, 0), (0, 0), (0, 0), (1, 0)), constant_values=True)
        own = jax.lax.dynamic_slice_in_dim(queries, start, block)
        return attend(own, window(key, keys), window(value, values), visible)[0]

    return jax.lax.map(of_block, starts).reshape(-1, *query.shape[1:])[:time]
