"""Tells the texts that a model can read from those that it would only guess at."""

import collections
import functools
import math
import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

from revsum_jax.corpus.arrays import Split, split_of
from revsum_jax.reading.records import Review
from revsum_jax.tokens.vocabulary import Vocabulary

# A vocabulary knows a script if that has this share of its letters, or this many. An English one
# has a few Cyrillic letters too, and no use for them.
_KNOWN_SHARE, _KNOWN_LETTERS = 0.01, 1000
_PLACEHOLDER = re.compile(r"#?n/?a|nan|null|none|#[a-z]+[?!]", re.IGNORECASE)  # For a missing text.


class Reading(NamedTuple):
    reviews: list[Review]  # Without the review texts that are illegible.
    split: Split
    has_summary: list[bool]  # A legible one.
    truncated: list[bool]


class Reader:
    """A text is legible if half its letters are in known scripts, and it has a token that says
    something: one with a letter, or a symbol such as an emoji that the vocabulary has whole.
    """

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        spellings = vocabulary.tokenizer.spellings()
        self._telling = [any(map(_tells, spelling)) for spelling in spellings]
        letters = collections.Counter(map(_script, filter(str.isalpha, "".join(spellings))))
        enough = min(_KNOWN_LETTERS, _KNOWN_SHARE * letters.total())
        self._scripts = {script for script, count in letters.items() if count >= enough}

    def read(self, reviews: Sequence[Review]) -> Reading:
        vocabulary, encode = self._vocabulary, self._vocabulary.tokenizer.encode
        texts, titles = [each.review for each in reviews], [each.summary for each in reviews]
        bodies, summaries, reviews = encode(texts), encode(titles), list(reviews)
        has_summary = list(map(self._is_legible, titles, summaries))
        for index, text in enumerate(texts):
            if not self._is_legible(text, bodies[index]):
                # As in training, a summary without a review is read as both.
                bodies[index] = summaries[index] if has_summary[index] else []
                reviews[index] = reviews[index]._replace(review="")
        room = vocabulary.architecture.positions - 2 if vocabulary.architecture else math.inf
        truncated = [
            len(body) > min(vocabulary.review_limit, room - len(summary))
            or len(summary) > vocabulary.summary_limit
            for body, summary in zip(bodies, summaries, strict=True)
        ]
        split = split_of(vocabulary, reviews, vocabulary.cut(bodies, summaries))
        return Reading(reviews, split, has_summary, truncated)

    def legible(self, texts: Sequence[str]) -> list[bool]:
        return list(map(self._is_legible, texts, self._vocabulary.tokenizer.encode(texts)))

    def _is_legible(self, text: str, ids: list[int]) -> bool:
        if _PLACEHOLDER.fullmatch(text) or not any(self._telling[token] for token in ids):
            return False
        if text.isascii() and "LATIN" in self._scripts:
            return True
        letters = list(filter(str.isalpha, unicodedata.normalize("NFKC", text)))
        return 2 * sum(_script(letter) in self._scripts for letter in letters) >= len(letters)


@functools.cache
def _script(letter: str) -> str:
    return unicodedata.name(letter, "UNNAMED").split()[0]


def _tells(character: str) -> bool:
    return character.isalpha() or (
        unicodedata.category(character) == "So" and character != "\ufffd"
    )
