"""Tells a run that blew up from one that learned."""

import math
import statistics

from revsum_jax.batch import STARS
from revsum_jax.errors import UserError
from revsum_jax.runs.folder import RunFolder
from revsum_jax.runs.metrics_log import training_records
from revsum_jax.system import storage

# Times the loss before training, or a blind guess's if that is higher. A run can come back from
# the first, but not from the second without having lost most of what it could learn.
_BLOWN_UP, _BEYOND_REPAIR = 2, 10
_ADVICE = (
    "In a new --workdir, try a lower optimizer.learning_rate or set optimizer.max_gradient_norm."
)


def non_finite(what: str, step: int) -> UserError:
    return UserError(
        f"Training diverged: non-finite {what} at step {step}. No checkpoint was changed. {_ADVICE}"
    )


def mark_if_diverged(folder: RunFolder, *, beats_a_constant: bool) -> str | None:
    """The cause, for a run that has ended. It goes by the log, so a second try fares the same."""
    if cause := _cause(folder, beats_a_constant):
        folder.results.unlink(missing_ok=True)
        if not beats_a_constant:  # Or else its best checkpoint may be from before the blow-up.
            storage.write_whole(folder.failure, cause)
    return cause


def _cause(folder: RunFolder, beats_a_constant: bool) -> str | None:
    records = training_records(folder)
    if not records:
        return None
    initial = records[0].get("initial_loss", records[0]["loss"])
    usual = max(initial, math.log(STARS))
    peak = max(records, key=lambda record: record["loss"])
    last = statistics.mean(each["loss"] for each in records[-math.ceil(len(records) / 10) :])
    recovered = last <= _BLOWN_UP * usual and beats_a_constant
    if peak["loss"] <= (_BEYOND_REPAIR if recovered else _BLOWN_UP) * usual:
        return None
    return (
        f"Training diverged: the loss rose from {initial:.3g} to {peak['loss']:.3g} by step "
        f"{peak['step']}, and ended at {last:.3g}. {_ADVICE}"
    )
