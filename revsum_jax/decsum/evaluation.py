"""Compares the methods on groups whose future rating is known."""

import collections
import dataclasses
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from revsum_jax.corpus.group_sources import knows_future
from revsum_jax.decsum import judging, losses
from revsum_jax.decsum.decision import RunDecision
from revsum_jax.decsum.document import Document, TextFunction, in_one_call, read_documents
from revsum_jax.decsum.methods import Extract, Method, Methods
from revsum_jax.decsum.selector import in_chunks
from revsum_jax.decsum.settings import Settings
from revsum_jax.errors import UserError
from revsum_jax.reading.groups import Group
from revsum_jax.reading.text import count_words
from revsum_jax.system.progress import progress

_FULL_TEXT = "full_text"


class Comparison(NamedTuple):
    methods: Sequence[str]
    ablation: bool  # Whether to add the six other on/off settings of the three weights.
    first_reviews: int
    future_reviews: int
    limit: int | None  # The most groups to score.
    judge: TextFunction | None = None


def evaluate(
    groups: Iterable[Group], methods: Methods, settings: Settings, comparison: Comparison
) -> dict[str, Any]:
    """The JSON object of `revsum decsum evaluate`."""
    compared, judge = _compared(methods, settings, comparison), comparison.judge
    runs = [each for each in (methods.run, judge) if isinstance(each, RunDecision)]
    left_out = dict.fromkeys(["trained_on", "too_few_reviews", "nothing_fits"], 0)
    held_out = list(_held_out(groups, runs, comparison, left_out))[: comparison.limit]

    ratings: list[list[int]] = []
    predictions: list[float] = []
    rows: dict[str, list[dict[str, float]]] = collections.defaultdict(list)
    guesses: dict[str, list[float]] = collections.defaultdict(list)
    for chunk in in_chunks(progress(held_out, "Selecting", "groups"), lambda x: len(x.reviews)):
        read = read_documents([group.reviews for group in chunk], methods.decision)
        fit = [each.room_for(np.empty((1, 0), int), settings).any() for each in read]
        left_out["nothing_fits"] += len(fit) - int(sum(fit))
        documents = list(itertools.compress(read, fit))
        scored = list(itertools.compress(chunk, fit))
        if documents:
            ratings += [group.ratings for group in scored]
            predictions += [document.prediction for document in documents]
            texts = {_FULL_TEXT: ["\n".join(group.reviews) for group in scored]}
            for name, method in compared.items():
                extracts = method(documents)
                rows[name] += _measures(documents, extracts, scored, methods)
                texts[name] = [" ".join(extract.sentences) for extract in extracts]
            for name, own in texts.items():
                guesses[name] += judge(own).tolist() if judge else []
        methods.forget()
    if not ratings:
        raise UserError(_nothing_left(left_out, comparison))

    futures, stars = np.mean(ratings, 1), np.array(ratings)[:, : comparison.first_reviews].mean(1)
    judged = {
        name: judging.verdict(np.array(own), stars, futures) if judge else {}
        for name, own in guesses.items()
    }
    return {
        "count": len(ratings),
        "left_out": left_out,
        **({} if all(each.run.learned.complete for each in runs) else {"unchecked": True}),
        "full_text_mse": float(np.mean(np.square(predictions - futures))),
        **{f"{_FULL_TEXT}_{key}": value for key, value in judged[_FULL_TEXT].items()},
        "methods": {
            name: judged[name] | {key: float(np.mean([row[key] for row in own])) for key in own[0]}
            for name, own in rows.items()
        },
    }


def _nothing_left(left_out: dict[str, int], comparison: Comparison) -> str:
    counts = ", ".join(f"{count:,} {reason}" for reason, count in left_out.items())
    return (
        f"No business or product is left to score ({counts}). One must be new to the run and the "
        f"judge, and needs {comparison.future_reviews} rated reviews, or fewer with "
        "--future-reviews. `revsum decsum select` needs no ratings."
    )


def _compared(methods: Methods, settings: Settings, comparison: Comparison) -> dict[str, Method]:
    compared = {name: methods.method(name, settings) for name in comparison.methods}
    for weights in itertools.product((1, 0), repeat=3) if comparison.ablation else ():
        variant = dataclasses.replace(settings, alpha=weights[0], beta=weights[1], gamma=weights[2])
        if any(weights) and not (variant == settings and "decsum" in compared):
            compared["decsum_{}{}{}".format(*weights)] = methods.method("decsum", variant)
    return compared


def _held_out(
    groups: Iterable[Group],
    runs: list[RunDecision],
    comparison: Comparison,
    left_out: dict[str, int],
) -> Iterator[Group]:
    for group in groups:
        first = group.reviews[: comparison.first_reviews]
        unseen = list(filter(None, first))
        for run in runs:
            unseen = run.unseen(group.id, unseen)
        if any(first) and not unseen:
            left_out["trained_on"] += 1
        elif not knows_future(group, comparison.first_reviews, comparison.future_reviews):
            left_out["too_few_reviews"] += 1
        else:
            yield group._replace(reviews=unseen)


def _measures(
    documents: Sequence[Document],
    extracts: Sequence[Extract],
    groups: Sequence[Group],
    methods: Methods,
) -> Iterator[dict[str, float]]:
    decision, vectors = methods.decision, methods.vectors
    summaries = [extract.sentences or [""] for extract in extracts]  # BART may write nothing.
    predictions = decision([" ".join(sentences) for sentences in summaries])
    scores, embedded = in_one_call(decision, summaries), in_one_call(vectors, summaries)
    for index, document in enumerate(documents):
        own = embedded[index]
        yield {
            "mse_full": (predictions[index] - document.prediction) ** 2,
            "mse_truth": (predictions[index] - np.mean(groups[index].ratings)) ** 2,
            "wasserstein": losses.wasserstein(scores[index][None], document.scores)[0],
            "redundancy": losses.redundancy((own @ own.T)[None])[0] / len(own),
            "sentences": len(extracts[index].sentences),
            "words": sum(map(count_words, summaries[index])),
        }
