"""The teacher of `marc_best`: RoBERTa, with 125 million parameters. It wants an accelerator."""

from revsum_jax.config import Config, load_config


def get_config() -> Config:
    settings = {
        "model.pretrained": "FacebookAI/roberta-base",
        "optimizer.learning_rate": 4e-5,
        "optimizer.decay_epochs": 2,
        "train.epochs": 2,
    }
    return load_config("marc_minilm", settings)
