"""The review-centric model of Yang et al. 2020 (section 4.3)."""

import flax.linen as nn
import jax
import jax.numpy as jnp

from revsum_jax.batch import STARS, Batch
from revsum_jax.config import ModelConfig
from revsum_jax.kernels import Inputs
from revsum_jax.layers.attention import AttentionInference
from revsum_jax.layers.bilstm import BiLSTM, Compute
from revsum_jax.layers.dropout import RowDropout
from revsum_jax.layers.embedding import Embedding
from revsum_jax.layers.masking import average_pool


class ReviewCentric(nn.Module):
    """Encodes the summary once, and lets it guide every layer of the review's encoder."""

    config: ModelConfig
    embedding: Embedding
    compute: Compute

    @nn.compact
    def __call__(self, batch: Batch, *, train: bool) -> jax.Array:
        """The float32[batch, stars] logits."""
        config = self.config
        review, summary, _, rows = jax.tree.map(jnp.asarray, batch)

        def encode(name: str, inputs: Inputs, lengths: jax.Array) -> jax.Array:  # Equation 1.
            states = BiLSTM(config.hidden_size, self.compute, name=name)(inputs, lengths)
            return RowDropout(config.dropout, name=f"{name}_dropout")(states, rows, train=train)

        summary_states = encode("summary_lstm", self.embedding(summary.ids), summary.lengths)
        pooled_summary = average_pool(summary_states, summary.lengths)

        inputs: Inputs = self.embedding(review.ids)
        for layer in range(config.layers):
            if layer > 0 and config.project_between_layers:
                inputs = nn.Dense(self.embedding.features, name=f"projection_{layer}")(inputs)
            states = encode(f"review_lstm_{layer}", inputs, review.lengths)
            inputs = states = AttentionInference(  # Equations 3 and 4.
                config.heads, config.dropout, config.residual, name=f"attention_{layer}"
            )(states, review.lengths, pooled_summary, rows, train=train)

        # Equation 5, up to the softmax.
        return nn.Dense(STARS, name="classifier")(average_pool(states, review.lengths))
