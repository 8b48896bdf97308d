"""Why a classifier gave a rating: each part's effect, and its attention by word (figure 6)."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import numpy as np

from revsum_jax.corpus.arrays import encode_split, gather_batch
from revsum_jax.inference.effects import Unit, effects
from revsum_jax.inference.predictor import Predictor
from revsum_jax.reading.records import Review
from revsum_jax.tokens.vocabulary import tokens_read

THRESHOLD = 50  # The paper shows the words that score this much or more.
NOTABLE_EFFECT = 0.05  # In stars. Smaller ones go unmarked.


class _Words(NamedTuple):
    words: list[str]
    tokens: np.ndarray  # How many tokens of each the model read.


class Explainer:
    def __init__(self, predictor: Predictor) -> None:
        self._predictor, self._run = predictor, predictor.run
        self._attention = self._run.compiled("attention")

    def explain(self, record: Review, unit: Unit | None = None) -> dict[str, Any]:
        """The prediction, its "effects", and in "attention" a heat map for each layer and head."""
        given, [(record, prediction)] = record, self._predictor.stream([record])
        shown = {"review": given.review, "summary": record.summary}
        why: dict[str, Any] = {"effects": None, "attention": []}
        if prediction["rating"]:
            why = {
                "effects": effects(self._predictor, record, unit),
                "attention": self._maps(record),
            }
        return {"model": self._run.model.config.name, **prediction, **shown, **why}

    def _maps(self, record: Review) -> list[dict[str, Any]]:
        split, shapes = encode_split(self._run.vocabulary, [record]), self._run.shapes
        [width] = shapes.width_for(split.review.lengths)
        only_row = np.zeros(1, np.int32)
        batch = gather_batch(split, only_row, shapes.padded(width), shapes.summary_width)
        attention = jax.device_get(self._attention(batch))

        vocabulary = self._run.vocabulary
        review = self._words(record.review or record.summary, vocabulary.part_read)
        summary = self._words(record.summary, vocabulary.summary_read)
        joint = _Words(review.words + summary.words, np.append(review.tokens, summary.tokens))
        texts = {"review": review, "summary": summary, "joint": joint}
        return [
            {"name": name, "text": text, "head": head, **_heat_map(texts[text], by_token)}
            for (name, text), weights in attention.items()
            for head, by_token in enumerate(weights[:, 0].T, 1)
        ]

    def _words(self, text: str, part_read: Callable[[list[int]], list[int]]) -> _Words:
        # Neither tokenizer makes a token across a space, so words can be counted one by one.
        words = text.split()
        return _Words(words, tokens_read(self._run.vocabulary.tokenizer.encode(words), part_read))


def _heat_map(text: _Words, by_token: np.ndarray) -> dict[str, Any]:
    """A word's weight is its tokens' sum. Its score rescales that: the least 0, the most 100."""
    owners = np.repeat(np.arange(len(text.words)), text.tokens)
    weights = np.bincount(owners, by_token[: len(owners)], minlength=len(text.words))
    read = text.tokens > 0
    above_least = weights - weights.min(where=read, initial=1)
    spread = above_least.max(where=read, initial=0)
    # Equal weights single out no word, unless there is only one.
    flat = 100.0 if read.sum() == 1 and weights.any() else 0.0
    scores = 100 * above_least / spread if spread > 1e-6 else np.full(len(weights), flat)

    def where_read(values: np.ndarray) -> Iterator[float | None]:
        return (v if is_read else None for v, is_read in zip(values.tolist(), read, strict=True))

    return {
        "words": text.words,
        "weights": list(where_read(weights.round(7))),
        "scores": list(where_read(scores.round(1))),
    }
