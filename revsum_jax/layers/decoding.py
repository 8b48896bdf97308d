"""What every decoder shares: its cell, its view of the review, and the ways to run it."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from revsum_jax.batch import END_ID, PADDING_ID, START_ID, UNKNOWN_ID, Tokens
from revsum_jax.kernels import Lengths
from revsum_jax.kernels.cell import activate, next_state
from revsum_jax.kernels.interface import Lookup, as_array
from revsum_jax.layers.linear import Linear
from revsum_jax.layers.masking import masked_softmax


class LSTMState(NamedTuple):
    hidden: Float[Array, "batch hidden"]
    cell: Float[Array, "batch hidden"]

    def advance(self, weights: Linear, *inputs: jax.Array) -> "LSTMState":
        gates = activate(weights(*inputs, self.hidden))
        return LSTMState(*next_state(gates, self.cell, jnp.array(True)))


class Memory(NamedTuple):
    """The review's states, batch-major: a decoder reads all of one review's at every step."""

    states: Float[Array, "batch time features"]
    real: Bool[Array, "batch time"]

    @classmethod
    def of(cls, states: Float[Array, "time batch features"], lengths: Lengths) -> "Memory":
        return cls(states.swapaxes(0, 1), jnp.arange(states.shape[0]) < lengths[:, None])

    def match(self, query: Float[Array, "batch features"]) -> Float[Array, "batch time"]:
        return jnp.einsum("btf,bf->bt", self.states, query)

    def read(
        self, scores: Float[Array, "batch time"]
    ) -> tuple[Float[Array, "batch features"], Float[Array, "batch time"]]:
        """The context, and the attention that it comes from."""
        attention = masked_softmax(scores, self.real)
        return jnp.einsum("bt,btf->bf", attention, self.states), attention


def last_states(
    states: Float[Array, "time batch features"], lengths: Lengths
) -> tuple[Float[Array, "batch hidden"], Float[Array, "batch hidden"]]:
    """Where a BiLSTM's forward and backward passes end. An empty text gives zeros."""
    forward, backward = jnp.split(states, 2, axis=-1)
    return forward[jnp.maximum(lengths - 1, 0), jnp.arange(lengths.shape[0])], backward[0]


class Targets(NamedTuple):
    """What a decoder should write: each summary, then the end token."""

    ids: Int[Array, "time batch"]
    real: Bool[Array, "time batch"]  # A missing summary teaches nothing, so is all false.

    @classmethod
    def of(cls, summary: Tokens) -> "Targets":
        ids = jnp.pad(summary.ids.T, ((0, 1), (0, 0)))
        steps = jnp.arange(len(ids))[:, None]
        real = (steps <= summary.lengths) & (summary.lengths > 0)
        return cls(jnp.where(steps < summary.lengths, ids, END_ID), real)

    def mean(self, values: Float[Array, "time batch"]) -> Float[Array, " batch"]:
        return values.sum(axis=0, where=self.real) / jnp.maximum(self.real.sum(axis=0), 1)


class Decoder(NamedTuple):
    """One batch's decoder, as pure functions. Every array's first axis is the batch."""

    table: jax.Array  # The embeddings.
    start: Any
    recur: Callable[[Any, jax.Array], tuple[Any, Any]]  # (carry, embedded) to (carry, seen).
    # What no later step depends on, so training does it for all steps at once.
    emit: Callable[[Any], Any]
    log_probabilities: Callable[[Any], jax.Array]  # From `emit`'s result, over the vocabulary.

    def follow(self, targets: Targets) -> Any:
        """What is emitted at every step, when each is fed the right token before it."""
        previous = jnp.roll(targets.ids, 1, axis=0).at[0].set(START_ID)
        _, seen = jax.lax.scan(self.recur, self.start, as_array(Lookup(self.table, previous)))
        return jax.vmap(self.emit)(seen)

    def step(
        self, carry: Any, previous: jax.Array, position: jax.Array, limit: int
    ) -> tuple[Any, Any, jax.Array]:
        """The next carry, what is emitted, and log-probabilities with -inf on barred tokens.

        A summary has from 1 to `limit` tokens before its end.
        """
        carry, seen = self.recur(carry, self.table[previous])
        emitted = self.emit(seen)
        ids = jnp.arange(len(self.table))
        is_text = ~jnp.isin(ids, jnp.array([PADDING_ID, UNKNOWN_ID, START_ID, END_ID]))
        allowed = jnp.where(ids == END_ID, position > 0, is_text & (position < limit))
        return carry, emitted, jnp.where(allowed, self.log_probabilities(emitted), -jnp.inf)

    def greedy(self, limit: int) -> tuple[Targets, Any]:
        """The likeliest token at every step, and what was emitted on the way."""

        def choose(state: tuple[Any, jax.Array], position: jax.Array) -> tuple[Any, Any]:
            carry, previous = state
            carry, emitted, log_probabilities = self.step(carry, previous, position, limit)
            real = previous != END_ID
            ids = jnp.where(real, log_probabilities.argmax(axis=-1), END_ID)
            return (carry, ids), (Targets(ids, real), emitted)

        first = jnp.full(jax.tree.leaves(self.start)[0].shape[0], START_ID)
        return jax.lax.scan(choose, (self.start, first), jnp.arange(limit + 1))[1]
