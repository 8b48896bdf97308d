"""An extractive summarizer in the style of PreSumm's BertSumExt (Liu and Lapata 2019)."""

import dataclasses

import flax.linen as nn
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float, Scalar

from revsum_jax.batch import Batch
from revsum_jax.layers.masking import IMPOSSIBLE
from revsum_jax.layers.transformer import Encoder
from revsum_jax.models.base import Objective, Pretrained

MAX_SENTENCES = 64
_INTER_SENTENCE_LAYERS = 2


class Extractor(Pretrained):
    """Reads a review with the end token between its sentences, and scores each of them."""

    @nn.compact
    def __call__(self, batch: Batch, *, train: bool) -> Float[Array, "batch sentences"]:
        """The log-odds of being the summary, and IMPOSSIBLE past the last sentence."""
        states, _ = self.transform(batch, train=train)
        members = self._members(batch)
        sizes = members.sum(axis=1)
        sentences = jnp.einsum("bts,tbf->sbf", members / sizes[:, None].clip(1), states[1:-1])

        architecture = dataclasses.replace(
            self.architecture, layers=_INTER_SENTENCE_LAYERS, positions=MAX_SENTENCES, reach=()
        )
        encoder = Encoder(architecture, self.compute.dtype, self.config.dropout, name="sentences")
        counts = jnp.where(sizes > 0, jnp.arange(1, MAX_SENTENCES + 1), 0).max(axis=1)
        sentences, _ = encoder(sentences, counts, jnp.asarray(batch.rows), train=train)
        return jnp.where(sizes > 0, nn.Dense(1, name="scorer")(sentences)[..., 0].T, IMPOSSIBLE)

    def objective(self, batch: Batch, epochs_done: Scalar) -> Objective:
        """The right sentence has the best token F1 with the summary. Without one, no loss."""
        members, summary = self._members(batch), batch.summary
        same = batch.review.ids[:, :, None] == summary.ids[:, None]
        real = jnp.arange(summary.ids.shape[1]) < summary.lengths[:, None]
        found = jnp.einsum("bts,btu->bsu", members, 1.0 * (same & real[:, None])) > 0
        sizes = members.sum(axis=1)
        overlap = jnp.minimum(found.sum(axis=2), sizes) / (sizes + summary.lengths[:, None]).clip(1)

        labels = nn.one_hot(overlap.argmax(axis=1), MAX_SENTENCES)
        losses = optax.sigmoid_binary_cross_entropy(self(batch, train=True), labels)
        return Objective(losses.sum(axis=1, where=(sizes > 0) & overlap.any(1, keepdims=True)), {})

    def predict(self, batch: Batch) -> Float[Array, "batch sentences"]:
        return self(batch, train=False)

    def _members(self, batch: Batch) -> Float[Array, "batch time sentences"]:
        """1 where a token is in a sentence."""
        ids, lengths = batch.review
        between = ids == self.architecture.end_id
        real = ~between & (jnp.arange(ids.shape[1]) < lengths[:, None])
        return nn.one_hot(jnp.cumsum(between, axis=1), MAX_SENTENCES) * real[..., None]
