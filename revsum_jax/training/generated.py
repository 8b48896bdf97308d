"""A source whose summaries are a summarizer's, for `data.summarizer`."""

import gzip
from collections.abc import Iterator
from pathlib import Path

from revsum_jax.cache import cached_folder
from revsum_jax.config import DataConfig
from revsum_jax.data.corpus import prepare_corpus
from revsum_jax.data.records import Review
from revsum_jax.data.sources import Source
from revsum_jax.inference.loaded_run import LoadedRun
from revsum_jax.inference.summarizer import Summarizer
from revsum_jax.progress import progress
from revsum_jax.training.held_out import object_to_other_split


def with_generated_summaries(real: Source, config: DataConfig) -> Source:
    """They are generated on first use, and then cached."""
    assert config.summarizer
    summarizer = Summarizer(LoadedRun(config.summarizer))
    _check_held_out(summarizer, real, config)
    identity = [real.identity, summarizer.run.digest()]

    def generate(folder: Path) -> None:
        reviews = progress((review for _, review in real.read()), "Summarizing", "reviews")
        with gzip.open(folder / "summaries.gz", "wt", encoding="utf-8") as file:
            file.writelines(f"{summary}\n" for _, summary in summarizer.stream(reviews))

    def read() -> Iterator[tuple[str, Review]]:
        path = cached_folder("summaries", identity, generate) / "summaries.gz"
        with gzip.open(path, "rt", encoding="utf-8") as lines:
            for (split, review), line in zip(real.read(), lines, strict=True):
                yield split, review._replace(summary=line.strip())

    return Source(real.name, identity, read, vocabulary_from=real)


def _check_held_out(summarizer: Summarizer, real: Source, config: DataConfig) -> None:
    """A summarizer that learned from a test review's title can hand its rating to the model."""
    manifest = summarizer.run.manifest
    digests = prepare_corpus(real, summarizer.run.vocabulary).digests
    if digests["train"] != manifest.data_digests["train"]:
        helper = f"summarizer {config.summarizer}"
        object_to_other_split(helper, manifest.config.data, config, real.name)
