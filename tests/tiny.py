"""A config small enough to compile in seconds, with dropout on."""

from revsum_jax.config import (
    Config,
    DataConfig,
    ModelConfig,
    OptimizerConfig,
    RuntimeConfig,
    TrainConfig,
)


def get_config():
    return Config(
        data=DataConfig(dataset="synthetic", vocab_size=1000, max_review_words=32, buckets=(20,)),
        model=ModelConfig(embedding_size=12, hidden_size=8, layers=1, heads=2, dropout=0.1),
        optimizer=OptimizerConfig(learning_rate=2e-2, warmup_steps=3, decay_epochs=3),
        train=TrainConfig(batch_size=64, max_steps=10, eval_every=25, checkpoint_every=20),
        runtime=RuntimeConfig(devices=1),
    )
