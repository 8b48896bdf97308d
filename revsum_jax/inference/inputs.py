"""Callers' texts, checked and cleaned, and cut into chunks for the device."""

import datetime
import itertools
from collections.abc import Iterable, Iterator
from typing import TypeVar

from revsum_jax.errors import UserError
from revsum_jax.reading.in_memory import as_column
from revsum_jax.reading.records import Review
from revsum_jax.reading.text import clean

Item = TypeVar("Item")
Texts = Iterable[str | None]

CHUNK_REVIEWS = 8192  # Bounds memory, and is enough to fill most buckets' batches.


def as_records(reviews: Texts, summaries: Texts | None = None) -> list[Review]:
    bodies = _cleaned(reviews, "reviews")
    titles = [""] * len(bodies) if summaries is None else _cleaned(summaries, "summaries")
    if len(bodies) != len(titles):
        raise UserError(f"Got {len(bodies)} reviews but {len(titles)} summaries.")
    return list(map(Review, bodies, titles))


def chunks(items: Iterable[Item], size: int | None = None) -> Iterator[list[Item]]:
    """If `items` fails, what came before the failure is passed on first."""
    remaining = iter(items)
    while True:
        chunk: list[Item] = []
        try:
            chunk.extend(itertools.islice(remaining, size or CHUNK_REVIEWS))
        except UserError:
            if chunk:
                yield chunk
            raise
        if not chunk:
            return
        yield chunk


def _cleaned(texts: Texts, name: str) -> list[str]:
    values = as_column(texts, name)
    if hasattr(texts, "dtype") and any(isinstance(each, str) for each in values):
        # pandas reads a sheet's cell "10" as a number, even among texts.
        values = [str(x) if isinstance(x, int | float | datetime.date) else x for x in values]
    for index, text in enumerate(values):
        if not isinstance(text, str | None):
            raise UserError(f"{name}[{index}] must be text or None, not {text!r}.")
    return [clean(text or "") for text in values]
