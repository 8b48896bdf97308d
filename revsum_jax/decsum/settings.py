"""The budget of an extract, and what the search weighs."""

import dataclasses
from typing import Literal

from pydantic import NonNegativeFloat, PositiveInt

from revsum_jax.config.fields import check_fields

DEFAULT_WORDS = 50
SENTENCE_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
BART_MODEL = "facebook/bart-large-cnn"
OBJECTIVES = ("reader", "paper")
METHODS = ("decsum", "random", "lead", "integrated_gradients", "attention", "presumm", "bart")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings:
    objective: Literal["reader", "paper"] = "reader"
    words: PositiveInt | None = None  # With neither budget, DEFAULT_WORDS.
    sentences: PositiveInt | None = None
    alpha: NonNegativeFloat = 1.0  # Faithfulness.
    beta: NonNegativeFloat = 1.0  # Representativeness.
    gamma: NonNegativeFloat = 1.0  # Redundancy.
    sample: PositiveInt | None = None  # The most reviews of a group to read.
    beam_size: PositiveInt | None = None

    def __post_init__(self) -> None:
        check_fields(self)

    @property
    def beam(self) -> int:
        """The paper's is narrow, since its search has the model read every candidate."""
        return self.beam_size or (4 if self.objective == "paper" else 64)

    @property
    def max_words(self) -> float:
        return self.words or (float("inf") if self.sentences else DEFAULT_WORDS)

    @property
    def max_sentences(self) -> float:
        return self.sentences or float("inf")
