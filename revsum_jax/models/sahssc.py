"""SAHSSC (Wang and Ren 2018): self-attention over both the encoder's and the decoder's states."""

import flax.linen as nn
import jax
import jax.numpy as jnp

from revsum_jax.batch import Batch
from revsum_jax.layers.decoding import Decoder, LSTMState, Memory
from revsum_jax.layers.linear import linear
from revsum_jax.layers.self_attention import TokenScores, attention_pool
from revsum_jax.models.classifier import Rating
from revsum_jax.models.multi_task import MultiTask


class SAHSSC(MultiTask):
    rating_loss_weight = 0.5

    @nn.compact
    def __call__(self, batch: Batch, *, train: bool) -> Rating:
        size = self.config.hidden_size
        states, lengths, start = self.encode_review(batch, train=train)
        memory, next_token = Memory.of(states, lengths), self.next_token()
        query = linear("query", size, size, use_bias=False)
        lstm = linear("decoder", size + self.embedding.features + size, 4 * size)
        output = linear("output", 2 * size, size, use_bias=False)

        def recur(state: LSTMState, embedded: jax.Array) -> tuple[LSTMState, list[jax.Array]]:
            context, _ = memory.read(jnp.tanh(memory.match(query(state.hidden))))
            state = state.advance(lstm, context, embedded)
            return state, [state.hidden, context]

        decoder = Decoder(
            self.embedding.table,
            start,
            recur,
            emit=lambda seen: jnp.tanh(output(*seen)),
            log_probabilities=lambda outputs: nn.log_softmax(next_token.logits(outputs)),
        )
        summary, outputs = self.decode(decoder, batch, train=train)

        def pool(name: str, states: jax.Array, lengths: jax.Array) -> tuple[jax.Array, jax.Array]:
            return attention_pool(states, lengths, TokenScores(size, 1, name=name)(states))

        of_review, attention = pool("review_scores", states, lengths)
        of_summary, _ = pool("summary_scores", outputs, summary.real.sum(axis=0))
        return Rating(
            self.classify(jnp.concatenate([of_review, of_summary], axis=-1)),
            {("self-attention", "review"): attention},
            -next_token.log_probability(outputs, *summary).sum(axis=0),
            summary.ids.T,
        )
