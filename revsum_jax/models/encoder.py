"""A pretrained encoder as a classifier. It reads the review and its summary as one pair."""

import flax.linen as nn
import jax.numpy as jnp

from revsum_jax.batch import Batch, Tokens
from revsum_jax.kernels.interface import as_array
from revsum_jax.layers.attention import AttentionInference
from revsum_jax.layers.masking import average_pool, sum_pool
from revsum_jax.layers.transformer import Encoder, with_ends
from revsum_jax.models.base import Classifier, Rating, joined


class EncoderClassifier(Classifier):
    """Averages the pair's states or, if `centric`, the review's as the summary refines them."""

    centric: bool = False

    pretrained = True

    @nn.compact
    def __call__(self, batch: Batch, *, train: bool) -> Rating:
        assert self.architecture
        config, rows = self.config, jnp.asarray(batch.rows)
        review, summary = (with_ends(x, self.architecture) for x in (batch.review, batch.summary))
        # The pair is: start, review, end, summary, end.
        ids, lengths = map(
            jnp.asarray, joined(review, Tokens(summary.ids[:, 1:], summary.lengths - 1))
        )
        first_lengths = jnp.asarray(review.lengths)
        encoder = Encoder(self.architecture, self.compute.dtype, config.dropout, name="encoder")
        states, _ = encoder(
            as_array(self.embedding(ids)), lengths, rows, first_lengths, train=train
        )
        if not self.centric:
            return Rating(self.classify(average_pool(states, lengths)))

        over_summary = sum_pool(states, lengths) - sum_pool(states, first_lengths)
        guide = over_summary / (lengths - first_lengths)[:, None]
        refined, weights = AttentionInference(  # Equations 3 and 4.
            config.heads, config.dropout, config.residual, name="attention_0"
        )(states, first_lengths, guide, rows, train=train)
        logits = self.classify(average_pool(refined, first_lengths))
        return Rating(logits, {("top layer", "review"): weights[1:]})
