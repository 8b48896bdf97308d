"""Beam search for a whole batch in one compiled loop."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from revsum_jax.batch import END_ID, START_ID
from revsum_jax.layers.decoding import Decoder


class _Search(NamedTuple):
    position: jax.Array
    going: Bool[Array, " batch"]
    # The open hypotheses, likeliest first.
    carry: Any  # [batch, beams, ...]
    ids: Int[Array, "batch beams limit+2"]  # The start token, the text, then end tokens.
    totals: Float[Array, "batch beams"]  # Summed log-probabilities.
    # The best one that has ended.
    best_ids: Int[Array, "batch limit+2"]
    best_mean: Float[Array, " batch"]


def beam_search(
    decoder: Decoder, beams: int, limit: int, wanted: Bool[Array, " batch"]
) -> Int[Array, "batch limit"]:
    """Each row's summary of highest mean log-probability, then end tokens.

    A row stops once no open hypothesis has a better mean so far, so its result doesn't depend on
    how long the others go on. A row that `wanted` leaves out stays empty.
    """
    batch = len(wanted)
    rows = jnp.arange(batch)[:, None]

    def extend(search: _Search) -> _Search:
        position = search.position
        # The beams are mapped over, so they share one copy of the review's states.
        carry, _, log_probabilities = jax.vmap(
            lambda carry, previous: decoder.step(carry, previous, position, limit), 1, 1
        )(search.carry, search.ids[:, :, position])

        ending = search.totals + log_probabilities[..., END_ID]
        totals, parents, tokens = _likeliest(search.totals, log_probabilities)
        # A hypothesis ends where that is as likely as the last to stay in the beam.
        ends = search.going[:, None] & (ending >= totals[:, -1:]) & jnp.isfinite(ending)
        means = jnp.where(ends, ending / (position + 1), -jnp.inf)
        improves = means.max(axis=1) > search.best_mean
        best_ids = search.ids[rows[:, 0], means.argmax(axis=1)]
        best_mean = jnp.maximum(means.max(axis=1), search.best_mean)
        return _Search(
            position + 1,
            search.going & (totals[:, 0] / (position + 1) > best_mean) & (position < limit),
            jax.tree.map(lambda leaf: leaf[rows, parents], carry),
            search.ids[rows, parents].at[:, :, position + 1].set(tokens),
            totals,
            jnp.where(improves[:, None], best_ids, search.best_ids),
            best_mean,
        )

    empty = jnp.full((batch, beams, limit + 2), END_ID).at[:, :, 0].set(START_ID)
    start = _Search(
        position=jnp.array(0),
        going=wanted,
        carry=jax.tree.map(lambda leaf: jnp.stack([leaf] * beams, axis=1), decoder.start),
        ids=empty,
        totals=jnp.full((batch, beams), -jnp.inf, jnp.float32).at[:, 0].set(0),  # One so far.
        best_ids=empty[:, 0],
        best_mean=jnp.full(batch, -jnp.inf, jnp.float32),
    )
    return jax.lax.while_loop(lambda search: search.going.any(), extend, start).best_ids[:, 1:-1]


def _likeliest(totals: jax.Array, log_probabilities: jax.Array) -> tuple[jax.Array, ...]:
    """The [batch, beams] totals, parents and tokens of the best extensions that don't end."""
    batch, beams, vocab_size = log_probabilities.shape
    extended = totals[..., None] + log_probabilities
    extended = jnp.where(jnp.arange(vocab_size) == END_ID, -jnp.inf, extended)
    # XLA's CPU back end sorts the whole row if a later slice is merged into the selection.
    totals, places = jax.lax.optimization_barrier(jax.lax.top_k(extended.reshape(batch, -1), beams))
    return totals, *jnp.divmod(places, vocab_size)
