"""A pretrained encoder as a classifier. It reads the review and its summary as one pair."""

import flax.linen as nn
import jax.numpy as jnp

from revsum_jax.batch import Batch, Tokens
from revsum_jax.kernels import Lengths, States
from revsum_jax.kernels.interface import as_array
from revsum_jax.layers.attention import AttentionInference, check_heads
from revsum_jax.layers.masking import average_pool, sum_pool
from revsum_jax.layers.transformer import Encoder, with_ends
from revsum_jax.models.base import Pretrained, joined
from revsum_jax.models.classifier import Classifier, Rating


class EncoderClassifier(Pretrained, Classifier):
    """Averages the pair's states."""

    predicts_natively = reads_pairs = True

    @nn.compact
    def __call__(self, batch: Batch, *, train: bool) -> Rating:
        states, lengths, _ = self.encode_pair(batch, train=train)
        return Rating(self.classify(average_pool(states, lengths)))

    def encode_pair(self, batch: Batch, *, train: bool) -> tuple[States, Lengths, Lengths]:
        """The states of: start, review, separators, summary, end. With the lengths of that, and of
        its part up to the first separator.
        """
        sizes, dropout = self.architecture, self.config.dropout
        review, summary = (with_ends(text, sizes) for text in (batch.review, batch.summary))
        more = sizes.separators - 1
        ids = jnp.pad(summary.ids[:, 1:], ((0, 0), (more, 0)), constant_values=sizes.end_id)
        pair = joined(review, Tokens(ids, summary.lengths - 1 + more))
        pair = pair._replace(ids=pair.ids[:, : self.pair_width(batch) + 2 + sizes.separators])
        lengths, first_lengths = map(jnp.asarray, (pair.lengths, review.lengths))
        encoder = Encoder(sizes, self.compute.dtype, dropout, name="encoder")
        return self.states(encoder, pair, first_lengths, batch, train=train), lengths, first_lengths


class CentricEncoder(EncoderClassifier):
    """Averages the review's states as the summary refines them."""

    options = EncoderClassifier.options | {"model.heads", "model.residual"}

    @property
    def padding_is_free(self) -> bool:
        return False

    @nn.compact
    def __call__(self, batch: Batch, *, train: bool) -> Rating:
        config, rows = self.config, jnp.asarray(batch.rows)
        check_heads(config.heads, self.architecture.features, "the encoder's features")
        states, lengths, first_lengths = self.encode_pair(batch, train=train)
        states = as_array(states)
        over_summary = sum_pool(states, lengths) - sum_pool(states, first_lengths)
        guide = over_summary / (lengths - first_lengths)[:, None]
        refined, weights = AttentionInference(  # Equations 3 and 4.
            config.heads, config.dropout, config.residual, name="attention_0"
        )(states, first_lengths, guide, rows, train=train)
        logits = self.classify(average_pool(refined, first_lengths))
        return Rating(logits, {("top layer", "review"): weights[1:]})
