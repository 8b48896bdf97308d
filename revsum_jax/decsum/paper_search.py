"""Beam search for the paper's objective, in step for many documents so that they share batches."""

from collections.abc import Sequence

import numpy as np

from revsum_jax.decsum import losses
from revsum_jax.decsum.document import Document, TextFunction, in_one_call
from revsum_jax.decsum.settings import Settings

_NOTHING_YET = np.empty((1, 0), int)
_DIGITS = 9  # The Wasserstein distance has exact ties, which rounding errors must not settle.


def search(
    documents: Sequence[Document], decision: TextFunction, vectors: TextFunction, settings: Settings
) -> list[list[int]]:
    """For each document, the finished set of lowest loss. A set is finished when nothing fits."""
    searches = [_Search(document, settings) for document in documents]
    if settings.gamma:
        wanted = [[each.document.sentences[i] for i in each.choosable] for each in searches]
        for each, own in zip(searches, in_one_call(vectors, wanted), strict=True):
            each.set_vectors(own)
    while going := [each for each in searches if len(each.candidates)]:
        texts = [each.texts_to_decide() for each in going]
        for each, predictions in zip(going, in_one_call(decision, texts), strict=True):
            each.advance(predictions)
    return [each.best for each in searches]


class _Search:
    def __init__(self, document: Document, settings: Settings) -> None:
        self.document, self._settings = document, settings
        self.best: list[int] = []
        self._best_loss = np.inf
        self.candidates = document.extensions(_NOTHING_YET, settings)  # int[sets, size]
        self.choosable = self.candidates[:, 0]
        self._similarity = np.zeros((0, 0))

    def set_vectors(self, vectors: np.ndarray) -> None:
        """Given one of length 1 for each choosable sentence."""
        if len(vectors):
            self._similarity = vectors.astype(float) @ vectors.T

    def texts_to_decide(self) -> list[str]:
        needed = self._settings.alpha and self.candidates.shape[1] > 1
        return [self.document.text(row) for row in self.candidates.tolist()] if needed else []

    def advance(self, predictions: np.ndarray) -> None:
        sets = self.candidates
        is_open = np.asarray(self.document.room_for(sets, self._settings).any(axis=1))
        faithfulness, representativeness, redundancy = self._losses(predictions, is_open)
        loss = rank = (faithfulness + representativeness + redundancy).round(_DIGITS)
        if sets.shape[1] == 1 and self._settings.beta:  # The authors' rule for a first sentence.
            rank = representativeness.round(_DIGITS)

        # A finished set takes no place in the beam. Of equal losses, the first is kept.
        finished = np.where(is_open, np.inf, loss)
        if finished.min() < self._best_loss:
            self.best, self._best_loss = sets[finished.argmin()].tolist(), finished.min()
        beam = np.argsort(rank[is_open], kind="stable")[: self._settings.beam]
        self.candidates = self.document.extensions(sets[is_open][beam], self._settings)

    def _losses(self, predictions: np.ndarray, is_open: np.ndarray) -> np.ndarray:
        """float[3, sets], weighted. One that weighs nothing isn't computed."""
        document, settings, sets = self.document, self._settings, self.candidates
        terms = np.zeros((3, len(sets)))
        if settings.alpha:
            predictions = document.scores[sets[:, 0]] if sets.shape[1] == 1 else predictions
            # The next sentence will undo an open set's exact match. Without slack, the logarithm
            # would fill the beam with such lucky sets, whatever their other two losses.
            slack = is_open * document.scores.std()
            terms[0] = settings.alpha * losses.faithfulness(predictions, document.prediction, slack)
        if settings.beta:
            spread = losses.representativeness(document.scores[sets], document.scores)
            terms[1] = settings.beta * spread
        if settings.gamma:
            rows = np.searchsorted(self.choosable, sets)
            pairs = self._similarity[rows[:, :, None], rows[:, None]]
            terms[2] = settings.gamma * losses.redundancy(pairs)
        return terms
