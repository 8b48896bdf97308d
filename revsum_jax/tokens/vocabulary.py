"""Everything that turns text into a model's input: the tokenizer, length limits and vectors."""

import collections
import dataclasses
import hashlib
import io
import json
import math
import random
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np
from etils import epath

from revsum_jax.config import DataConfig
from revsum_jax.errors import UserError
from revsum_jax.layers.transformer import Architecture
from revsum_jax.pretrained.architecture import read_architecture
from revsum_jax.pretrained.tokenizer import read_tokenizer
from revsum_jax.reading.records import Review
from revsum_jax.reading.text import split_words
from revsum_jax.tokens.tokenizers import (
    TOKENIZERS,
    HubTokenizer,
    SubwordTokenizer,
    Tokenizer,
    WordTokenizer,
)
from revsum_jax.tokens.vectors import read_vectors

Item = TypeVar("Item")
TokenLists = list[list[int]]

# SentencePiece learns from a sample of this many reviews, each cut to this many characters.
_SAMPLE_REVIEWS = 100_000
_SAMPLE_CHARACTERS = 1000
_LIMIT_HEADROOM = 1.1  # For texts with more rare words than the average one.
_MAX_PIECES_PER_WORD = 4  # Scripts written without spaces would otherwise ask for thousands.
_PRETRAINED_SUMMARY_TOKENS = 24


@dataclasses.dataclass(frozen=True)
class Vocabulary:
    tokenizer: Tokenizer
    review_limit: int  # In tokens.
    summary_limit: int
    vectors: np.ndarray | None = None  # float32[vocabulary, features]
    coverage: dict[str, float] | None = None  # Share of training "tokens" and "words" with vectors.
    architecture: Architecture | None = None  # Of the transformer that the tokenizer came with.
    reads_ends: bool = False  # Whether a review over the limit loses its middle, or its end.

    def encode(self, reviews: Sequence[Review]) -> tuple[TokenLists, TokenLists]:
        """The reviews' ids and the summaries' ids, cut to the limits."""
        bodies = self.tokenizer.encode([review.review for review in reviews])
        summaries = self.tokenizer.encode([review.summary for review in reviews])
        # The model pools over the review, so a row with only a summary has that read as both.
        bodies = [body or summary for body, summary in zip(bodies, summaries, strict=True)]
        return self.cut(bodies, summaries)

    def cut(self, bodies: TokenLists, summaries: TokenLists) -> tuple[TokenLists, TokenLists]:
        return list(map(self.part_read, bodies)), list(map(self.summary_read, summaries))

    def summary_read(self, tokens: list[Item]) -> list[Item]:
        return tokens[: self.summary_limit]

    def part_read(self, tokens: list[Item]) -> list[Item]:
        """What the model reads of a review, given anything that has an item for each token."""
        if len(tokens) <= self.review_limit:
            return tokens
        end = self.review_limit // 2 if self.reads_ends else 0
        return tokens[: self.review_limit - end] + tokens[len(tokens) - end :]

    def digest(self) -> str:
        digest = hashlib.sha256(self.tokenizer.serialized)
        digest.update(f"{self.review_limit} {self.summary_limit}".encode())
        if self.vectors is not None:
            digest.update(self.vectors.data)
        if self.architecture:
            *sizes, separators = dataclasses.astuple(self.architecture)
            digest.update(json.dumps(sizes).encode() + b"separator" * (separators - 1))
        if self.reads_ends:
            digest.update(b"both ends")
        return digest.hexdigest()

    def save(self, folder: Path | epath.Path) -> None:
        folder.mkdir(exist_ok=True)
        (folder / self.tokenizer.filename).write_bytes(self.tokenizer.serialized)
        if self.vectors is not None:
            with (folder / "vectors.npy").open("wb") as file:
                np.save(file, self.vectors)
        description = {
            "tokenizer": self.tokenizer.filename,
            "review_limit": self.review_limit,
            "summary_limit": self.summary_limit,
            "reads_ends": self.reads_ends,
            "has_vectors": self.vectors is not None,
            "coverage": self.coverage,
            "architecture": self.architecture and self.architecture.as_json(),
            "digest": self.digest(),
        }
        (folder / "vocabulary.json").write_text(json.dumps(description, indent=2))

    @classmethod
    def load(cls, folder: Path | epath.Path) -> "Vocabulary":
        try:
            description = json.loads((folder / "vocabulary.json").read_bytes())
            filename = description["tokenizer"]
            vectors, sizes = None, description.get("architecture")
            if description["has_vectors"]:
                vectors = np.load(io.BytesIO((folder / "vectors.npy").read_bytes()))
            vocabulary = cls(
                TOKENIZERS[filename]((folder / filename).read_bytes()),
                description["review_limit"],
                description["summary_limit"],
                vectors,
                description["coverage"],
                Architecture.from_json(sizes) if sizes else None,
                description.get("reads_ends", False),  # Format 1 has no such key.
            )
            if vocabulary.digest() != description["digest"]:
                raise ValueError("its files have changed since they were saved")
        except (OSError, ValueError, KeyError, TypeError, RuntimeError, EOFError) as error:
            raise UserError(f"The vocabulary in {folder} is damaged: {error}.") from error
        return vocabulary


