"""The extractive baselines. Each ranks the sentences, and takes in that order whatever fits."""

import itertools
import re
import zlib
from collections.abc import Callable, Sequence

import numpy as np

from revsum_jax.corpus.arrays import encode_split
from revsum_jax.corpus.plan import Shapes, predict_split
from revsum_jax.decsum.decision import RegressorDecision
from revsum_jax.decsum.document import Document
from revsum_jax.decsum.settings import Settings
from revsum_jax.inference.loaded_run import LoadedRun
from revsum_jax.reading.records import Review
from revsum_jax.tokens.vocabulary import tokens_read

Merits = list[np.ndarray]  # For each document, a number for each sentence. Higher goes first.


def fill(
    document: Document, merits: np.ndarray, settings: Settings, *, block_trigrams: bool = False
) -> list[int]:
    chosen: list[int] = []
    seen: set[tuple[str, ...]] = set()
    for index in np.argsort(-merits, kind="stable").tolist():
        words = re.findall(r"\w+", document.sentences[index].lower()) if block_trigrams else []
        trigrams = set(zip(words, words[1:], words[2:], strict=False))
        if document.room_for(np.array([chosen], int), settings)[0, index] and not trigrams & seen:
            chosen.append(index)
            seen |= trigrams
    return sorted(chosen)


def by_place(documents: Sequence[Document]) -> Merits:
    return [np.zeros(len(document.sentences)) for document in documents]


def by_chance(documents: Sequence[Document]) -> Merits:
    """Seeded by a document's text, so the rest of its file makes no difference."""
    seeds = (zlib.crc32(" ".join(each.sentences).encode()) for each in documents)
    return [
        np.random.RandomState(seed).rand(len(document.sentences))
        for seed, document in zip(seeds, documents, strict=True)
    ]


def by_attribution(
    decision: RegressorDecision,
    attribute: Callable[[Sequence[str]], list[np.ndarray]],
    documents: Sequence[Document],
) -> Merits:
    """The size of the mean attribution of a sentence's tokens. One that was cut off has none."""
    joins, vocabulary = decision.run.manifest.config.data.join_reviews, decision.run.vocabulary
    rows = [
        row for each in documents for row in ([each.sentences] if joins else each.reviews) if row
    ]
    merits = []
    attributions = attribute([" ".join(row) for row in rows]) if rows else []
    for (first, *others), values in zip(rows, attributions, strict=True):
        # With its space, since RoBERTa's tokens hold the one before them.
        pieces = vocabulary.tokenizer.encode([first, *(f" {s}" for s in others)])
        counts = tokens_read(pieces, vocabulary.part_read)
        for own in np.split(values, np.cumsum(counts))[:-1]:
            merits.append(abs(own.mean()) if own.size else -np.inf)
    return _by_document(merits, documents)


class ByExtractor:
    """Scores each review's sentences apart, as the extractor saw them in training."""

    def __init__(self, run: LoadedRun) -> None:
        run.require("extract")
        self._vocabulary, self._forward = run.vocabulary, run.compiled("predict")
        self._shapes = Shapes.by_tokens(run.shapes.review_widths, run.vocabulary, on_cpu=2048)

    def __call__(self, documents: Sequence[Document]) -> Merits:
        reviews = [review for document in documents for review in document.reviews if review]
        split = encode_split(self._vocabulary, [Review("\n".join(each), "") for each in reviews])
        scores = predict_split(self._forward, split, self._shapes).tolist() if reviews else []
        merits = [
            merit
            for review, own in zip(reviews, scores, strict=True)
            for merit in itertools.islice(
                itertools.chain(own, itertools.repeat(-np.inf)), len(review)
            )
        ]
        return _by_document(merits, documents)


def _by_document(merits: Sequence[float], documents: Sequence[Document]) -> Merits:
    return np.split(np.array(merits), np.cumsum([len(each.sentences) for each in documents]))[:-1]
