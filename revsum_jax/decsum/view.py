"""The page of `revsum decsum select --html`."""

import collections
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from revsum_jax.decsum.selector import Selection
from revsum_jax.system.pages import render

_COLUMNS = 60  # Of the dot plot, whose axis runs from 0 to 1.


def selection_page(selections: Sequence[tuple[str, Selection]]) -> str:
    return render("decsum.html", groups=[_group(*each) for each in selections])


def _group(name: str, selection: Selection) -> dict[str, Any]:
    (document, extract, prediction, _), line = selection, selection.as_json()
    marks = {"full text": line["prediction_full"], "extract": prediction}
    values = [*document.scores, *(value for value in marks.values() if value is not None)]
    low, span = min(values, default=1.0), float(np.ptp(values or [0])) or 1.0

    sentences = [
        {"text": text, "score": score, "chosen": index in extract.indices}
        for index, (text, score) in enumerate(zip(document.sentences, document.scores, strict=True))
    ]
    heights: collections.Counter[int] = collections.Counter()
    for sentence in sorted(sentences, key=lambda sentence: not sentence["chosen"]):
        column = round((sentence["score"] - low) / span * _COLUMNS)
        sentence |= {"x": column / _COLUMNS, "height": heights[column]}
        heights[column] += 1

    remaining = iter(sentences)
    return {
        "id": name,
        "line": line,
        "reviews": [list(itertools.islice(remaining, len(each))) for each in document.reviews],
        "tallest": max(heights.values(), default=1),
        "ticks": [(x, low + x * span) for x in np.linspace(0, 1, 5)],
        "marks": [(label, (v - low) / span, v) for label, v in marks.items() if v is not None],
    }
