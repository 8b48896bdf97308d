"""Star ratings from review texts and their summaries.

The public surface is the names in `__all__`, `revsum_jax.config`, `revsum_jax.extend` and the
`revsum` command.
"""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from revsum_jax.errors import UserError
from revsum_jax.version import __version__

if TYPE_CHECKING:
    from revsum_jax.decsum.selector import Selector
    from revsum_jax.inference.predictor import Predictor
    from revsum_jax.inference.summarizer import Summarizer

__all__ = ["UserError", "__version__", "load", "load_selector", "load_summarizer"]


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
        batch_size: Reviews per device call; by default the run's batch size, up to 256. A
            transformer's default goes by the texts' lengths.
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


def load_selector(
    decision: str | os.PathLike[str] | Callable[[list[str]], Any],
    *,
    words: int | None = None,
    sentences: int | None = None,
    alpha: float = 1.0,
    beta: float = 1.0,
    gamma: float = 1.0,
    beam_size: int = 4,
    sentence_model: str | os.PathLike[str] | None = None,
) -> Selector:
    """DecSum, which picks the few sentences that carry many reviews to the same decision.

    Args:
        decision: A regressor's run folder, or any function from a list of texts to their scores.
        words: The budget; 50 unless `sentences` is given.
        sentences: A budget in sentences.
        alpha: The weight of faithfulness to the full text's score.
        beta: The weight of representing the spread of the sentences' scores.
        gamma: The weight of redundancy. At 0 no sentence model is needed.
        beam_size: How many sets the search keeps at each step.
        sentence_model: A Sentence-BERT folder or Hugging Face name. The default,
            all-MiniLM-L6-v2, is downloaded when it is first needed.
    """
    from revsum_jax.decsum.methods import Methods
    from revsum_jax.decsum.selector import Selector, open_decision
    from revsum_jax.decsum.settings import SENTENCE_MODEL, Settings

    settings = Settings(
        words=words, sentences=sentences, alpha=alpha, beta=beta, gamma=gamma, beam_size=beam_size
    )
    methods = Methods(open_decision(decision), os.fspath(sentence_model or SENTENCE_MODEL))
    return Selector(methods, settings)
