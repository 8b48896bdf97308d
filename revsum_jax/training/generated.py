"""A source whose summaries are a summarizer's, for `data.summarizer`."""

import gzip
from collections.abc import Iterator
from pathlib import Path

from revsum_jax.cache import cached_folder
from revsum_jax.config import DataConfig
from revsum_jax.data.records import Review
from revsum_jax.data.sources import Source
from revsum_jax.data.splits import REPEAT
from revsum_jax.inference.loaded_run import LoadedRun
from revsum_jax.inference.summarizer import Summarizer
from revsum_jax.progress import progress


def with_generated_summaries(real: Source, config: DataConfig) -> Source:
    """They are generated on first use, and then cached."""
    assert config.summarizer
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
