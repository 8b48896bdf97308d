"""DecSum and its baselines behind one signature. A model is loaded when it is first needed."""

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from revsum_jax.decsum import baselines, paper_search, reader_search
from revsum_jax.decsum.bart import Bart
from revsum_jax.decsum.decision import RegressorDecision, RunDecision
from revsum_jax.decsum.document import Document, Remembering, TextFunction
from revsum_jax.decsum.opinions import OpinionReader
from revsum_jax.decsum.sentence_vectors import SentenceVectors, word_vectors
from revsum_jax.decsum.settings import BART_MODEL, METHODS, SENTENCE_MODEL, Settings
from revsum_jax.errors import UserError
from revsum_jax.inference.loaded_run import LoadedRun


class Extract(NamedTuple):
    sentences: list[str]
    indices: list[int]  # In the document. Empty for an abstractive summary.


Method = Callable[[Sequence[Document]], list[Extract]]


def vectors_for(settings: Settings, sentence_model: str | None) -> TextFunction:
    """With no weight on redundancy, no model is fetched unless one is named."""
    if not (sentence_model or settings.gamma):
        return word_vectors
    model, exact = sentence_model or SENTENCE_MODEL, settings.objective == "paper"
    load = functools.cache(lambda: SentenceVectors(model, exact=exact))

    def vectors(texts: Sequence[str]) -> np.ndarray:
        return load()(texts)

    return vectors


class Methods:
    def __init__(
        self,
        decision: TextFunction,
        vectors: TextFunction,
        extractor: str | None = None,
        bart_model: str = BART_MODEL,
    ) -> None:
        self.run = decision if isinstance(decision, RunDecision) else None
        self.decision, self.vectors = Remembering(decision), Remembering(vectors)
        self._extractor, self._bart_model = extractor, bart_model

    @functools.cached_property
    def opinions(self) -> OpinionReader:
        return OpinionReader(self.vectors, self.run.neutral if self.run else None)

    def forget(self) -> None:
        """After each chunk of groups."""
        self.decision.forget()
        self.vectors.forget()

    def available(self) -> list[str]:
        """Those that need nothing more than was given, and no large download."""
        looks_inside = isinstance(self.run, RegressorDecision)
        with_run = ["integrated_gradients", "attention"] if looks_inside else []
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
            elif settings.objective == "paper":
                chosen = paper_search.search(documents, self.decision, self.vectors, settings)
            else:
                opinions, error = self.opinions(documents), self.run.error if self.run else None
                chosen = reader_search.search(opinions, self.decision, settings, error)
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
        if not isinstance(self.run, RegressorDecision):
            raise UserError(
                f"{name} looks inside a regressor, so it needs a run such as `decsum_yelp`'s."
            )
        return functools.partial(baselines.by_attribution, self.run, getattr(self.run, name))
