"""What HSSC and SAHSSC share: they learn to write the summary, and rate what they write."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from revsum_jax.batch import Batch
from revsum_jax.kernels import Lengths
from revsum_jax.layers.decoding import Decoder, LSTMState, Targets, last_states
from revsum_jax.layers.linear import linear
from revsum_jax.layers.next_token import NextToken
from revsum_jax.models.base import Recurrent
from revsum_jax.models.classifier import Classifier


class Encoded(NamedTuple):
    states: Float[Array, "time batch hidden"]  # The two directions added.
    lengths: Lengths
    start: LSTMState  # The decoder's.


class MultiTask(Recurrent, Classifier):
    options = Recurrent.options - {"data.vectors", "model.freeze_vectors"}  # It writes subwords.

    @property
    def reads_summary(self) -> bool:
        return False

    def summarize(self, batch: Batch) -> Int[Array, "batch time"]:
        """Filled up with end tokens."""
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
