"""Star ratings from review texts and their summaries.

The public surface is the names in `__all__`, `revsum_jax.config` and the `revsum` command.
"""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from revsum_jax.errors import UserError

if TYPE_CHECKING:
    from revsum_jax.inference.predictor import Predictor
    from revsum_jax.inference.summarizer import Summarizer

__all__ = ["UserError", "__version__", "load", "load_summarizer"]
__version__ = "0.1.0"


def load(
    run: str | os.PathLike[str],
    *,
    batch_size: int | None = None,
    summarizer: str | os.PathLike[str] | None = None,
    replace_summaries: bool = False,
) -> Predictor:
    """Opens a classifier's run folder at its best dev checkpoint.

    Args:
        run: The folder that `revsum train` wrote, local or `gs://`.
        batch_size: Reviews per device call; by default the run's batch size, up to 256.
        summarizer: A run that writes the summaries that are missing.
        replace_summaries: Whether it writes all of them.
    """
    # Imported here so that `revsum --help` and config files don't wait for JAX.
    from revsum_jax.inference.loaded_run import LoadedRun
    from revsum_jax.inference.predictor import Predictor

    writer = None if summarizer is None else load_summarizer(summarizer, batch_size=batch_size)
    return Predictor(LoadedRun(run, batch_size), writer, replace=replace_summaries)


def load_summarizer(run: str | os.PathLike[str], *, batch_size: int | None = None) -> Summarizer:
    """As `load`, for a run of `pointer_generator`, `hssc` or `sahssc`."""
    from revsum_jax.inference.loaded_run import LoadedRun
    from revsum_jax.inference.summarizer import Summarizer

    return Summarizer(LoadedRun(run, batch_size))
