"""DecSum and its baselines behind one signature. A model is loaded when it is first needed."""

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from revsum_jax.decsum import baselines
from revsum_jax.decsum.bart import Bart
from revsum_jax.decsum.decision import RunDecision
from revsum_jax.decsum.document import Document, TextFunction
from revsum_jax.decsum.search import search
from revsum_jax.decsum.sentence_vectors import SentenceVectors
from revsum_jax.decsum.settings import BART_MODEL, METHODS, SENTENCE_MODEL, Settings
from revsum_jax.errors import UserError
from revsum_jax.inference.loaded_run import LoadedRun


class Extract(NamedTuple):
    sentences: list[str]
    indices: list[int]  # In the document. Empty for an abstractive summary.


Method = Callable[[Sequence[Document]], list[Extract]]


class Methods:
    def __init__(
        self,
        decision: TextFunction,
        sentence_model: str | TextFunction = SENTENCE_MODEL,
        extractor: str | None = None,
        bart_model: str = BART_MODEL,
    ) -> None:
        self.run = decision if isinstance(decision, RunDecision) else None
        self.decision = decision
        self.vectors = (
            _lazily(sentence_model) if isinstance(sentence_model, str) else sentence_model
        )
        self._extractor, self._bart_model = extractor, bart_model

    def available(self) -> list[str]:
        """Those that need nothing more than was given, and no large download."""
        with_run = ["integrated_gradients", "attention"] if self.run else []
        return ["decsum", "random", "lead", *with_run, *["presumm"] * bool(self._extractor)]

    def method(self, name: str, settings: Settings) -> Method:
        if name == "bart":
            bart = Bart(self._bart_model)
            return lambda documents: [Extract(bart(each, settings), []) for each in documents]
        merits_of = None if name == "decsum" else self._ranking(name)

        def extract(documents: Sequence[Document]) -> list[Extract]:
            if merits_of:
                fill = functools.partial(baselines.fill, block_trigrams=name == "presumm")
                chosen = list(
                    map(fill, documents, merits_of(documents), [settings] * len(documents))
                )
            else:
                chosen = search(documents, self.decision, self.vectors, settings)
            return [
                Extract([document.sentences[index] for index in indices], indices)
                for document, indices in zip(documents, chosen, strict=True)
            ]

        return extract

    def _ranking(self, name: str) -> Callable[[Sequence[Document]], baselines.Merits]:
        if name not in METHODS:
            raise UserError(f"The method must be one of {', '.join(METHODS)}, not {name!r}.")
        if name in ("random", "lead"):
            return baselines.by_chance if name == "random" else baselines.by_place
        if name == "presumm":
            if not self._extractor:
                raise UserError("presumm needs --extractor, a run of `--config extractor`.")
            return baselines.ByExtractor(LoadedRun(self._extractor))
        if not self.run:
            raise UserError(f"{name} looks inside the model, so it needs a run, not a function.")
        return functools.partial(baselines.by_attribution, self.run, getattr(self.run, name))


def _lazily(sentence_model: str) -> TextFunction:
    load = functools.cache(lambda: SentenceVectors(sentence_model))

    def vectors(texts: Sequence[str]) -> np.ndarray:
        return load()(texts)

    return vectors
