"""Reads rows as the release of format 1 did, so that its runs resume on the rows that they had.

Nothing is checked here: the file passed that release's checks, and the run's digests vouch for it.
"""

import contextlib
import itertools
import math
import re
from collections.abc import Iterable, Iterator
from typing import Any

from revsum_jax.batch import STARS
from revsum_jax.config import DataConfig
from revsum_jax.reading.columns import matching
from revsum_jax.reading.formats import read_records
from revsum_jax.reading.formats.record import BLANK, Record
from revsum_jax.reading.records import NESTED, Review, Row, without_glued_ratings
from revsum_jax.reading.text import without_debris, without_markup
from revsum_jax.system.storage import shards

# For each role, the names that were trusted in JSON, and the others.
_NAMES = {
    "review": ("reviewText review_body review text", "reviews.text review_content content"),
    "summary": ("summary review_title", "review_headline review_summary reviews.title title"),
    "rating": (
        "overall stars rating",
        "star_rating review_score review_rating reviews.rating score",
    ),
    "product": ("asin product_id business_id product", "product/productId"),
    "date": ("unixReviewTime date timestamp", "review_date review/time time"),
    "id": ("review_id", ""),
}
_HEAD_ROWS = 1000


def read_rows(path: str, options: DataConfig, *, rated: bool) -> Iterator[Row]:
    for name in shards(path):
        records = (each for each in read_records(name, options) if each.problem != BLANK)
        head = list(itertools.islice(records, _HEAD_ROWS))
        columns = [_columns(role, head, options) for role in _NAMES]
        for record in itertools.chain(head, records):
            yield _row(record, columns, options, rated)


def as_read_today(reviews: Iterable[Review]) -> Iterator[Review]:
    """Without what today's reader removes, such as a rating at the head of a title."""

    def cleaned(review: Review) -> Row:
        lines = "\n".join(map(without_debris, review.review.split("\n")))  # An extractor has many.
        return Row(0, review._replace(review=lines, summary=without_debris(review.summary)), None)

    rows = without_glued_ratings(map(cleaned, reviews), _HEAD_ROWS)
    return (row.content for row in rows if row.content)


def _columns(role: str, head: list[Record], options: DataConfig) -> list[str]:
    given = [getattr(options, f"{each}_column", None) for each in _NAMES]
    core, others = (
        [x for x in names.split() if not matching(list(filter(None, given)), x)]
        for names in _NAMES[role]
    )
    names = dict.fromkeys(
        key
        for record in head
        for key, value in record.fields.items()
        if key in core or key in given or not isinstance(value, NESTED)
    )
    if own := getattr(options, f"{role}_column", None):
        return matching(names, own)
    exact = [name for name in core + others if name in names]
    found = exact + [name for each in core + others for name in matching(names, each)]
    if not any(record.is_json for record in head):
        return found
    return core if role == "date" or {*core} & {*found} else found + core


def _row(record: Record, columns: list[list[str]], options: DataConfig, rated: bool) -> Row:
    def first(names: list[str]) -> Any:
        value = next((x for x in map(record.fields.get, names) if x is not None), None)
        return value.decode(options.encoding) if type(value) is bytes else value

    *texts, rating, product, date, review_id = map(first, columns)
    if record.problem or any(isinstance(text, NESTED) for text in texts):
        return Row(record.line, None, record.problem or "invalid_text")
    review, summary = ("" if text is None else without_markup(str(text)) for text in texts)
    stars = _stars(rating, options.rating_scale)
    problem = "missing_review" if not review else "missing_rating" if rated and not stars else None
    content = Review(review, summary, stars, "" if product is None else str(product))
    return Row(record.line, content, problem, None, date, review_id)


def _stars(value: Any, scale: str | None) -> int:
    low, high = map(float, (scale or "1-5").split("-"))
    with contextlib.suppress(ValueError):
        number = float(re.sub(r",(?=\d\d?\s*$)", ".", str(value)))
        if low <= number <= high and (scale or number % 1 == 0):
            return math.floor(1.5 + (STARS - 1) * (number - low) / (high - low))
    return 0
