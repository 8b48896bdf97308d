"""A small model on synthetic reviews: no download, and about a minute on a laptop."""

from revsum_jax.config import Config, DataConfig, ModelConfig, OptimizerConfig, TrainConfig


def get_config() -> Config:
    return Config(
        data=DataConfig(dataset="synthetic", vocab_size=1000, buckets=(24, 48, 128)),
        model=ModelConfig(embedding_size=32, hidden_size=32, heads=2, dropout=0.1),
        optimizer=OptimizerConfig(learning_rate=3e-3),
        train=TrainConfig(batch_size=64, epochs=8, checkpoint_every=100),
    )
