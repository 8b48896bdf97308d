"""DecSum's default decision function: a small BiLSTM that learns from single Yelp reviews."""

from revsum_jax.config import (
    Config,
    DataConfig,
    ModelConfig,
    OptimizerConfig,
    RuntimeConfig,
    TrainConfig,
)


def get_config() -> Config:
    return Config(
        data=DataConfig(
            dataset="yelp", vocab_size=8000, max_review_words=400, buckets=(48, 96, 160, 288)
        ),
        model=ModelConfig(name="bilstm_regressor", embedding_size=64, hidden_size=48),
        optimizer=OptimizerConfig(
            learning_rate=5e-3, warmup_steps=50, decay_epochs=2, max_gradient_norm=1.0
        ),
        train=TrainConfig(batch_size=64, epochs=2, bucket_run=1, eval_every=200),
        # The search takes the logarithm of tiny differences, which bfloat16 would round away.
        runtime=RuntimeConfig(precision="float32"),
    )
