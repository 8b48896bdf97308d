"""A TFDS builder for the SNAP 5-core Amazon reviews (He and McAuley 2016)."""

import contextlib
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import tensorflow_datasets as tfds

import revsum_jax.system.tensorflow  # noqa: F401  Keeps TensorFlow off the accelerator.
from revsum_jax.config import DataConfig
from revsum_jax.corpus.splits import SPLITS, paper_split
from revsum_jax.reading.downloads import SNAP_CATEGORIES, fetch_snap
from revsum_jax.reading.readers import usable_reviews
from revsum_jax.reading.records import Review
from revsum_jax.system.cache import cached_folder, file_digest
from revsum_jax.system.progress import progress

_FIELDS = ("review", "summary", "rating", "product", "row")


class AmazonFiveCore(tfds.core.GeneratorBasedBuilder):
    """One category's usable reviews, cleaned, in file order, under the paper's split."""

    VERSION = tfds.core.Version("1.2.0")
    BUILDER_CONFIGS: ClassVar = [
        tfds.core.BuilderConfig(name=name, description=category)
        for name, category in SNAP_CATEGORIES.items()
    ]

    def __init__(self, *, base_url: str = DataConfig.snap_url, **options: Any) -> None:
        self._base_url = base_url
        super().__init__(**options)

    def _info(self) -> Any:
        return tfds.core.DatasetInfo(
            builder=self,
            description="Amazon reviews with their summaries and star ratings, 1996 to 2014.",
            features=tfds.features.FeaturesDict(
                {
                    "review": tfds.features.Text(),
                    "summary": tfds.features.Text(),
                    "rating": np.int32,
                    "product": tfds.features.Text(),
                    "row": np.int32,
                }
            ),
            disable_shuffling=True,
        )

    def _split_generators(self, dl_manager: Any) -> dict[str, Any]:
        path = fetch_snap(self.builder_config.name, self._base_url)
        return {split: self._generate_examples(path, split) for split in SPLITS}

    def _generate_examples(self, path: Path, split: str) -> Iterator[tuple[int, dict[str, Any]]]:
        reviews = usable_reviews(path, numbered=True)
        if split != "train":  # Both held-out splits are at the file's start.
            reviews = itertools.takewhile(lambda item: paper_split(item[0]) != "train", reviews)
        for index, review in progress(reviews, "Building the TFDS dataset", "reviews"):
            if paper_split(index) == split:
                yield index, {name: getattr(review, name) for name in _FIELDS}


def read_category(name: str, base_url: str) -> Iterator[tuple[str, Review]]:
    """Streams (split, review) from the category's TFDS dataset, built on first use."""

    def builder_at(folder: Path) -> AmazonFiveCore:
        return AmazonFiveCore(config=name, base_url=base_url, data_dir=folder)

    def build(folder: Path) -> None:
        tfds.disable_progress_bar()  # Three nested bars, which a log file can't hold.
        # It also prints, and standard output is for results.
        with contextlib.redirect_stdout(None):
            builder_at(folder).download_and_prepare(
                download_config=tfds.download.DownloadConfig(try_download_gcs=False)
            )

    source_digest = file_digest(fetch_snap(name, base_url))
    builder = builder_at(cached_folder("tfds", [name, source_digest], build))
    in_file_order = tfds.ReadConfig(interleave_cycle_length=1, try_autocache=False)
    for split in ("dev", "test", "train"):  # As in the file.
        dataset = builder.as_dataset(split=split, read_config=in_file_order)
        for chunk in dataset.batch(1024).prefetch(2).as_numpy_iterator():
            for body, title, rating, product, row in zip(*map(chunk.get, _FIELDS), strict=True):
                texts = body.decode(), title.decode()
                yield split, Review(*texts, int(rating), product.decode(), row=int(row))