def learn_subwords(reviews: Iterable[Review], config: DataConfig) -> Vocabulary:
    """Trains SentencePiece, and sets limits in pieces that hold the configured number of words."""
    shortened = ((r.review[:_SAMPLE_CHARACTERS], r.summary[:_SAMPLE_CHARACTERS]) for r in reviews)
    bodies, summaries = zip(*reservoir_sample(shortened, _SAMPLE_REVIEWS), strict=True)
    tokenizer = SubwordTokenizer.train(
        filter(None, bodies + summaries), config.vocab_size, lowercase=config.lowercase
    )
    return Vocabulary(
        tokenizer,
        _limit_in_pieces(tokenizer, bodies, config.max_review_words),
        _limit_in_pieces(tokenizer, summaries, config.max_summary_words),
    )


def learn_words(
    reviews: Iterable[Review], config: DataConfig, vectors_path: Path, common_words: int = 0
) -> Vocabulary:
    """Keeps the reviews' words that have a vector, and the file's first `common_words` words."""
    counts: collections.Counter[str] = collections.Counter()
    for review in reviews:
        counts.update(split_words(f"{review.review} {review.summary}"))
    found = read_vectors(vectors_path, counts, common_words)
    covered = counts.keys() & found.keys()
    if not covered:
        raise UserError(f"{vectors_path} has a vector for none of the training reviews' words.")
    vectors = list(found.values())
    return Vocabulary(
        WordTokenizer.from_words(found),
        config.max_review_words,
        config.max_summary_words,
        vectors=np.stack([np.zeros_like(vectors[0]), *vectors]),
        coverage={
            "tokens": sum(counts[word] for word in covered) / counts.total(),
            "words": len(covered) / len(counts),
        },
    )


def pretrained_vocabulary(
    model: str, max_tokens: int, *, sliding: bool = False, window: int | None = None
) -> Vocabulary:
    """A checkpoint's own. Only with a `sliding` window may `max_tokens` exceed its positions."""
    path, serialized = read_tokenizer(model)
    try:
        tokenizer = HubTokenizer(serialized)
    except ValueError as error:
        raise UserError(f"{path} is not a tokenizer of BERT's kind: {error}.") from error
    architecture = read_architecture(
        model, tokenizer.start_id, tokenizer.end_id, tokenizer.separators
    )
    if sliding:
        architecture = architecture.as_longformer(max_tokens, window)
    limit = min(max_tokens, architecture.positions) - 2
    return Vocabulary(tokenizer, limit, _PRETRAINED_SUMMARY_TOKENS, architecture=architecture)


def with_pair_limits(vocabulary: Vocabulary, max_tokens: int, summary_tokens: int) -> Vocabulary:
    """For a review and its summary that share a pretrained encoder's `max_tokens`."""
    assert vocabulary.architecture
    total = min(max_tokens, vocabulary.architecture.positions)
    review_limit = total - summary_tokens - 2 - vocabulary.architecture.separators
    if review_limit < 1:
        raise UserError(
            f"A summary of data.max_summary_words={summary_tokens} leaves no room for the review "
            f"in {total} tokens. Lower it, or raise data.max_tokens."
        )
    return dataclasses.replace(vocabulary, review_limit=review_limit, summary_limit=summary_tokens)


def with_shared_limit(vocabulary: Vocabulary, max_tokens: int, summary_tokens: int) -> Vocabulary:
    """For a model that makes one text of the two, and itself cuts what its positions can't hold."""
    assert vocabulary.architecture
    limit = min(max_tokens, vocabulary.architecture.positions) - 2
    summary_limit = min(summary_tokens, max(1, limit // 2))
    return dataclasses.replace(vocabulary, review_limit=limit, summary_limit=summary_limit)


def tokens_read(parts: TokenLists, part_read: Callable[[list[int]], list[int]]) -> np.ndarray:
    """How many tokens of each word or sentence of a text are left by the cut `part_read`."""
    owners = part_read([place for place, ids in enumerate(parts) for _ in ids])
    return np.bincount(np.array(owners, int), minlength=len(parts))


def reservoir_sample(items: Iterable[Item], size: int) -> list[Item]:
    """A uniform sample of a stream, the same on every call. The stream may be sorted."""
    rng = random.Random(0)
    sample: list[Item] = []
    for seen, item in enumerate(items, 1):
        if seen <= size:
            sample.append(item)
        elif (slot := int(rng.random() * seen)) < size:
            sample[slot] = item
    return sample


def _limit_in_pieces(tokenizer: Tokenizer, texts: Sequence[str], words: int) -> int:
    texts = texts[:: max(1, len(texts) // 10_000)]
    piece_count = sum(map(len, tokenizer.encode(texts)))
    word_count = sum(len(split_words(text)) for text in texts)
    pieces_per_word = min(max(piece_count / max(word_count, 1), 1), _MAX_PIECES_PER_WORD)
    return math.ceil(words * pieces_per_word * _LIMIT_HEADROOM)
