"""Movies & TV, with the paper's settings."""

from revsum_jax.config import Config, DataConfig, ModelConfig


def get_config() -> Config:
    return Config(
        data=DataConfig(
            dataset="movies", split="paper", vectors="glove.840B.300d", long_reviews="start"
        ),
        model=ModelConfig(heads=2),
    )
