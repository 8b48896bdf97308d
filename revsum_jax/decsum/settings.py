"""The budget of an extract, and what the search weighs. The defaults are the paper's."""

import dataclasses

from pydantic import NonNegativeFloat, PositiveInt

from revsum_jax.config.fields import check_fields

DEFAULT_WORDS = 50
SENTENCE_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
BART_MODEL = "facebook/bart-large-cnn"
METHODS = ("decsum", "random", "lead", "integrated_gradients", "attention", "presumm", "bart")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings:
    words: PositiveInt | None = None  # With neither budget, DEFAULT_WORDS.
    sentences: PositiveInt | None = None
    alpha: NonNegativeFloat = 1.0  # Faithfulness.
    beta: NonNegativeFloat = 1.0  # Representativeness.
    gamma: NonNegativeFloat = 1.0  # Redundancy.
    beam_size: PositiveInt = 4

    def __post_init__(self) -> None:
        check_fields(self)

    @property
    def max_words(self) -> float:
        return self.words or (float("inf") if self.sentences else DEFAULT_WORDS)

    @property
    def max_sentences(self) -> float:
        return self.sentences or float("inf")
