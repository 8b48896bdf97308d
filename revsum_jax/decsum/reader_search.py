"""The default search: clear, widely shared verdicts, divided as the reviews are.

It ranks sets by their sentences' own scores, so the decision function reads only a few finalists.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from revsum_jax.decsum import losses
from revsum_jax.decsum.document import TextFunction, in_one_call
from revsum_jax.decsum.opinions import Opinions
from revsum_jax.decsum.settings import Settings
from revsum_jax.decsum.wording import independence

_CONSIDERED = 1000  # Of each side, the sentences whose support is counted.
_SHORTLIST = 16  # Of each side, for the default budget.
_LEAST_MERIT = 0.25  # Of the best sentence's.
_FULL_ENOUGH = 0.8  # Of the budget.
_FINALISTS = 8
_DIVISION_WEIGHT, _REDUNDANCY_WEIGHT = 2, 1.5
_UNRELATED = 0.3  # Two sentences about one product have this similarity by chance.


class Shortlist(NamedTuple):
    indices: np.ndarray  # In the document.
    merits: np.ndarray  # Up to 1.

    def worth_choosing(self) -> "Shortlist":
        kept = self.merits >= _LEAST_MERIT
        return Shortlist(self.indices[kept], self.merits[kept])


def search(
    opinions: Sequence[Opinions], decision: TextFunction, settings: Settings, error: float | None
) -> list[list[int]]:
    """For each document, the set of lowest loss. `error` is the decision function's, if known."""
    finalists = [_finalists(each, settings) for each in opinions]
    texts = [
        [each.document.text(chosen) for _, chosen in own] if settings.alpha else []
        for each, own in zip(opinions, finalists, strict=True)
    ]
    best = []
    for each, own, predicted in zip(opinions, finalists, in_one_call(decision, texts), strict=True):
        document, totals = each.document, np.array([loss for loss, _ in own])
        if len(predicted):
            allowed = document.spread / 3 if error is None else error
            excess = losses.excess_gap(predicted, document.prediction, allowed)
            totals += settings.alpha * excess / document.spread
        best.append(own[totals.argmin()][1] if own else [])
    return best


def ranked(opinions: Opinions, settings: Settings) -> Shortlist:
    """The sentences that fit, by merit: clear, standing alone and widely shared."""
    document = opinions.document
    fits = document.room_for(np.empty((1, 0), int), settings)[0]
    merits = opinions.clarity * independence(document.reviews)
    order = np.argsort(-merits, kind="stable")
    order = _first_of_each_side(order[fits[order]], opinions, _CONSIDERED)
    merits = merits[order] * (1 + np.log(opinions.support(order.tolist())) / 1.5)
    places = np.argsort(-merits, kind="stable")
    return Shortlist(order[places], merits[places] / merits.max(initial=1e-9))


def _shortlist(opinions: Opinions, settings: Settings) -> Shortlist:
    """In document order. A point that many make must not crowd out all the others."""
    indices, merits = ranked(opinions, settings).worth_choosing()
    count = round(_SHORTLIST * max(1, min(settings.max_words / 50, settings.max_sentences / 5)))
    kept: list[int] = []
    for side in np.unique(opinions.sides[indices]):
        left = np.flatnonzero(opinions.sides[indices] == side)
        overlap = np.zeros(len(left))
        for _ in range(min(count, len(left))):
            place = (merits[left] - overlap).argmax()
            kept.append(left[place])
            similarity = opinions.vectors[indices[left]] @ opinions.vectors[indices[left[place]]]
            overlap = np.maximum(overlap, similarity - 0.5)
            overlap[place] = np.inf
    kept.sort(key=indices.__getitem__)
    return Shortlist(indices[kept], merits[kept])


def _first_of_each_side(order: np.ndarray, opinions: Opinions, count: int) -> np.ndarray:
    sides = opinions.sides[order]
    return np.concatenate([order[:0], *(order[sides == x][:count] for x in np.unique(sides))])


def _finalists(opinions: Opinions, settings: Settings) -> list[tuple[float, list[int]]]:
    """The finished sets of lowest loss, before faithfulness."""
    indices, merits = _shortlist(opinions, settings)
    if not len(indices):
        return []
    whole, vectors = opinions.document, opinions.vectors[indices]
    short, overlap = whole.only(indices), np.maximum(vectors @ vectors.T - _UNRELATED, 0)
    shares = np.maximum(short.words / settings.max_words, 1 / settings.max_sentences)

    finished: list[tuple[float, list[int]]] = []
    sets = short.extensions(np.empty((1, 0), int), settings)
    while len(sets):
        is_open, used = short.room_for(sets, settings).any(axis=1), shares[sets].sum(axis=1)
        is_done = ~is_open | ((used >= _FULL_ENOUGH) & (settings.sentences is None))
        division = _DIVISION_WEIGHT * losses.wasserstein(short.scores[sets], whole.review_scores)
        nearest = losses.redundancy(overlap[sets[:, :, None], sets[:, None]]) / sets.shape[1]
        merit = (merits * shares)[sets].sum(axis=1) / used
        # The sentences still to come will change an open set's division, so it counts in part.
        weight = settings.beta * np.where(is_done, 1, used) / whole.spread
        loss = (weight * division + settings.gamma * _REDUNDANCY_WEIGHT * nearest - merit).round(9)
        finished += zip(loss[is_done].tolist(), indices[sets[is_done]].tolist(), strict=True)
        beam = np.argsort(loss[is_open], kind="stable")[: settings.beam]
        sets = short.extensions(sets[is_open][beam], settings)
    return sorted(finished)[:_FINALISTS]
