"""Tokenised reviews as flat arrays with offsets: in memory, on disk or on a device."""

import hashlib
import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np

from revsum_jax.batch import FILLER_ROW, PADDING_ID, STARS, AnyArray, Batch, Tokens
from revsum_jax.reading.records import Review
from revsum_jax.tokens.vocabulary import TokenLists, Vocabulary


class FlatTexts(NamedTuple):
    tokens: AnyArray  # Every text's ids end to end, then one padding id, so it is never empty.
    starts: AnyArray  # int[texts]
    lengths: AnyArray  # int32[texts]


class Split(NamedTuple):
    review: FlatTexts
    summary: FlatTexts
    labels: AnyArray  # int32[texts], stars minus one
    rating_shares: AnyArray | None = None  # float32[texts, stars]
    teacher: AnyArray | None = None  # As in `Batch`. It is kept with the run, not with the tokens.
    encoding: AnyArray | None = None  # As in `Batch`.


def gather_batch(split: Split, rows: AnyArray, review_width: int, summary_width: int) -> Batch:
    """Pads rows into a batch, or a stack of batches. Runs on NumPy, and on JAX under `jit`."""
    xp = rows.__array_namespace__()
    real = rows != FILLER_ROW

    def pad(texts: FlatTexts, width: int) -> Tokens:
        lengths = xp.where(real, texts.lengths[rows], 0)
        positions, last = xp.arange(width), len(texts.tokens) - 1
        inside = positions < lengths[..., None]
        indices = xp.where(inside, texts.starts[rows][..., None] + positions, last)
        return Tokens(texts.tokens[indices].astype(xp.int32), lengths)

    texts = pad(split.review, review_width), pad(split.summary, summary_width)
    others = (None if x is None else x[rows] for x in split[3:])
    return Batch(*texts, xp.where(real, split.labels[rows], 0), rows, *others)


def take_rows(split: Split, rows: np.ndarray) -> Split:
    review, summary = (FlatTexts(x.tokens, x.starts[rows], x.lengths[rows]) for x in split[:2])
    others = (None if x is None else x[rows] for x in split[3:])
    return Split(review, summary, split.labels[rows], *others)


def without_summaries(split: Split) -> Split:
    lengths = np.zeros_like(split.summary.lengths)
    return split._replace(summary=split.summary._replace(lengths=lengths))


def encode_split(vocabulary: Vocabulary, reviews: Sequence[Review]) -> Split:
    """Tokenises reviews in memory."""
    return split_of(vocabulary, reviews, vocabulary.encode(reviews))


def split_of(
    vocabulary: Vocabulary, reviews: Sequence[Review], encoded: tuple[TokenLists, TokenLists]
) -> Split:
    dtype = token_dtype(vocabulary)
    review, summary = (
        _texts(_flatten([*ids, [PADDING_ID]], dtype), _lengths(ids)) for ids in encoded
    )
    labels = np.array([each.rating - 1 for each in reviews], np.int32)
    shares = np.array([each.rating_shares for each in reviews], np.float32)
    return Split(review, summary, labels, shares if shares.size else None)


def append_split(prefix: Path, split: Split) -> None:
    """Adds to the files that start with `prefix`, so that a corpus is written piece by piece."""
    for field, texts in (("review", split.review), ("summary", split.summary)):
        with prefix.with_suffix(f".{field}.tokens").open("ab") as file:
            file.truncate(max(0, file.tell() - texts.tokens.itemsize))  # The closing padding id.
            file.write(texts.tokens.tobytes())
        _append(prefix.with_suffix(f".{field}.lengths"), texts.lengths)
    _append(prefix.with_suffix(".labels"), split.labels)
    if split.rating_shares is not None:
        _append(prefix.with_suffix(".shares"), split.rating_shares)


def map_split(prefix: Path, vocabulary: Vocabulary) -> Split:
    """Memory-maps what `append_split` wrote."""
    review, summary = (
        _texts(
            np.memmap(prefix.with_suffix(f".{field}.tokens"), token_dtype(vocabulary), "r"),
            np.fromfile(prefix.with_suffix(f".{field}.lengths"), np.int32),
        )
        for field in ("review", "summary")
    )
    labels, path = (
        np.fromfile(prefix.with_suffix(".labels"), np.int32),
        prefix.with_suffix(".shares"),
    )
    shares = np.fromfile(path, np.float32).reshape(len(labels), STARS) if path.exists() else None
    return Split(review, summary, labels, shares)


def split_digest(split: Split) -> str:
    """Equal for the same reviews in the same order, whatever file or layout they came from."""
    digest = hashlib.sha256()
    for array in jax.tree.leaves(split):
        digest.update(array.data)
    return digest.hexdigest()


def token_dtype(vocabulary: Vocabulary) -> type[np.integer]:
    return np.uint16 if vocabulary.tokenizer.vocab_size <= 2**16 else np.int32


def _texts(tokens: np.ndarray, lengths: np.ndarray) -> FlatTexts:
    if lengths.sum() + 1 != len(tokens):
        raise ValueError("the tokens and their lengths disagree")
    return FlatTexts(np.asarray(tokens), np.cumsum(lengths, dtype=np.int64) - lengths, lengths)


def _flatten(ids: TokenLists, dtype: type[np.integer]) -> np.ndarray:
    return np.fromiter(itertools.chain.from_iterable(ids), dtype)


def _lengths(ids: TokenLists) -> np.ndarray:
    return np.fromiter(map(len, ids), np.int32)


def _append(path: Path, array: AnyArray) -> None:
    with path.open("ab") as file:
        file.write(array.tobytes())
