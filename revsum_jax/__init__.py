"""Star ratings from review texts and their summaries.

The public surface is the names in `__all__`, `revsum_jax.config` and the `revsum` command.
"""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from revsum_jax.errors import UserError

if TYPE_CHECKING:
    from revsum_jax.inference.predictor import Predictor

__all__ = ["UserError", "__version__", "load"]
__version__ = "0.1.0"


def load(run: str | os.PathLike[str], *, batch_size: int | None = None) -> Predictor:
    """Opens a run folder at its best dev checkpoint.

    Args:
        run: The folder that `revsum train` wrote, local or `gs://`.
        batch_size: Reviews per device call; by default the run's batch size, up to 256.
    """
    # Imported here so that `revsum --help` and config files don't wait for JAX.
    from revsum_jax.inference.predictor import Predictor

    return Predictor(run, batch_size)
