"""The config of `revsum train FILE --fast`: a small BiLSTM that learns from the adapted model."""

import math
from collections.abc import Mapping
from typing import Any

from revsum_jax.config import (
    Config,
    ModelConfig,
    OptimizerConfig,
    TeacherConfig,
    TrainConfig,
)
from revsum_jax.config.fields import with_overrides
from revsum_jax.errors import UserError
from revsum_jax.pretrained.star_models import DEFAULT, checkpoint_named
from revsum_jax.runs.folder import RunFolder
from revsum_jax.system.storage import Name
from revsum_jax.training.recipe import SMALL_FILE, count_reviews, kept_on_resuming

_STUDENT = Config(
    model=ModelConfig(
        embedding_size=128,
        embeddings_from="sentence-transformers/all-MiniLM-L6-v2",
        hidden_size=64,
        layers=3,
        heads=2,
        dropout=0.1,
        teacher_weight=1.0,
        teacher_temperature=3.0,
    ),
    teacher=TeacherConfig(config=DEFAULT, unrated_rows=True),
    optimizer=OptimizerConfig(
        learning_rate=4e-3,
        warmup_steps=50,
        weight_decay=0.05,
        max_gradient_norm=1.0,
        average_steps=300,
    ),
    train=TrainConfig(batch_size=64, bucket_run=1, log_every=100),
)
_TEXTS_SHOWN, _LEAST_EPOCHS, _MOST_EPOCHS = 500_000, 2, 8
_COPIES_PER_REVIEW, _LEAST_COPIES, _MOST_COPIES = 10, 12_000, 100_000
_LEAST_PIECES, _MOST_PIECES = 2000, 8000


def fast_config(path: str, overrides: Mapping[str, Any], workdir: Name) -> Config:
    given = {"data.path": path, **overrides}
    start = given.pop("train.start_from", DEFAULT)
    if "teacher.run" in given or not checkpoint_named(start):
        raise UserError(
            "--fast adapts its own teacher, so it takes no --teacher, and only a hub: name as "
            "--start-from. Reviews that an earlier run has read are not read again."
        )
    config = with_overrides(_STUDENT, {"teacher.config": start} | given)
    count = count_reviews(config.data)
    copies = min(max(_COPIES_PER_REVIEW * count, _LEAST_COPIES), _MOST_COPIES)
    if "teacher.short_copies" in given:
        copies = config.teacher.short_copies
    texts = count * (1 + config.teacher.augmented_copies) + copies
    epochs = min(max(math.ceil(_TEXTS_SHOWN / texts), _LEAST_EPOCHS), _MOST_EPOCHS)
    scaled = {
        # With a piece for each word that it has seen, it would never learn to read a new one.
        "data.vocab_size": min(max(2 * count, _LEAST_PIECES), _MOST_PIECES),
        "teacher.short_copies": copies,
        "optimizer.decay_epochs": float(epochs),
        "train.epochs": epochs,
        # A small dev split would pick a step, or a temperature, by luck.
        "train.eval_every": 0,
        "train.calibrate": count >= SMALL_FILE,
    }
    return with_overrides(config, kept_on_resuming(scaled, RunFolder(workdir)) | given)
