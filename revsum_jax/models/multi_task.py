"""What HSSC and SAHSSC share: they learn to write the summary, and rate what they write."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from revsum_jax.batch import Batch
from revsum_jax.layers.decoding import Decoder, LSTMState, Targets, last_states
from revsum_jax.layers.linear import linear
from revsum_jax.layers.next_token import NextToken
from revsum_jax.models.base import Classifier


class Encoded(NamedTuple):
    states: jax.Array  # float32[time, batch, hidden], the two directions added.
    lengths: jax.Array
    start: LSTMState  # The decoder's.


class MultiTask(Classifier):
    needs_summaries = writes_summaries = True

    def summarize(self, batch: Batch) -> jax.Array:
        summary = self(batch, train=False).summary
        assert summary is not None
        return summary

    def encode_review(self, batch: Batch, *, train: bool) -> Encoded:
        states, lengths = self.encode("review", batch, train=train)
        forward, backward = jnp.split(states, 2, axis=-1)
        last, _ = last_states(states, lengths)
        return Encoded(forward + backward, lengths, LSTMState(last, jnp.zeros_like(last)))

    def next_token(self) -> NextToken:
        weights = linear("next_token", self.config.hidden_size, self.embedding.vocab_size)
        return NextToken(weights, self.compute.dtype)

    def decode(self, decoder: Decoder, batch: Batch, *, train: bool) -> tuple[Targets, Any]:
        """The summary and what each step emitted. Only training sees the real one."""
        if not train:
            return decoder.greedy(limit=batch.summary.ids.shape[1])
        targets = Targets.of(batch.summary)
        return targets, decoder.follow(targets)
