"""Reviews gathered by business or product, earliest first, from a file of any size."""

import contextlib
import datetime
import functools
import itertools
import json
import math
import sqlite3
from collections.abc import Container, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from revsum_jax.config import DataConfig
from revsum_jax.errors import UserError
from revsum_jax.reading.fingerprints import Repeats
from revsum_jax.reading.formats import read_records
from revsum_jax.reading.readers import USUAL, read_rows
from revsum_jax.reading.records import Review, Row, Skipped
from revsum_jax.reading.text import clean
from revsum_jax.system.progress import progress
from revsum_jax.system.storage import Name, existing_file

HINTS = {
    "missing_product": " A row needs a business_id, asin, product_id or --product-column.",
    "invalid_date": " Write dates as in 2020-01-31, or as Unix times.",
}


class Group(NamedTuple):
    id: str
    reviews: list[str]  # Any may be empty.
    ratings: list[int]
    repeats: int = 0  # Reviews that were left out as copies of earlier ones.


class Entry(NamedTuple):
    group: str
    date: float
    id: object
    values: tuple[Any, ...]


def read_groups(
    path: Name, earliest: int, options: DataConfig = USUAL, *, among: Container[str] | None = None
) -> Iterator[Group]:
    """Each group's `earliest` rated reviews.

    One that repeats another of its group is left out, or the first could be their own future.
    """
    entries = (x for x in _rated_entries(path, options) if among is None or x.group in among)
    for name, own in sorted_by_group(path, entries):
        repeats, keeps_all = Repeats(), options.reader_version == 1
        new = (row for row in own if keeps_all or repeats.is_new(Review(row[0], "")))
        texts, ratings = zip(*itertools.islice(new, earliest), strict=True)
        yield Group(name, list(texts), list(ratings), repeats.count)


def sorted_by_group(path: Name, entries: Iterable[Entry]) -> Iterator[tuple[str, Iterator[Any]]]:
    """Each group's values by date, with the groups in the order that `entries` meets them.

    Equal dates go by the review's id and then by line. The sorting is done in a temporary
    database, so memory doesn't grow with the file.
    """
    dump = functools.partial(json.dumps, default=str)
    rows = ((dump(x.group), x.date, dump(x.id), dump(x.values)) for x in entries)
    try:
        with contextlib.closing(sqlite3.connect("")) as database:
            database.execute("CREATE TABLE reviews (product, date, id, content)")
            insert = "INSERT INTO reviews VALUES (?, ?, ?, ?)"
            database.executemany(insert, progress(rows, "Grouping", "reviews"))
            database.execute("CREATE INDEX by_date ON reviews (product, date, id)")
            products = "SELECT product FROM reviews GROUP BY product ORDER BY min(rowid)"
            first = "SELECT content FROM reviews WHERE product = ? ORDER BY date, id, rowid"
            for [product] in database.execute(products):
                own = database.execute(first, (product,))
                yield json.loads(product), (json.loads(content) for [content] in own)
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


def business_names(path: Path) -> dict[str, str]:
    records = (business for _, business, *_ in read_records(str(path), USUAL))
    return {str(x.get("business_id")): clean(str(x["name"])) for x in records if x.get("name")}


def _rated_entries(path: Name, options: DataConfig) -> Iterator[Entry]:
    skipped = Skipped()
    for row in read_rows(path, options, ["rating"]):
        date = seconds_of(row.date)
        if problem := _problem(row, date):
            skipped.count(problem, row)
        elif row.content and date is not None:
            skipped.kept += 1
            yield Entry(row.content.product, date, row.id, (row.content.review, row.content.rating))
    skipped.check(path, "".join(HINTS.get(reason, "") for reason in skipped.counts))


def _problem(row: Row, date: float | None) -> str | None:
    """A rating without text still counts towards its group's mean."""
    if row.content is None or not row.content.rating:
        return row.problem
    if not row.content.product:
        return "missing_product"
    return "invalid_date" if date is None else None


def seconds_of(date: object) -> float | None:
    """From ISO 8601 or a Unix time. No date is infinitely late, and an unreadable one is None."""
    if date is None or date == "":
        return math.inf
    with contextlib.suppress(ValueError):
        if isinstance(date, str | datetime.date) and "-" in str(date):
            moment = datetime.datetime.fromisoformat(str(date).strip())
            return moment.replace(tzinfo=moment.tzinfo or datetime.UTC).timestamp()
        return seconds if math.isfinite(seconds := float(str(date))) else None
    return None
