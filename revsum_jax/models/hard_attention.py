"""The joint encoder with hard attention (section 4.2.2), after Shankar et al. 2018."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool

from revsum_jax.batch import Batch
from revsum_jax.layers.masking import IMPOSSIBLE, real_positions, softmax_over_time
from revsum_jax.layers.self_attention import TokenScores
from revsum_jax.models.base import Recurrent
from revsum_jax.models.classifier import Classifier, Rating

TOP_POSITIONS = 5


class HardAttention(Recurrent, Classifier):
    """Predicts from each of the most attended positions, and mixes the predictions."""

    options = Recurrent.options | {"model.extractive_weight"}

    @nn.compact
    def __call__(self, batch: Batch, *, train: bool) -> Rating:
        states, lengths = self.encode("joint", batch, train=train)
        scores = TokenScores(self.config.hidden_size, 1, name="scores")(states)
        masked = jnp.where(real_positions(scores, lengths), scores, IMPOSSIBLE)[..., 0].T

        top_scores, places = jax.lax.top_k(masked, jax.core.min_dim(TOP_POSITIONS, states.shape[0]))
        chosen = states[places, jnp.arange(places.shape[0])[:, None]]
        terms = jax.nn.log_softmax(top_scores)[..., None] + jax.nn.log_softmax(
            self.classify(chosen)
        )

        labels = _extract(batch)
        log_attention = jax.nn.log_softmax(masked)[:, : labels.shape[1]]
        extractive = -log_attention.sum(axis=1, where=labels) / jnp.maximum(labels.sum(axis=1), 1)
        return Rating(
            jax.nn.logsumexp(terms, axis=1),
            {("hard attention", "joint"): softmax_over_time(scores, lengths)},
            self.config.extractive_weight * extractive,
        )


def _extract(batch: Batch) -> Bool[Array, "batch time"]:
    """The review's tokens that the summary has too."""
    in_review, in_summary = (
        jnp.arange(text.ids.shape[1]) < text.lengths[:, None]
        for text in (batch.review, batch.summary)
    )
    same = batch.review.ids[:, :, None] == batch.summary.ids[:, None]
    return in_review & (same & in_summary[:, None]).any(axis=2)
