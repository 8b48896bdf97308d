"""Where a config's reviews come from: local files, a SNAP download or the synthetic corpus."""

import functools
import importlib.util
import itertools
from collections.abc import Callable, Iterable, Iterator
from pathlib import PurePath
from typing import NamedTuple

from revsum_jax.config import DataConfig
from revsum_jax.corpus import synthetic
from revsum_jax.corpus.splits import PAPER_HOLDOUT, REPEAT, paper_split, random_split
from revsum_jax.errors import UserError
from revsum_jax.reading.downloads import fetch_snap
from revsum_jax.reading.fingerprints import Repeats
from revsum_jax.reading.readers import identity_of, usable_reviews
from revsum_jax.reading.records import Review, Skipped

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
    rated: "Source | None" = None  # This one without the text that was added for a teacher.


def open_source(config: DataConfig) -> Source:
    if config.path and config.dev_path and config.test_path:
        return _three_files([config.path, config.dev_path, config.test_path], config)
    if config.path:
        return _one_file(config.path, config)
    if config.dataset == "synthetic":
        identity = ["synthetic", config.split_seed, config.reader_version]
        return Source("synthetic", identity, lambda: marking_repeats(_synthetic(config), config))
    if config.dataset == "marc":
        raise UserError(_MARC_HELP)
    if config.dataset in (None, "yelp"):
        raise UserError("This config names no reviews. Pass --config.data.path=FILE.")
    assert config.dataset
    return _snap(config.dataset, config)


def marking_repeats(
    rows: Iterable[tuple[str, Review]], config: DataConfig
) -> Iterator[tuple[str, Review]]:
    """A training review whose text came before, in any split, goes to `REPEAT`."""
    repeats = Repeats()
    for split, review in rows:
        is_copy = config.reader_version > 1 and not repeats.is_new(review)
        yield REPEAT if is_copy and split == "train" else split, review


def _three_files(paths: list[str], config: DataConfig) -> Source:
    def rows() -> Iterator[tuple[str, Review]]:
        # The held-out files come first, so that it is the training copies that go.
        for split, path in (("dev", paths[1]), ("test", paths[2]), ("train", paths[0])):
            yield from ((split, x) for _, x in usable_reviews(path, config, numbered=True))

    identity = [identity_of(path, config) for path in paths]
    return Source(PurePath(paths[0]).name, identity, lambda: marking_repeats(rows(), config))


def _one_file(path: str, config: DataConfig) -> Source:
    def placed(skipped: Skipped) -> Iterator[tuple[int | None, Review]]:
        """Each review with its index among the rows that aren't repeats. A repeat has none."""
        repeats = Repeats()
        for index, review in usable_reviews(path, config, skipped, numbered=True):
            is_copy = config.reader_version > 1 and not repeats.is_new(review)
            yield None if is_copy else index - repeats.count, review

    @functools.cache
    def counts() -> tuple[int, int]:
        """The distinct reviews, and the unusable rows that take part in the split."""
        skipped = Skipped()
        distinct = sum(index is not None for index, _ in placed(skipped))
        # Where most rows are unrated, dev and test would get few reviews among their rows.
        return distinct, skipped.counts.total() * (skipped.counts.total() <= skipped.kept)

    def at_random() -> Iterator[tuple[str, Review]]:
        distinct, unusable = counts()
        split_of, ordinals = random_split(distinct + unusable, config.split_seed), itertools.count()
        for index, review in placed(Skipped()):
            place = index if unusable or index is None else next(ordinals)
            yield REPEAT if place is None else split_of(place), review

    def as_in_paper() -> Iterator[tuple[str, Review]]:
        index = 0
        for index, review in usable_reviews(path, config, numbered=True):
            yield paper_split(index), review
        if index < 2 * PAPER_HOLDOUT:
            raise UserError(
                f"The paper's split holds out the first {2 * PAPER_HOLDOUT:,} rows, and {path} has "
                "no reviews after them. Pass --config.data.split=random."
            )

    def for_folds() -> Iterator[tuple[str, Review]]:
        """Cross-validation tests on every review, so none is kept back for that."""
        for split, review in at_random():
            yield "train" if split == "test" else split, review
            if split != REPEAT:
                yield "test", review

    def read() -> Iterator[tuple[str, Review]]:
        if config.split == "paper":
            return marking_repeats(as_in_paper(), config)
        return at_random() if config.split == "random" else for_folds()

    identity = [identity_of(path, config), config.split, config.split_seed]
    return Source(PurePath(path).name, identity, read)


def _snap(category: str, config: DataConfig) -> Source:
    path = fetch_snap(category, config.snap_url)
    local = _one_file(str(path), config)

    def read() -> Iterator[tuple[str, Review]]:
        try:
            # The builder's splits are the paper's, and reading them back takes TensorFlow.
            as_built = config.split == "paper" and config.reader_version > 1
            if as_built and importlib.util.find_spec("tensorflow"):
                from revsum_jax.corpus.snap import read_category

                yield from marking_repeats(read_category(category, config.snap_url), config)
            else:
                yield from local.read()
        except UserError as error:
            raise UserError(f"{error} Delete that file to download it again.") from error

    return local._replace(read=read)


def _synthetic(config: DataConfig) -> Iterator[tuple[str, Review]]:
    for index, review in enumerate(synthetic.reviews(6000, config.split_seed)):
        yield paper_split(index), review._replace(row=index + 1)
