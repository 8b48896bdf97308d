"""Which way each word or sentence pushes a rating, found by leaving it out."""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np

from revsum_jax.batch import STARS
from revsum_jax.corpus.arrays import encode_split
from revsum_jax.inference.predictor import Predictor
from revsum_jax.reading.records import Review
from revsum_jax.reading.text import count_words, split_sentences
from revsum_jax.tokens.vocabulary import tokens_read

Unit = Literal["word", "sentence"]

# Each part costs a prediction, and in a longer review few single words matter.
_MOST_WORDS = 60


def effects(predictor: Predictor, record: Review, unit: Unit | None = None) -> dict[str, Any]:
    """A part's effect is the expected rating with it, less that without it."""
    vocabulary = predictor.run.vocabulary
    unit = unit or ("word" if count_words(record.review) <= _MOST_WORDS else "sentence")
    cut = str.split if unit == "word" else split_sentences
    parts = {"summary": cut(record.summary), "review": cut(record.review)}
    limits: dict[str, Callable[[list[int]], list[int]]] = {
        "summary": vocabulary.summary_read,
        "review": vocabulary.part_read,
    }
    # The others stay out, or a removal would bring text in from past the limit.
    read = [
        (text, int(place))
        for text in parts
        for place in np.flatnonzero(
            tokens_read(vocabulary.tokenizer.encode(parts[text]), limits[text])
        )
    ]

    def without(left_out: tuple[str, int] | None) -> Review:
        kept = [(text, parts[text][place]) for text, place in read if (text, place) != left_out]
        review, summary = (
            " ".join(x for own, x in kept if own == text) for text in ("review", "summary")
        )
        return Review(review, summary)

    split = encode_split(vocabulary, [without(each) for each in (None, *read)])
    whole, *reduced = (predictor.probabilities(split) @ np.arange(1, STARS + 1)).tolist()
    found = {each: round(whole - rating, 4) for each, rating in zip(read, reduced, strict=True)}
    return {"unit": unit} | {
        text: [{"text": part, "effect": found.get((text, place))} for place, part in enumerate(own)]
        for text, own in parts.items()
    }
