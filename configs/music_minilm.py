"""Musical Instruments, fine-tuned from a finished run of `marc_minilm`."""

from revsum_jax.config import Config, load_config


def get_config() -> Config:
    settings = {
        "data.dataset": "music",
        "data.split": "paper",
        "data.buckets": (33, 49, 73),
        "optimizer.learning_rate": 5e-5,
        "optimizer.warmup_steps": 10,
        "train.start_from": "runs/marc_best/teacher",
    }
    return load_config("marc_minilm", settings)
