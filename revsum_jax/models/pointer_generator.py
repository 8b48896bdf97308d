"""The pointer-generator with coverage (See et al. 2017), which writes a review's summary."""

from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, Scalar

from revsum_jax.batch import Batch
from revsum_jax.layers.beam_search import beam_search
from revsum_jax.layers.decoding import Decoder, LSTMState, Memory, Targets, last_states
from revsum_jax.layers.linear import linear
from revsum_jax.layers.masking import IMPOSSIBLE
from revsum_jax.layers.next_token import NextToken
from revsum_jax.models.base import Objective, Recurrent


class _Carry(NamedTuple):
    state: LSTMState
    context: Float[Array, "batch features"]
    coverage: Float[Array, "batch time"]  # The attention so far.


class _Emitted(NamedTuple):
    output: Float[Array, "batch hidden"]  # For the vocabulary's softmax.
    gate: Float[Array, " batch"]  # The log-odds of generating against copying.
    log_attention: Float[Array, "batch time"]
    overlap: Float[Array, " batch"]  # The coverage loss.


class PointerGenerator(Recurrent):
    reported = ("coverage_loss",)
    options = Recurrent.options - {"data.vectors", "model.freeze_vectors"}  # It writes subwords.
    options |= {"model.beam_size", "model.coverage_after_epochs"}

    def objective(self, batch: Batch, epochs_done: Scalar) -> Objective:
        covering = epochs_done >= self.config.coverage_after_epochs
        decoder, next_token = self.decoder(batch, covering, train=True)
        targets = Targets.of(batch.summary)
        steps: _Emitted = decoder.follow(targets)

        # Mixed in log space, where a saturated gate is harmless.
        generated = next_token.log_probability(steps.output, *targets)
        sources = targets.ids[..., None] == batch.review.ids
        copied = nn.logsumexp(jnp.where(sources, steps.log_attention, IMPOSSIBLE), axis=-1)
        log_probability = jnp.logaddexp(
            nn.log_sigmoid(steps.gate) + generated, nn.log_sigmoid(-steps.gate) + copied
        )
        overlap = targets.mean(steps.overlap)
        loss = -targets.mean(log_probability) + covering * overlap
        return Objective(loss, {"coverage_loss": overlap})

    def summarize(self, batch: Batch) -> Int[Array, "batch time"]:
        decoder, _ = self.decoder(batch, covering=True, train=False)
        limit, wanted = batch.summary.ids.shape[1], jnp.asarray(batch.review.lengths > 0)
        return beam_search(decoder, self.config.beam_size, limit, wanted)

    def predict(self, batch: Batch) -> Int[Array, "batch time"]:
        return self.summarize(batch)

    @nn.compact
    def decoder(
        self, batch: Batch, covering: jax.Array | bool, *, train: bool
    ) -> tuple[Decoder, NextToken]:
        size, embedded_size = self.config.hidden_size, self.embedding.features
        states, lengths = self.encode("review", batch, train=train)
        memory, ends, features = Memory.of(states, lengths), last_states(states, lengths), 2 * size

        first = LSTMState(
            *(nn.relu(linear(f"first_{name}", features, size)(*ends)) for name in LSTMState._fields)
        )
        keys = linear("key", features, features, use_bias=False)(memory.states)
        query = linear("query", 2 * size, features)
        score = linear("score", features, 1, use_bias=False)
        # Zero until coverage is switched on, so an earlier checkpoint decodes as it trained.
        coverage_weights = covering * self.param("coverage", nn.initializers.zeros, (features,))
        merge = linear("input", embedded_size + features, embedded_size)
        lstm = linear("decoder", embedded_size + size, 4 * size)
        gate = linear("gate", features + 2 * size + embedded_size, 1)
        output = linear("output", size + features, size)
        vocabulary = linear("next_token", size, self.embedding.vocab_size)
        next_token = NextToken(vocabulary, self.compute.dtype)

        @jax.checkpoint  # Or every step would keep a [batch, time, features] array.
        def scores_for(asked: jax.Array, coverage: jax.Array) -> jax.Array:
            mixed = jnp.tanh(keys + asked[:, None] + coverage[..., None] * coverage_weights)
            return jnp.where(memory.real, score(mixed)[..., 0], IMPOSSIBLE)

        def recur(carry: _Carry, embedded: jax.Array) -> tuple[_Carry, tuple[jax.Array, ...]]:
            merged = merge(embedded, carry.context)
            hidden, cell = state = carry.state.advance(lstm, merged)
            scores = scores_for(query(cell, hidden), carry.coverage)
            context, attention = memory.read(scores)
            overlap = jnp.minimum(attention, carry.coverage).sum(axis=1)
            seen = (context, cell, hidden, merged, scores, overlap)
            return _Carry(state, context, carry.coverage + attention), seen

        def emit(seen: tuple[jax.Array, ...]) -> _Emitted:
            context, cell, hidden, merged, scores, overlap = seen
            log_odds = gate(context, cell, hidden, merged)[:, 0]
            log_attention = jnp.where(memory.real, nn.log_softmax(scores), IMPOSSIBLE)
            return _Emitted(output(hidden, context), log_odds, log_attention, overlap)

        def log_probabilities(step: _Emitted) -> jax.Array:
            generated = nn.sigmoid(step.gate)[:, None] * nn.softmax(next_token.logits(step.output))
            copied = nn.sigmoid(-step.gate)[:, None] * jnp.exp(step.log_attention)
            rows = jnp.arange(len(copied))[:, None]
            return jnp.log(generated.at[rows, batch.review.ids].add(copied))

        start = _Carry(first, jnp.zeros_like(states[0]), jnp.zeros(memory.real.shape))
        return Decoder(self.embedding.table, start, recur, emit, log_probabilities), next_token
