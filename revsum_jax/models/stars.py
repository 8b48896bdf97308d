"""A checkpoint that already rates text from one to five stars, with an adapter on top."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from revsum_jax.batch import STARS, Batch, Tokens
from revsum_jax.config import Config, ModelConfig
from revsum_jax.errors import UserError
from revsum_jax.layers.adapter import Adapter
from revsum_jax.layers.masking import average_pool, first_states
from revsum_jax.layers.transformer import Encoder, with_ends
from revsum_jax.models.base import Model, Pretrained, joined
from revsum_jax.models.classifier import Classifier, Rating
from revsum_jax.pretrained.star_models import DEFAULT


class StarClassifier(Pretrained, Classifier):
    """Reads the summary and then the review as one text, as such checkpoints learned to."""

    options = Model.options | {"model.freeze_encoder", "model.adapter_penalty"}
    predicts_natively = reads_pairs = True
    separates_texts = False

    @classmethod
    def check(cls, config: Config) -> None:
        if not config.train.start_from:
            raise UserError(f"stars adapts a model that rates. Pass --start-from {DEFAULT}.")
        unfreeze = "--config.model.freeze_encoder=false"
        if config.model.freeze_encoder and config.model.summary_dropout:
            raise UserError(f"model.summary_dropout needs {unfreeze}.")
        if config.model.freeze_encoder and config.cluster.kind != "none":
            raise UserError(f"An adapter trains on one host. Many hosts need {unfreeze}.")

    @classmethod
    def frozen_parts(cls, config: ModelConfig) -> tuple[str, ...]:
        return ("embedding", "encoder", "pooler", "classifier") if config.freeze_encoder else ()

    def setup(self) -> None:
        self.encoder = Encoder(self.architecture, self.compute.dtype, self.config.dropout)
        self.pooler = nn.Dense(self.architecture.features)
        self.classifier = nn.Dense(STARS)
        self.adapter = Adapter()

    def __call__(self, batch: Batch, *, train: bool) -> Rating:
        encoding = self.encode(batch, train=train) if batch.encoding is None else batch.encoding
        logits, distance = self.adapter(jnp.asarray(encoding))
        penalty = jnp.broadcast_to(self.config.adapter_penalty * distance, logits.shape[:1])
        return Rating(logits, extra_loss=penalty)

    def encode(self, batch: Batch, *, train: bool = False) -> Float[Array, "batch features"]:
        """All that the adapter needs of a review."""
        text = joined(batch.summary, batch.review)
        text = text._replace(ids=text.ids[:, : self.pair_width(batch)])
        text = _without_middle(text, self.architecture.positions - 2)
        text = with_ends(text, self.architecture)
        lengths = jnp.asarray(text.lengths)
        states = self.states(self.encoder, text, lengths, batch, train=train)
        logits = self.classifier(jnp.tanh(self.pooler(first_states(states))))
        return jnp.concatenate([logits, average_pool(states, lengths)], axis=1)


def _without_middle(text: Tokens, limit: int) -> Tokens:
    """A review within the limit can pass it once its summary is added."""
    # An export's width is symbolic, which `min` can't compare.
    places = jnp.arange(jax.core.min_dim(limit, text.ids.shape[1]))
    excess = jnp.maximum(text.lengths - limit, 0)
    places = jnp.where(places < limit // 2, places, places + excess[:, None])
    return Tokens(jnp.take_along_axis(text.ids, places, axis=1), text.lengths - excess)
