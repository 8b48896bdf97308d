"""Star ratings from review texts and their summaries.

The public surface is the names in `__all__`, `revsum_jax.config`, `revsum_jax.extend` and the
`revsum` command.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, Literal

from revsum_jax.errors import UserError
from revsum_jax.version import __version__

if TYPE_CHECKING:
    from revsum_jax.config import Config
    from revsum_jax.decsum.selector import Selector
    from revsum_jax.inference.predictor import Predictor
    from revsum_jax.inference.summarizer import Summarizer

__all__ = [
    "UserError",
    "__version__",
    "evaluate",
    "load",
    "load_selector",
    "load_summarizer",
    "train",
]


def train(
    reviews: Any = None,
    ratings: Iterable[Any] | None = None,
    summaries: Iterable[str | None] | None = None,
    *,
    config: str | os.PathLike[str] | Config | None = None,
    workdir: str | os.PathLike[str] | None = None,
    fast: bool = False,
    start_from: str | os.PathLike[str] | None = None,
    teacher: str | os.PathLike[str] | Iterable[str | os.PathLike[str]] | None = None,
    overrides: Mapping[str, Any] | None = None,
    **file_options: Any,
) -> dict[str, Any]:
    """`revsum train`. Returns the run's `results.json`, with its folder as "run".

    Args:
        reviews: A file's path, a DataFrame, a dict of columns, or the column of review texts.
            A `Config` stands for `config`.
        ratings: The column of stars, beside a column of texts.
        summaries: The column of titles, if there is one. None and NaN are missing values.
        config: A config, or its name or file. Without one, `hub:stars` is adapted to the reviews.
        workdir: The run folder. By default it is in `runs`, and named after the reviews.
        fast: Whether to distil the adapted model into a small BiLSTM, which predicts far faster.
        start_from: A run, an export or a `hub:` name to fine-tune.
        teacher: One to learn from, or several.
        overrides: Config values by dotted name.
        **file_options: The flags for reading files, such as `rating_scale="1-10"`.
    """
    # Imported here so that `revsum --help` and config files don't wait for JAX.
    from revsum_jax import jobs
    from revsum_jax.config import Config
    from revsum_jax.parallel import cluster
    from revsum_jax.training.experiment import run_experiment

    if isinstance(reviews, Config):
        reviews, config = None, reviews
    teachers = [teacher] if isinstance(teacher, str | os.PathLike) else teacher or ()
    settings = dict(overrides or {}) | jobs.naming_runs(start_from, teachers)
    settings |= {f"data.{name}": value for name, value in file_options.items()}
    with jobs.logging_progress(), jobs.file_of(reviews, ratings, summaries) as file:
        workdir = workdir or jobs.default_workdir(file, config, fast=fast)
        settled = jobs.settle_config(file, config, settings, workdir, fast=fast)
        with cluster.joined(settled.cluster):
            return run_experiment(settled, workdir) | {"run": os.fspath(workdir)}


def evaluate(
    run: str | os.PathLike[str] | Predictor,
    reviews: Any,
    ratings: Iterable[Any] | None = None,
    summaries: Iterable[str | None] | None = None,
    *,
    blank_summaries: bool = False,
    **file_options: Any,
) -> dict[str, Any]:
    """`revsum evaluate --json`, for a classifier. The reviews are given as to `train`.

    Args:
        run: As for `load`, or what that returned.
    """
    from revsum_jax import jobs
    from revsum_jax.inference.files import evaluate_ratings

    settings = {f"data.{name}": value for name, value in file_options.items()}
    with jobs.logging_progress(), jobs.file_of(reviews, ratings, summaries) as file:
        if file is None:
            raise UserError("Give the reviews to score the model on.")
        predictor = load(run) if isinstance(run, str | os.PathLike) else run
        options = jobs.reading_options(settings, predictor.run.name)
        return evaluate_ratings(predictor, file, options, blank_summaries=blank_summaries)


def load(
    run: str | os.PathLike[str],
    *,
    batch_size: int | None = None,
    summarizer: str | os.PathLike[str] | None = None,
    replace_summaries: bool = False,
) -> Predictor:
    """Opens a classifier's run folder at its best dev checkpoint, an export or a hub model.

    Args:
        run: The folder that `revsum train` wrote, local or `gs://`. Or `hub:stars`, or
            `hub:OWNER/NAME`, which are downloaded on first use.
        batch_size: Reviews per device call; by default the run's batch size, up to 256. A
            transformer's is 64 on the CPU kernels, and otherwise goes by the texts' lengths.
        summarizer: A run that writes the summaries that are missing.
        replace_summaries: Whether it writes all of them.
    """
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
    objective: Literal["reader", "paper"] = "reader",
    sample: int | None = None,
    alpha: float = 1.0,
    beta: float = 1.0,
    gamma: float = 1.0,
    beam_size: int | None = None,
    sentence_model: str | os.PathLike[str] | None = None,
) -> Selector:
    """DecSum, which picks the few sentences that carry many reviews to the same decision.

    Args:
        decision: Any rating model's run, export or `hub:` name, or a function from a list of texts
            to their scores.
        words: The budget; 50 unless `sentences` is given.
        sentences: A budget in sentences.
        objective: "reader" prefers clear sentences that many reviews echo. "paper" is the paper's.
        sample: The most reviews of a group to read. By default all, or 100 for a transformer.
        alpha: The weight of faithfulness to the full text's score.
        beta: The weight of representing the spread of the sentences' scores.
        gamma: The weight of redundancy. At 0 no sentence model is needed.
        beam_size: How many sets the search keeps at each step: 64, or 4 for the paper's.
        sentence_model: A Sentence-BERT folder or Hugging Face name. The default,
            all-MiniLM-L6-v2, is downloaded when it is first needed.
    """
    from revsum_jax.decsum.decision import open_decision
    from revsum_jax.decsum.methods import Methods, vectors_for
    from revsum_jax.decsum.selector import Selector
    from revsum_jax.decsum.settings import Settings

    settings = Settings(
        objective=objective,
        words=words,
        sentences=sentences,
        alpha=alpha,
        beta=beta,
        gamma=gamma,
        sample=sample,
        beam_size=beam_size,
    )
    vectors = vectors_for(settings, os.fspath(sentence_model) if sentence_model else None)
    return Selector(Methods(open_decision(decision), vectors), settings)
