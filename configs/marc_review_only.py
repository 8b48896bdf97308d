"""`marc_best` without the summary: what a model of its size and training makes of reviews alone."""

from revsum_jax.config import Config, load_config


def get_config() -> Config:
    settings = {"model.name": "review_pool", "model.layers": 2, "model.summary_dropout": 0.0}
    return load_config("marc_best", settings)
