"""The reviews that a benchmark trains on: a sample of `data.path`, or seeded stand-ins."""

import dataclasses
import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from revsum_jax.batch import PADDING_ID
from revsum_jax.config import Config
from revsum_jax.corpus import synthetic
from revsum_jax.corpus.arrays import FlatTexts, Split, encode_split
from revsum_jax.errors import UserError
from revsum_jax.reading.readers import usable_reviews
from revsum_jax.reading.records import Review
from revsum_jax.reading.text import split_words
from revsum_jax.tasks.registry import lstm_units, task_for
from revsum_jax.tokens.tokenizers import WordTokenizer
from revsum_jax.tokens.vocabulary import Vocabulary, learn_subwords, reservoir_sample

_SAMPLE_REVIEWS = 20_000

# A review's mean tokens, and the deviation of their logarithm. Toys, Sports and Movies take the
# paper's mean words at 1.16 tokens a word; the rest was measured on Movies, Music and MARC files.
_REVIEW_LENGTHS = {
    "toys": (116, 0.85),
    "sports": (101, 0.85),
    "movies": (187, 1.1),
    "music": (105, 0.85),
    "marc": (39, 0.87),
}
_SUMMARY_LENGTHS = (5, 0.7)


class Workload(NamedTuple):
    origin: str  # "real" or "synthetic"
    vocabulary: Vocabulary
    split: Split


def build_workload(config: Config) -> Workload:
    """Needs no download: random numbers stand in for pretrained vectors."""
    data, name = config.data, config.model.name
    if not lstm_units(config.model) or "decide" in task_for(config).uses:
        raise UserError(f"bench times BiLSTMs that rate or summarize, and {name} is not one.")
    if data.path:
        stream = (review for _, review in usable_reviews(data.path, data))
        reviews = reservoir_sample(stream, _SAMPLE_REVIEWS)
    elif data.dataset == "synthetic":
        reviews = list(synthetic.reviews(_SAMPLE_REVIEWS, config.seed))
    else:
        reviews = _stand_ins(config)
    # Stand-ins are drawn token by token already, so they need no SentencePiece.
    has_text = data.path or data.dataset == "synthetic"
    subwords = has_text and not data.vectors
    vocabulary = learn_subwords(reviews, data) if subwords else _whole_words(reviews, config)
    origin = "real" if data.path else "synthetic"
    return Workload(origin, vocabulary, encode_split(vocabulary, reviews))


def with_review_length(workload: Workload, length: int) -> Workload:
    """The same tokens, cut into reviews of exactly this length."""
    tokens, count = workload.split.review.tokens[:-1], len(workload.split.labels)
    review = FlatTexts(
        np.append(np.resize(tokens, count * length), tokens.dtype.type(PADDING_ID)),
        length * np.arange(count),
        np.full(count, length, np.int32),
    )
    vocabulary = dataclasses.replace(workload.vocabulary, review_limit=length)
    return Workload("synthetic", vocabulary, workload.split._replace(review=review))


def _stand_ins(config: Config) -> list[Review]:
    """Log-normal lengths like the domain's, and tokens whose frequencies follow Zipf's law."""
    rng = np.random.default_rng(config.seed)
    words = np.array([f"w{rank}" for rank in range(config.data.vocab_size)])

    def text(mean: float, deviation: float) -> str:
        length = max(1, round(rng.lognormal(math.log(mean) - deviation**2 / 2, deviation)))
        return " ".join(words[(len(words) ** rng.random(length)).astype(int) - 1].tolist())

    lengths = _REVIEW_LENGTHS[config.data.dataset or "movies"]
    return [
        Review(text(*lengths), text(*_SUMMARY_LENGTHS), int(stars))
        for stars in rng.integers(1, 6, _SAMPLE_REVIEWS)
    ]


def _whole_words(reviews: Iterable[Review], config: Config) -> Vocabulary:
    texts = (f"{review.review} {review.summary}" for review in reviews)
    tokenizer = WordTokenizer.from_words(dict.fromkeys(w for t in texts for w in split_words(t)))
    vectors = None
    if config.data.vectors:
        shape = (tokenizer.vocab_size, config.model.embedding_size)
        vectors = 0.4 * np.random.default_rng(config.seed).standard_normal(shape, np.float32)
    return Vocabulary(
        tokenizer, config.data.max_review_words, config.data.max_summary_words, vectors
    )
