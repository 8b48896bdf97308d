"""Co-attention (equation 2), after Xiong et al. 2017."""

import flax.linen as nn
import jax.numpy as jnp

from revsum_jax.batch import Batch
from revsum_jax.layers.linear import linear
from revsum_jax.layers.masking import average_pool, average_pool_together, softmax_over_time
from revsum_jax.models.base import Recurrent, Text
from revsum_jax.models.classifier import Classifier, Rating


class CoAttention(Recurrent, Classifier):
    pooled: tuple[Text, ...]  # Whose states the classifier reads.

    @property
    def rates_the_summary(self) -> bool:
        return self.pooled == ("summary",)

    @nn.compact
    def __call__(self, batch: Batch, *, train: bool) -> Rating:
        review, review_lengths = self.encode("review", batch, train=train)
        summary, summary_lengths = self.encode("summary", batch, train=train)
        features = review.shape[-1]
        review_map, summary_map = (
            linear(name, features, features, use_bias=False)
            for name in ("review_map", "summary_map")
        )

        # Equation 2. (Hw Ww)(Hs Ws)' = Hw (Hs Ws Ww')', which projects only the shorter text.
        probes = summary_map(summary) @ review_map.kernel.T
        affinity = jnp.einsum("nbf,mbf->nbm", review, probes) * features**-0.5
        over_review = softmax_over_time(affinity, review_lengths)
        over_summary = softmax_over_time(affinity.swapaxes(0, 2), summary_lengths)

        # Only the average of equation 2's results is used, so its weights are averaged first.
        on_review = average_pool(over_review.transpose(2, 1, 0), summary_lengths).T[..., None]
        on_summary = average_pool(over_summary.transpose(2, 1, 0), review_lengths).T[..., None]
        attended = {
            "review": (review + jnp.einsum("mbh,mbf->bf", on_summary, summary), review_lengths),
            "summary": (summary + jnp.einsum("nbh,nbf->bf", on_review, review), summary_lengths),
        }
        return Rating(
            self.classify(average_pool_together(*(attended[text] for text in self.pooled))),
            {("co-attention", "review"): on_review, ("co-attention", "summary"): on_summary},
        )
