"""English MARC with RoBERTa, a pretrained encoder of 125 million parameters."""

from revsum_jax.config import Config, load_config


def get_config() -> Config:
    settings = {
        "model.pretrained": "FacebookAI/roberta-base",
        "optimizer.learning_rate": 3e-5,
    }
    return load_config("marc_minilm", settings)
