"""A student's training text: the rated reviews, and more that only its teacher rates."""

import dataclasses
import itertools
from collections.abc import Iterator

from revsum_jax.config import DataConfig, TeacherConfig
from revsum_jax.data.augmentation import Augmenter
from revsum_jax.data.readers import identity_of, usable_reviews
from revsum_jax.data.records import Review
from revsum_jax.data.sources import Source, marking_repeats
from revsum_jax.data.splits import AUGMENTED
from revsum_jax.data.vocabulary import reservoir_sample

_DONORS = 200_000  # The reviews held in memory to lend their parts.


def with_transfer_text(rated: Source, config: TeacherConfig, options: DataConfig) -> Source:
    """Only the training split grows, and the vocabulary stays that of the rated reviews."""
    copies = config.augmented_copies
    path = config.unlabelled_path
    if not (path or copies):
        return rated

    def real() -> Iterator[tuple[str, Review]]:
        if not path:
            return rated.read()
        unrated = (("train", review) for review in _unrated(path, options))
        return marking_repeats(itertools.chain(rated.read(), unrated), options)

    def augmented() -> Iterator[tuple[str, Review]]:
        training = (review for split, review in real() if split == "train")
        augment = Augmenter(reservoir_sample(training, _DONORS), seed=0)
        for split, review in real():
            yield split, review
            if split == "train":
                yield from ((AUGMENTED, augment(review)) for _ in range(copies))

    identity = [rated.identity, "transfer", path and identity_of(path, options), copies]
    return Source(
        rated.name, identity, augmented if copies else real, rated.vocabulary_from or rated
    )


def _unrated(path: str, options: DataConfig) -> Iterator[Review]:
    reviews = usable_reviews(
        path, dataclasses.replace(options, rating_column=None), needs_ratings=False
    )
    return (review._replace(rating=0) for _, review in reviews)
