"""What DecSum's decision function learns from: groups whose future rating is known."""

import functools
import gzip
import json
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from revsum_jax.batch import STARS
from revsum_jax.config import DataConfig
from revsum_jax.corpus.sources import Source
from revsum_jax.corpus.splits import REPEAT, group_split
from revsum_jax.errors import UserError
from revsum_jax.reading.downloads import fetch_snap
from revsum_jax.reading.groups import Group, business_file, businesses_in, read_groups
from revsum_jax.reading.readers import identity_of
from revsum_jax.reading.records import Review
from revsum_jax.system.cache import cached_folder, file_digest

_YELP_HELP = (
    "The Yelp Open Dataset can't be downloaded automatically, since Yelp asks you to accept its "
    "terms. Get it from Yelp, and pass --config.data.path=yelp_academic_dataset_review.json, with "
    "yelp_academic_dataset_business.json beside it."
)


def open_group_source(config: DataConfig) -> Source:
    path = _review_file(config)
    businesses = business_file(path, config.business_path) if config.category else None
    chosen = [file_digest(businesses), config.category] if businesses else None
    eligible = [identity_of(path, config), chosen, config.future_reviews]

    def gather(folder: Path) -> None:
        among = (
            businesses_in(config.category, businesses) if config.category and businesses else None
        )
        ids = []
        with gzip.open(folder / "groups.gz", "wt", compresslevel=1) as file:
            for group in read_groups(path, config.future_reviews, config, among=among):
                if knows_future(group, config.first_reviews, config.future_reviews):
                    ids.append(group.id)
                    file.write(json.dumps(group) + "\n")
        (folder / "ids.json").write_text(json.dumps(ids))

    @functools.cache
    def folder() -> Path:
        return cached_folder("groups", [*eligible, config.first_reviews], gather)

    def splits() -> dict[str, str]:
        ids = json.loads((folder() / "ids.json").read_bytes())
        return group_split(ids, config.split_seed, config.future_reviews)

    def read() -> Iterator[tuple[str, Review]]:
        split_of = splits()
        with gzip.open(folder() / "groups.gz") as lines:
            for group in (Group(*json.loads(line)) for line in lines):
                split = split_of[group.id]
                yield from ((split, row) for row in _rows(group, split, config))
                yield from [(REPEAT, Review("", ""))] * group.repeats

    identity = [*eligible, config.first_reviews, config.join_reviews, config.split_seed]
    return Source(Path(path).name, identity, read, group_splits=splits)


def knows_future(group: Group, first: int, future: int) -> bool:
    """Whether it has all the ratings to predict, and some text to predict them from."""
    return len(group.ratings) >= future and any(group.reviews[:first])


def _review_file(config: DataConfig) -> str:
    if config.dev_path:
        raise UserError("Reviews are split by business here, so give data.path alone.")
    if config.path:
        return config.path
    if config.dataset == "yelp":
        raise UserError(_YELP_HELP)
    if config.dataset in (None, "marc", "synthetic"):
        raise UserError("Pass --config.data.path=FILE, with reviews of businesses or products.")
    assert config.dataset
    return str(fetch_snap(config.dataset, config.snap_url))


def _rows(group: Group, split: str, config: DataConfig) -> Iterator[Review]:
    first, future = slice(config.first_reviews), _shares(group.ratings)
    if config.join_reviews:
        text = " ".join(filter(None, group.reviews[first]))
        yield Review(text, "", product=group.id, rating_shares=future)
        return
    # All of a training group's reviews teach their own ratings. A held-out group is only asked.
    used = slice(None) if split == "train" else first
    for text, rating in zip(group.reviews[used], group.ratings[used], strict=True):
        if text:
            yield Review(
                text, "", rating, group.id, _shares([rating]) if split == "train" else future
            )


def _shares(ratings: Sequence[int]) -> tuple[float, ...]:
    return tuple((np.bincount(ratings, minlength=STARS + 1)[1:] / len(ratings)).tolist())
