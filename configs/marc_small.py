"""`marc` at 128 units, so that a sweep of every model fits two cores."""

from revsum_jax.config import Config, load_config


def get_config() -> Config:
    return load_config("marc", {"model.embedding_size": 128, "model.hidden_size": 128})
