"""Reviews gathered by business or product, earliest first, from a file of any size."""

import contextlib
import datetime
import itertools
import json
import math
import sqlite3
from collections.abc import Container, Iterator
from pathlib import Path
from typing import NamedTuple

from revsum_jax.config import DataConfig
from revsum_jax.errors import UserError
from revsum_jax.reading.fingerprints import Repeats
from revsum_jax.reading.formats import read_records
from revsum_jax.reading.readers import USUAL, read_rows
from revsum_jax.reading.records import Review, Row, Skipped
from revsum_jax.system.progress import progress
from revsum_jax.system.storage import Name, existing_file

_HINTS = {
    "missing_product": " A row needs a business_id, asin, product_id or --product-column.",
    "invalid_date": " Write dates as in 2020-01-31, or as Unix times.",
}


class Group(NamedTuple):
    id: str
    reviews: list[str]  # Any may be empty.
    ratings: list[int]  # Beside them; 0 where there is none.
    repeats: int = 0  # Reviews that were left out as copies of earlier ones.


def read_groups(
    path: Name,
    earliest: int,
    options: DataConfig = USUAL,
    *,
    rated: bool,
    among: Container[str] | None = None,
) -> Iterator[Group]:
    """Each group's `earliest` reviews, with the groups in the order that the file meets them.

    Equal dates go by the review's id and then by line. Undated reviews come last. The sorting is
    done in a temporary database, so memory doesn't grow with the file. With `rated`, a review that
    repeats one of its group is left out, or the first reviews could be their own future.
    """
    distinct = rated and options.reader_version > 1
    try:
        with contextlib.closing(sqlite3.connect("")) as database:
            database.execute("CREATE TABLE reviews (product, date, id, rating, text)")
            rows = progress(_sortable_rows(path, options, rated), "Grouping", "reviews")
            database.executemany(
                "INSERT INTO reviews VALUES (?, ?, ?, ?, ?)",
                ((json.dumps(key), *row) for key, *row in rows if among is None or key in among),
            )
            database.execute("CREATE INDEX by_date ON reviews (product, date, id)")
            products = "SELECT product FROM reviews GROUP BY product ORDER BY min(rowid)"
            first = "SELECT text, rating FROM reviews WHERE product = ? ORDER BY date, id, rowid"
            for [product] in database.execute(products):
                own, repeats = database.execute(first, (product,)), Repeats()
                new = (row for row in own if not distinct or repeats.is_new(Review(row[0], "")))
                texts, ratings = zip(*itertools.islice(new, earliest), strict=True)
                yield Group(json.loads(product), list(texts), list(ratings), repeats.count)
    except sqlite3.OperationalError as error:
        raise UserError(
            f"Can't sort {path}: {error}. TMPDIR needs room for the reviews' text."
        ) from error


def business_file(reviews: Name, given: str | None) -> Path | None:
    """The one given, or else Yelp's beside its review file, if that is there."""
    if given:
        return existing_file(given)
    path = Path(reviews)
    beside = path.parent / path.name.replace("dataset_review", "dataset_business")
    return beside if beside != path and beside.is_file() else None


def businesses_in(category: str, path: Path) -> set[str]:
    found = set()
    for _, business, *_ in read_records(str(path), USUAL):
        listed = business.get("categories") or []
        names = listed if isinstance(listed, list) else str(listed).split(",")
        if category.casefold() in (str(name).strip().casefold() for name in names):
            found.add(str(business.get("business_id")))
    if not found:
        raise UserError(f"No business in {path} has {category} among its categories.")
    return found


def _sortable_rows(
    path: Name, options: DataConfig, rated: bool
) -> Iterator[tuple[str, float, str, int, str]]:
    skipped = Skipped()
    for row in read_rows(path, options, ["rating"] if rated else []):
        date = _seconds(row.date)
        if problem := _problem(row, date, rated):
            skipped.count(problem, row)
        elif row.content and date is not None:
            skipped.kept += 1
            text, rating, product = row.content.review, row.content.rating, row.content.product
            yield product, date, json.dumps(row.id, default=str), rating, text
    skipped.check(path, "".join(_HINTS.get(reason, "") for reason in skipped.counts))


def _problem(row: Row, date: float | None, rated: bool) -> str | None:
    """A rating without text still counts towards its group's mean."""
    if row.content is None or (rated and not row.content.rating):
        return row.problem
    if not row.content.product:
        return "missing_product"
    return "invalid_date" if date is None else None


def _seconds(date: object) -> float | None:
    """From ISO 8601 or a Unix time. No date is infinitely late, and an unreadable one is None."""
    if date is None or date == "":
        return math.inf
    with contextlib.suppress(ValueError):
        if isinstance(date, str | datetime.date) and "-" in str(date):
            moment = datetime.datetime.fromisoformat(str(date).strip())
            return moment.replace(tzinfo=moment.tzinfo or datetime.UTC).timestamp()
        return seconds if math.isfinite(seconds := float(str(date))) else None
    return None
