"""Scores of generated summaries: ROUGE against the real ones, and how varied they are."""

import collections
import re
from collections.abc import Iterable
from typing import Any

from revsum_jax.errors import UserError
from revsum_jax.reading.records import Review

_KEYS = {"rouge1": "rouge_1", "rouge2": "rouge_2", "rougeL": "rouge_l"}
_LEAD_WORDS = (3, 5, 8, 12)


class _Words:
    """The library's own tokenizer on ASCII text. That one drops every other letter."""

    def tokenize(self, text: str) -> list[str]:
        return re.findall(r"[^\W_]+", text.lower())


class Rouge:
    """F1 scores without stemming, from 0 to 1."""

    def __init__(self) -> None:
        from rouge_score import rouge_scorer  # Classifiers run where it isn't installed.

        self._scorer = rouge_scorer.RougeScorer(list(_KEYS), tokenizer=_Words())

    def __call__(self, real: str, generated: str) -> dict[str, float]:
        scores = self._scorer.score(real, generated)
        return {key: float(scores[name].fmeasure) for name, key in _KEYS.items()}


def summary_scores(pairs: Iterable[tuple[Review, str]]) -> dict[str, Any]:
    """The JSON object of `revsum evaluate`, over the (review, generated) with a real summary."""
    rouge = Rouge()
    totals: dict[int | None, collections.Counter[str]] = collections.defaultdict(
        collections.Counter
    )
    outputs: collections.Counter[str] = collections.Counter()
    for review, generated in pairs:
        if review.summary:
            outputs[generated] += 1
            totals[None].update(rouge(review.summary, generated))
            for words in _LEAD_WORDS:
                totals[words].update(rouge(review.summary, first_words(review.review, words)))
    if not (count := outputs.total()):
        raise UserError("None of the reviews has a summary to score generated ones against.")
    means = {name: {key: total[key] / count for key in total} for name, total in totals.items()}
    # The baseline gets the length that suits it best on these very reviews.
    lead_words = max(_LEAD_WORDS, key=lambda words: means[words]["rouge_l"])
    return {
        "count": count,
        **means[None],
        "distinct_share": len(outputs) / count,
        "commonest": [{"summary": text, "share": n / count} for text, n in outputs.most_common(5)],
        "lead": {"words": lead_words, **means[lead_words]},
    }


def first_words(text: str, count: int) -> str:
    return " ".join(text.split(maxsplit=count)[:count])
