"""Compares the methods on groups whose future rating is known."""

import collections
import dataclasses
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from revsum_jax.corpus.group_sources import knows_future
from revsum_jax.decsum import losses
from revsum_jax.decsum.document import Document, TextFunction, in_one_call, read_documents
from revsum_jax.decsum.methods import Extract, Method, Methods
from revsum_jax.decsum.selector import in_chunks
from revsum_jax.decsum.settings import Settings
from revsum_jax.errors import UserError
from revsum_jax.reading.groups import Group
from revsum_jax.reading.text import count_words
from revsum_jax.system.progress import progress


class Comparison(NamedTuple):
    methods: Sequence[str]
    ablation: bool  # Whether to add the six other on/off settings of the three weights.
    first_reviews: int
    future_reviews: int
    limit: int | None  # The most groups to score.


def evaluate(
    groups: Iterable[Group], methods: Methods, settings: Settings, comparison: Comparison
) -> dict[str, Any]:
    """The JSON object of `revsum decsum evaluate`."""
    # The methods ask about many of the same texts.
    decision = methods.decision = _Remembering(methods.decision)
    vectors = methods.vectors = _Remembering(methods.vectors)
    compared = _compared(methods, settings, comparison)
    left_out = dict.fromkeys(["trained_on", "too_few_reviews", "nothing_fits"], 0)
    held_out = list(_held_out(groups, methods, comparison, left_out))[: comparison.limit]

    full_text_errors: list[float] = []
    rows: dict[str, list[dict[str, float]]] = collections.defaultdict(list)
    for chunk in in_chunks(progress(held_out, "Selecting", "groups")):
        read = read_documents([group.reviews for group in chunk], decision)
        fit = [each.room_for(np.empty((1, 0), int), settings).any() for each in read]
        left_out["nothing_fits"] += len(fit) - int(sum(fit))
        documents = list(itertools.compress(read, fit))
        futures = [float(np.mean(group.ratings)) for group in itertools.compress(chunk, fit)]
        if documents:
            full_text_errors += np.square(
                [d.prediction for d in documents] - np.array(futures)
            ).tolist()
            for name, method in compared.items():
                rows[name] += _measures(documents, method(documents), futures, decision, vectors)
        decision.forget()
        vectors.forget()
    if not full_text_errors:
        counts = ", ".join(f"{count:,} {reason}" for reason, count in left_out.items())
        raise UserError(
            f"No business or product is left to score ({counts}). One needs "
            f"{comparison.future_reviews} rated reviews, and must be new to the run."
        )
    return {
        "count": len(full_text_errors),
        "left_out": left_out,
        **({"unchecked": True} if methods.run and not methods.run.run.learned.complete else {}),
        "full_text_mse": float(np.mean(full_text_errors)),
        "methods": {
            name: {key: float(np.mean([row[key] for row in own])) for key in own[0]}
            for name, own in rows.items()
        },
    }


def _compared(methods: Methods, settings: Settings, comparison: Comparison) -> dict[str, Method]:
    compared = {name: methods.method(name, settings) for name in comparison.methods}
    for weights in itertools.product((1, 0), repeat=3) if comparison.ablation else ():
        variant = dataclasses.replace(settings, alpha=weights[0], beta=weights[1], gamma=weights[2])
        if any(weights) and not (variant == settings and "decsum" in compared):
            compared["decsum_{}{}{}".format(*weights)] = methods.method("decsum", variant)
    return compared


def _held_out(
    groups: Iterable[Group], methods: Methods, comparison: Comparison, left_out: dict[str, int]
) -> Iterator[Group]:
    for group in groups:
        first = group.reviews[: comparison.first_reviews]
        unseen = methods.run.unseen(group.id, first) if methods.run else first
        if any(first) and not unseen:
            left_out["trained_on"] += 1
        elif not knows_future(group, comparison.first_reviews, comparison.future_reviews):
            left_out["too_few_reviews"] += 1
        else:
            yield group._replace(reviews=unseen)


def _measures(
    documents: Sequence[Document],
    extracts: Sequence[Extract],
    futures: Sequence[float],
    decision: TextFunction,
    vectors: TextFunction,
) -> Iterator[dict[str, float]]:
    summaries = [extract.sentences or [""] for extract in extracts]  # BART may write nothing.
    predictions = decision([" ".join(sentences) for sentences in summaries])
    scores, embedded = in_one_call(decision, summaries), in_one_call(vectors, summaries)
    for index, document in enumerate(documents):
        own = embedded[index]
        yield {
            "mse_full": (predictions[index] - document.prediction) ** 2,
            "mse_truth": (predictions[index] - futures[index]) ** 2,
            "wasserstein": losses.wasserstein(scores[index][None], document.scores)[0],
            "redundancy": losses.redundancy((own @ own.T)[None])[0] / len(own),
            "sentences": len(extracts[index].sentences),
            "words": sum(map(count_words, summaries[index])),
        }


class _Remembering:
    def __init__(self, function: TextFunction) -> None:
        self._function = function
        self._known: dict[str, np.ndarray] = {}

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        if new := [text for text in dict.fromkeys(texts) if text not in self._known]:
            self._known.update(zip(new, self._function(new), strict=True))
        return np.array([self._known[text] for text in texts])

    def forget(self) -> None:
        self._known.clear()
