"""A config that defines its own model: `revsum train --config examples/own_model.py`."""

import flax.linen as nn

from revsum_jax.config import Config, DataConfig, ModelConfig, OptimizerConfig, TrainConfig
from revsum_jax.extend import Batch, Classifier, Rating, Recurrent, max_pool, register_model


class MaxPooling(Recurrent, Classifier):
    """One BiLSTM over the review and its summary, and then each feature's largest value."""

    @nn.compact
    def __call__(self, batch: Batch, *, train: bool) -> Rating:
        states, lengths = self.encode("joint", batch, train=train)
        return Rating(self.classify(max_pool(states, lengths)))


register_model("max_pooling", MaxPooling)


def get_config() -> Config:
    return Config(
        data=DataConfig(dataset="synthetic", vocab_size=1000, max_review_words=32, buckets=()),
        model=ModelConfig(name="max_pooling", embedding_size=32, hidden_size=32),
        optimizer=OptimizerConfig(learning_rate=1e-2),
        train=TrainConfig(epochs=3),
    )
