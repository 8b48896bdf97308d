"""The review-centric model of Yang et al. 2020 (section 4.3), and its mirror image."""

import flax.linen as nn
import jax.numpy as jnp

from revsum_jax.batch import Batch
from revsum_jax.config import Config
from revsum_jax.kernels import Inputs
from revsum_jax.kernels.interface import as_array
from revsum_jax.layers.attention import AttentionInference, check_heads
from revsum_jax.layers.masking import average_pool
from revsum_jax.models.base import Recurrent, Text, tokens_of
from revsum_jax.models.classifier import Classifier, Rating


class ReviewCentric(Recurrent, Classifier):
    """Encodes one text once, and lets it guide every layer of the other's encoder."""

    centre: Text = "review"
    guide: Text = "summary"

    options = Recurrent.options | {"model.heads", "model.residual", "model.project_between_layers"}
    default_layers = 2

    @classmethod
    def check(cls, config: Config) -> None:
        super().check(config)
        check_heads(config.model.heads, 2 * config.model.hidden_size, "twice model.hidden_size")

    @property
    def padding_is_free(self) -> bool:
        as_in_paper = self.config.residual == "states" and not self.config.project_between_layers
        return self.compute.is_native and as_in_paper

    @property
    def rates_the_summary(self) -> bool:
        return self.centre == "summary"

    @nn.compact
    def __call__(self, batch: Batch, *, train: bool) -> Rating:
        config, rows = self.config, jnp.asarray(batch.rows)

        ids, lengths = map(jnp.asarray, tokens_of(batch, self.guide))
        states = self.bilstm(f"{self.guide}_lstm", self.embedding(ids), lengths, batch, train=train)
        guide = average_pool(states, lengths)

        ids, lengths = map(jnp.asarray, tokens_of(batch, self.centre))
        inputs: Inputs = self.embedding(ids)
        attention = {}
        for layer in range(self.layers):
            if layer > 0 and config.project_between_layers:
                project = nn.Dense(self.embedding.features, name=f"projection_{layer}")
                inputs = project(as_array(inputs))
            states = self.bilstm(f"{self.centre}_lstm_{layer}", inputs, lengths, batch, train=train)
            states, weights = AttentionInference(  # Equations 3 and 4.
                config.heads, config.dropout, config.residual, name=f"attention_{layer}"
            )(states, lengths, guide, rows, train=train)
            inputs, attention[f"layer {layer + 1}", self.centre] = states, weights

        return Rating(self.classify(average_pool(states, lengths)), attention)
