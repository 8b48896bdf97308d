"""Where a config's reviews come from: local files, a SNAP download or the synthetic corpus."""

import functools
import importlib.util
from collections.abc import Callable, Iterator
from pathlib import PurePath
from typing import NamedTuple

from revsum_jax.config import DataConfig
from revsum_jax.data import synthetic
from revsum_jax.data.downloads import fetch_snap
from revsum_jax.data.readers import count_rows, identity_of, usable_reviews
from revsum_jax.data.records import Review
from revsum_jax.data.splits import PAPER_HOLDOUT, SPLITS, paper_split, random_split
from revsum_jax.errors import UserError

_MARC_HELP = (
    "MARC can't be downloaded automatically. Get dataset_en_train.json, dataset_en_dev.json and "
    "dataset_en_test.json (gzipped or not) from a copy of the Multilingual Amazon Reviews Corpus, "
    "and pass them as --config.data.path, --config.data.dev_path and --config.data.test_path."
)


class Source(NamedTuple):
    name: str  # For messages and results.
    identity: object  # JSON that changes whenever the reviews or their split would.
    read: Callable[[], Iterator[tuple[str, Review]]]  # Streams (split, review), again and again.
    vocabulary_from: "Source | None" = None  # The reviews that this one was made from.
    group_splits: Callable[[], dict[str, str]] | None = None  # By id, if split by business.


def open_source(config: DataConfig) -> Source:
    if config.path and config.dev_path and config.test_path:
        return _three_files([config.path, config.dev_path, config.test_path], config)
    if config.path:
        return _one_file(config.path, config)
    if config.dataset == "synthetic":
        return Source("synthetic", ["synthetic", config.split_seed], lambda: _synthetic(config))
    if config.dataset == "marc":
        raise UserError(_MARC_HELP)
    if config.dataset in (None, "yelp"):
        raise UserError("This config names no reviews. Pass --config.data.path=FILE.")
    assert config.dataset
    return _snap(config.dataset, config)


def _three_files(paths: list[str], config: DataConfig) -> Source:
    def read() -> Iterator[tuple[str, Review]]:
        for split, path in zip(SPLITS, paths, strict=True):
            yield from ((split, review) for _, review in usable_reviews(path, config))

    return Source(PurePath(paths[0]).name, [identity_of(path, config) for path in paths], read)


def _one_file(path: str, config: DataConfig) -> Source:
    row_count = functools.cache(lambda: count_rows(path, config))

    def read() -> Iterator[tuple[str, Review]]:
        split_of: Callable[[int], str] = paper_split
        if config.split == "random":
            split_of = random_split(row_count(), config.split_seed)
        index = 0
        for index, review in usable_reviews(path, config):
            yield split_of(index), review
        if config.split == "paper" and index < 2 * PAPER_HOLDOUT:
            raise UserError(
                f"The paper's split holds out the first {2 * PAPER_HOLDOUT:,} rows, and {path} has "
                "no reviews after them. Pass --config.data.split=random."
            )

    return Source(
        PurePath(path).name, [identity_of(path, config), config.split, config.split_seed], read
    )


def _snap(category: str, config: DataConfig) -> Source:
    path = fetch_snap(category, config.snap_url)
    local = _one_file(str(path), config)

    def read() -> Iterator[tuple[str, Review]]:
        try:
            # The builder's splits are the paper's, and reading them back takes TensorFlow.
            if config.split == "paper" and importlib.util.find_spec("tensorflow"):
                from revsum_jax.data.snap import read_category

                yield from read_category(category, config.snap_url)
            else:
                yield from local.read()
        except UserError as error:
            raise UserError(f"{error} Delete that file to download it again.") from error

    return local._replace(read=read)


def _synthetic(config: DataConfig) -> Iterator[tuple[str, Review]]:
    for index, review in enumerate(synthetic.reviews(6000, config.split_seed)):
        yield paper_split(index), review
