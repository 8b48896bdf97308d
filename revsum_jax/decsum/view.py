"""The page of `revsum decsum select --html`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from revsum_jax.batch import STARS
from revsum_jax.decsum.opinions import STANCES
from revsum_jax.decsum.reader_search import ranked
from revsum_jax.decsum.selector import Selection
from revsum_jax.decsum.settings import Settings
from revsum_jax.reading.products import Product
from revsum_jax.system.pages import render

Card = dict[str, Any]  # All that the page shows of one product.

_ECHOES_SHOWN = 5
_REVIEWS_SHOWN = 50


def card(product: Product, selection: Selection) -> Card:
    opinions, (sentences, chosen) = selection.opinions, selection.extract
    document = opinions.document
    indices = [*chosen, *_missing_sides(selection)]
    points: list[dict[str, Any]] = [
        {
            "text": document.sentences[index],
            "stance": STANCES[opinions.stances[index]],
            "support": 1 + len(others),
            "echoes": [document.sentences[other] for other in others[:_ECHOES_SHOWN]],
            "is_extra": index not in chosen,
        }
        for index, others in zip(indices, opinions.alike(indices), strict=True)
    ]
    with_text = (number for number, review in enumerate(document.reviews) if review)
    numbers = list(dict.fromkeys([*document.sources[indices].tolist(), *with_text]))
    marked = {document.sentences[index] for index in indices}
    return selection.as_json() | {
        "id": product.id,
        "name": product.name or product.id,
        "stars": product.stars,
        "star_counts": np.bincount(product.ratings, minlength=STARS + 1)[1:].tolist(),
        "written": [] if chosen else sentences,
        "points": sorted(points, key=lambda point: -point["support"]),
        "sources": [
            (selection.places[n] + 1, [(text, text in marked) for text in document.reviews[n]])
            for n in sorted(numbers[:_REVIEWS_SHOWN])
        ],
    }


def selection_page(cards: Sequence[Card]) -> str:
    """The best product first, by the file's own stars if all have them."""
    key = "stars" if all(each["stars"] for each in cards) else "prediction_full"
    cards = sorted(cards, key=lambda each: np.inf if each[key] is None else -each[key])
    scores = [each["prediction_full"] for each in cards if each["prediction_full"] is not None]
    # Stars and a function's scores share an axis only if those could be stars.
    in_stars = all(1 <= score <= STARS for score in scores)
    low, high = (1, STARS) if in_stars else (min(0, *scores), max(1, *scores))
    return render("decsum.html", cards=cards, low=low, high=high, in_stars=in_stars)


def _missing_sides(selection: Selection) -> list[int]:
    """The best shared point for, and against, where the extract has none."""
    opinions, chosen = selection.opinions, selection.extract.indices
    if not chosen:
        return []
    missing = set(opinions.sides.tolist()) - set(opinions.stances[chosen].tolist())
    best = ranked(opinions, Settings()).worth_choosing().indices if missing else np.empty(0, int)
    shared = best[
        (opinions.support(best.tolist()) > 1) & (opinions.stances == opinions.sides)[best]
    ]
    return [int(x) for side in sorted(missing) for x in shared[opinions.sides[shared] == side][:1]]
