"""HSSC (Ma et al. 2018): one decoder, with one view of the review for each task."""

from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from revsum_jax.batch import Batch
from revsum_jax.layers.decoding import Decoder, LSTMState, Memory
from revsum_jax.layers.dropout import RowDropout
from revsum_jax.layers.linear import linear
from revsum_jax.layers.masking import average_pool, max_pool
from revsum_jax.models.classifier import Rating
from revsum_jax.models.multi_task import MultiTask

_CLASSIFIER_DROPOUT = 0.2


class _View(NamedTuple):
    output: Float[Array, "batch hidden"]
    attention: Float[Array, "batch time"]


class HSSC(MultiTask):
    @nn.compact
    def __call__(self, batch: Batch, *, train: bool) -> Rating:
        size, embedded_size = self.config.hidden_size, self.embedding.features
        states, lengths, start = self.encode_review(batch, train=train)
        memory, next_token = Memory.of(states, lengths), self.next_token()
        lstm = linear("decoder", embedded_size + size, 4 * size)
        tasks = ("summary", "sentiment")
        query = {task: linear(f"{task}_query", size, size) for task in tasks}
        output = {task: linear(f"{task}_output", 2 * size + embedded_size, size) for task in tasks}

        def recur(state: LSTMState, embedded: jax.Array) -> tuple[LSTMState, list[jax.Array]]:
            state = state.advance(lstm, embedded)
            return state, [state.hidden, embedded]

        def view(task: str, hidden: jax.Array, embedded: jax.Array) -> _View:
            context, attention = memory.read(memory.match(query[task](hidden)))
            return _View(jnp.tanh(output[task](context, hidden, embedded)), attention)

        decoder = Decoder(
            self.embedding.table,
            start,
            recur,
            emit=lambda seen: {task: view(task, *seen) for task in tasks},
            log_probabilities=lambda views: nn.log_softmax(
                next_token.logits(views["summary"].output)
            ),
        )
        summary, views = self.decode(decoder, batch, train=train)
        sentiment, steps = views["sentiment"], summary.real.sum(axis=0)

        pooled = jnp.maximum(max_pool(states, lengths), max_pool(sentiment.output, steps))
        hidden = nn.relu(nn.Dense(2 * size, name="hidden")(pooled))
        dropout = RowDropout(_CLASSIFIER_DROPOUT, name="hidden_dropout")
        return Rating(
            self.classify(dropout(hidden[None], jnp.asarray(batch.rows), train=train)[0]),
            {("sentiment view", "review"): average_pool(sentiment.attention, steps).T[..., None]},
            -summary.mean(next_token.log_probability(views["summary"].output, *summary)),
            summary.ids.T,
        )
