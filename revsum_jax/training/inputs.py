"""The reviews and the vocabulary that a config's model learns from."""

import dataclasses
import gzip
import math
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from revsum_jax.config import Config, DataConfig
from revsum_jax.config.fields import Mark, flatten
from revsum_jax.config.schema import ROLES
from revsum_jax.corpus.sources import Source
from revsum_jax.corpus.splits import REPEAT
from revsum_jax.errors import UserError
from revsum_jax.inference.loaded_run import LoadedRun
from revsum_jax.inference.summarizer import Summarizer
from revsum_jax.reading.readers import read_rows
from revsum_jax.reading.records import Review
from revsum_jax.runs.hub import open_run
from revsum_jax.system.cache import cached_folder
from revsum_jax.system.progress import progress
from revsum_jax.tasks.registry import registered, task_for
from revsum_jax.tokens.vocabulary import Vocabulary


def source_for(config: Config) -> Source:
    return task_for(config).source(lambda real: _with_generated_summaries(real, config.data))


def vocabulary_for(source: Source, config: Config) -> Vocabulary:
    task, ancestor = task_for(config), config.train.start_from
    vocabulary = _inherited(ancestor, config) if ancestor else task.new_vocabulary(source)
    return task.with_limits(vocabulary)


def columns_read(config: DataConfig, needs: Collection[str]) -> tuple[str, ...]:
    """Those of `data.path` that have names, as in `data.known_columns`."""
    rows = read_rows(config.path, config, needs) if config.path else ()
    columns = next((row.columns_read() for row in rows if not row.problem), {})
    named = ((role, name) for role in ROLES for name in columns.get(role, ()))
    return tuple(f"{role}:{name}" for role, name in named if not name.isdecimal())


def _with_generated_summaries(real: Source, config: DataConfig) -> Source:
    """They are generated on first use, and then cached."""
    if not config.summarizer:
        return real
    summarizer = Summarizer(LoadedRun(config.summarizer))
    identity = [real.identity, summarizer.run.digest()]

    def generate(folder: Path) -> None:
        used = (review for split, review in real.read() if split != REPEAT)
        reviews = progress(used, "Summarizing", "reviews")
        with gzip.open(folder / "summaries.gz", "wt", encoding="utf-8") as file:
            file.writelines(f"{summary}\n" for _, summary in summarizer.stream(reviews))

    def read() -> Iterator[tuple[str, Review]]:
        path = cached_folder("summaries", identity, generate) / "summaries.gz"
        with gzip.open(path, "rt", encoding="utf-8") as lines:
            for split, review in real.read():
                yield split, review._replace(summary="" if split == REPEAT else next(lines).strip())

    return Source(real.name, identity, read, vocabulary_from=real)


def _inherited(ancestor: str, config: Config) -> Vocabulary:
    """The vocabulary of a run whose model must have the same structure."""
    folder = open_run(ancestor)
    theirs = folder.read_manifest().config
    entry = registered(theirs.model.name)

    def structure(config: Config) -> dict[str, Any]:
        layers = config.model.layers or getattr(entry.model, "default_layers", None)
        return flatten(config, Mark.STRUCTURAL) | {"model.layers": layers}

    before, now = structure(theirs), structure(config)
    if changed := [name for name in now if name in entry.options and before[name] != now[name]]:
        flags = " ".join(f"--config.{name}={before[name]}" for name in changed)
        raise UserError(f"train.start_from={ancestor} is another model. Pass {flags}.")
    vocabulary, old, new = Vocabulary.load(folder.vocabulary), theirs.data, config.data
    if vocabulary.architecture:  # Its limits are in tokens, and its task sets them.
        return vocabulary
    review = math.ceil(vocabulary.review_limit * new.max_review_words / old.max_review_words)
    summary = math.ceil(vocabulary.summary_limit * new.max_summary_words / old.max_summary_words)
    return dataclasses.replace(vocabulary, review_limit=review, summary_limit=summary)
