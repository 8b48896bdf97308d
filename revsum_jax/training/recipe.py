"""The config of `revsum train FILE`: one rule, with its schedule scaled to the file."""

import logging
import math
from collections.abc import Mapping
from typing import Any

from revsum_jax.config import Config, DataConfig
from revsum_jax.config.fields import flatten, with_overrides
from revsum_jax.corpus.splits import held_out_size
from revsum_jax.errors import UserError
from revsum_jax.pretrained.star_models import DEFAULT
from revsum_jax.reading.fingerprints import Repeats
from revsum_jax.reading.readers import usable_reviews
from revsum_jax.runs.checkpoints import committed_steps
from revsum_jax.runs.folder import RunFolder
from revsum_jax.runs.hub import STARS_CONFIG, open_run
from revsum_jax.system.storage import Name
from revsum_jax.training.resume import with_inherited_reading

logger = logging.getLogger(__name__)

SMALL_FILE = 3000  # With fewer reviews, a test split of a tenth would leave over ±5 points.

_LARGE_FILE = 50_000
_FROM_SCRATCH = (
    "The hub model will read all %s reviews, which takes a CPU a long time. So many are enough to "
    "train from scratch, far sooner and a few points less accurately: add `--config marc_small`."
)
_BATCH, _LEAST_STEPS, _LEAST_EPOCHS = 256, 600, 30
_FINE_TUNING = {
    "train.batch_size": 16,
    "train.epochs": 2,
    "optimizer.decay_epochs": 2.0,
    "optimizer.learning_rate": 2e-5,
    "optimizer.warmup_steps": 50,
    "optimizer.max_gradient_norm": 1.0,
    "model.dropout": 0.1,
}


def config_for_file(
    path: str, overrides: Mapping[str, Any], workdir: Name, *, as_teacher: bool = False
) -> Config:
    folder, config = RunFolder(workdir), starting_config(path, overrides)
    resumes = bool(committed_steps(folder.checkpoints))
    if "train.start_from" in overrides and not resumes:
        check_start(config)
    # Otherwise the download waits, so that a fault in the file shows at once.
    if "train.start_from" in overrides or resumes:
        config = with_inherited_reading(config, folder)
    if not config.model.freeze_encoder:
        return with_overrides(config, _FINE_TUNING | dict(overrides))
    data, count = config.data, count_reviews(config.data)
    if count >= _LARGE_FILE and not (resumes or as_teacher):
        logger.info(_FROM_SCRATCH, f"{count:,}")
    has_split = data.dev_path or config.teacher or overrides.get("data.split", "folds") != "folds"
    is_small = count < SMALL_FILE and not has_split
    held_out = 0 if data.dev_path else held_out_size(count) * (1 if is_small else 2)
    scaled = schedule(count - held_out) | {"data.split": "folds" if is_small else "random"}
    return with_overrides(config, kept_on_resuming(scaled, folder) | dict(overrides))


def kept_on_resuming(scaled: dict[str, Any], folder: RunFolder) -> dict[str, Any]:
    """A run's own values, so that if its file has changed, the refusal names that."""
    if not committed_steps(folder.checkpoints):
        return scaled
    stored = flatten(folder.read_manifest().config)
    return {name: stored[name] for name in scaled}


def count_reviews(data: DataConfig) -> int:
    """The rated ones, without repeats."""
    assert data.path
    repeats = Repeats()
    return sum(repeats.is_new(review) for _, review in usable_reviews(data.path, data))


def starting_config(path: str, overrides: Mapping[str, Any]) -> Config:
    usual = {"data.path": path, "train.start_from": DEFAULT, "train.calibrate": True}
    return with_overrides(STARS_CONFIG, usual | dict(overrides))


def check_start(config: Config) -> None:
    assert config.train.start_from
    if (name := open_run(config.train.start_from).read_manifest().config.model.name) != "stars":
        raise UserError(
            f"{config.train.start_from} is a {name} model, and without --config this command "
            "adapts a hub model or a run that started from one."
        )


def schedule(reviews: int) -> dict[str, Any]:
    """Takes an adapter to its optimum on so many training reviews, and scores it only there."""
    epoch_steps = math.ceil(reviews / _BATCH)
    epochs = max(_LEAST_EPOCHS, math.ceil(_LEAST_STEPS / epoch_steps))
    return {
        "model.adapter_penalty": 1 / reviews,
        "optimizer.learning_rate": 0.03,
        "optimizer.decay_epochs": float(epochs),
        "optimizer.final_rate_fraction": 0.0,
        "train.batch_size": _BATCH,
        "train.bucket_run": 16,
        "train.epochs": epochs,
        **dict.fromkeys(["train.eval_every", "train.checkpoint_every"], epochs * epoch_steps),
        "train.log_every": 100,
        "runtime.devices": 1,
    }
