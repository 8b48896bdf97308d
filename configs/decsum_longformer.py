"""Hsu and Tan's decision function: a Longformer over a restaurant's first ten reviews, joined."""

from revsum_jax.config import Config, DataConfig, ModelConfig, OptimizerConfig, TrainConfig


def get_config() -> Config:
    return Config(
        data=DataConfig(
            dataset="yelp", join_reviews=True, max_tokens=3000, buckets=(1022, 1534, 2046)
        ),
        model=ModelConfig(
            name="longformer", pretrained="allenai/longformer-base-4096", dropout=0.1
        ),
        optimizer=OptimizerConfig(
            learning_rate=5e-5, warmup_steps=500, decay_epochs=3, max_gradient_norm=1.0
        ),
        train=TrainConfig(batch_size=4, epochs=3, bucket_run=1, eval_every=500),
    )
