"""The baselines that encode each of their texts apart and then pool (sections 4.2.1 and 4.2.2)."""

import flax.linen as nn
import jax.numpy as jnp

from revsum_jax.batch import Batch
from revsum_jax.layers.masking import average_pool_together
from revsum_jax.layers.self_attention import TokenScores, attention_pool, redundancy
from revsum_jax.models.base import Recurrent, Text
from revsum_jax.models.classifier import Classifier, Rating


class Pooling(Recurrent, Classifier):
    texts: tuple[Text, ...]

    @property
    def reads_summary(self) -> bool:
        return self.texts != ("review",)

    @property
    def rates_the_summary(self) -> bool:
        return self.texts == ("summary",)


class AveragePooling(Pooling):
    @nn.compact
    def __call__(self, batch: Batch, *, train: bool) -> Rating:
        encoded = [self.encode(text, batch, train=train) for text in self.texts]
        return Rating(self.classify(average_pool_together(*encoded)))


class SelfAttention(Pooling):
    options = Pooling.options | {"model.attention_rows", "model.attention_penalty"}

    @nn.compact
    def __call__(self, batch: Batch, *, train: bool) -> Rating:
        config, pooled, attention = self.config, [], {}
        for text in self.texts:
            states, lengths = self.encode(text, batch, train=train)
            scores = TokenScores(config.hidden_size, config.attention_rows, name=f"{text}_scores")
            vector, attention["self-attention", text] = attention_pool(
                states, lengths, scores(states)
            )
            pooled.append(vector)
        penalty = config.attention_penalty * sum(map(redundancy, attention.values()))
        return Rating(self.classify(jnp.stack(pooled).mean(axis=0)), attention, penalty)
