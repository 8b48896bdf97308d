"""Guards dev and test against a run that helps to train another, and may have seen them."""

import logging
from pathlib import Path

from revsum_jax.config import DataConfig
from revsum_jax.errors import UserError

logger = logging.getLogger(__name__)


def object_to_other_split(helper: str, theirs: DataConfig, ours: DataConfig, data: str) -> None:
    """Refuses another split of the same reviews. Of other reviews it can only warn."""
    if _origin(theirs) == _origin(ours):
        raise UserError(
            f"The {helper} learned from another training split of {data} "
            f"(data.split={theirs.split}, data.split_seed={theirs.split_seed}), which "
            "may hold this run's dev and test reviews. Train both on one split."
        )
    logger.warning(
        "The %s learned from other reviews. If they include this run's dev or test "
        "reviews, its scores will be too high.",
        helper,
    )


def _origin(config: DataConfig) -> str | None:
    return Path(config.path).name if config.path else config.dataset
