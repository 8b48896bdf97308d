"""The budget of an extract, and what the search weighs. The defaults are the paper's."""

import dataclasses
from typing import Annotated

from revsum_jax.config.fields import NonNegative, check_fields
from revsum_jax.config.schema import Count

DEFAULT_WORDS = 50
SENTENCE_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
BART_MODEL = "facebook/bart-large-cnn"
METHODS = ("decsum", "random", "lead", "integrated_gradients", "attention", "presumm", "bart")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings:
    words: Count | None = None  # With neither budget, DEFAULT_WORDS.
    sentences: Count | None = None
    alpha: Annotated[float, NonNegative] = 1.0  # Faithfulness.
    beta: Annotated[float, NonNegative] = 1.0  # Representativeness.
    gamma: Annotated[float, NonNegative] = 1.0  # Redundancy.
    beam_size: Count = 4

    def __post_init__(self) -> None:
        check_fields(self)

    @property
    def max_words(self) -> float:
        return self.words or (float("inf") if self.sentences else DEFAULT_WORDS)

    @property
    def max_sentences(self) -> float:
        return self.sentences or float("inf")
