"""Trains a small BiLSTM on MARC without a teacher, with one change at a time, and scores it on dev.

python benchmarks/ablations.py TRAIN DEV TEST [VARIANT ...]
"""

import json
import sys
from pathlib import Path
from typing import Any

from revsum_jax.config import load_config
from revsum_jax.system.host import prepare_host
from revsum_jax.training.experiment import run_experiment

# Over `marc_small`, which has 128 units and two epochs of linear decay.
BASE = {
    "data.max_review_words": 128,
    "data.buckets": (16, 24, 32, 48, 64, 96),
    "model.embeddings_from": "sentence-transformers/all-MiniLM-L6-v2",
    "model.dropout": 0.1,
    "model.summary_dropout": 0.15,
    "optimizer.weight_decay": 0.05,
    "optimizer.average_steps": 500,
    "train.calibrate": True,
    "train.eval_every": 0,  # Only the last step is scored, so that no variant is lucky.
}
VARIANTS: dict[str, dict[str, Any]] = {
    "base": {},
    "another_seed": {"seed": 1},
    "random_embeddings": {"model.embeddings_from": None},
    "no_average": {"optimizer.average_steps": None},
    "constant_rate": {"optimizer.decay_epochs": None},
    "constant_rate_no_average": {"optimizer.decay_epochs": None, "optimizer.average_steps": None},
    "no_blanks": {"model.summary_dropout": 0.0},
    "wide_embeddings": {"model.embedding_size": 256},
    "192_units": {"model.embedding_size": 256, "model.hidden_size": 192},
}


def main(train: str, dev: str, test: str, *names: str) -> None:
    files = {"data.path": train, "data.dev_path": dev, "data.test_path": test}
    for name in names or VARIANTS:
        config = load_config("marc_small", files | BASE | VARIANTS[name])
        results = run_experiment(config, Path("runs/ablations", name))
        row = {"variant": name, "parameters": results["parameters"]}
        for split in filter(results.__contains__, ("dev", "dev_without_summaries")):
            row[split] = {key: results[split][key] for key in ("accuracy", "mae", "loss")}
        print(json.dumps(row), flush=True)


if __name__ == "__main__":
    prepare_host()
    main(*sys.argv[1:])
