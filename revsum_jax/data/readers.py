"""Streams rows from JSON Lines files in the Amazon 2014, MARC and Yelp layouts."""

import gzip
import itertools
import json
import logging
import os
import sys
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from revsum_jax import storage
from revsum_jax.data.records import Review, Row, Skipped
from revsum_jax.data.text import clean
from revsum_jax.errors import UserError

logger = logging.getLogger(__name__)

# Amazon 2014, MARC, Yelp, and what `revsum inspect --records` writes.
_REVIEW_FIELDS = ("reviewText", "review_body", "review", "text")
_SUMMARY_FIELDS = ("summary", "review_title")
_RATING_FIELDS = ("overall", "stars", "rating")
_PRODUCT_FIELDS = ("asin", "product_id", "business_id", "product")
_DATE_FIELDS = ("unixReviewTime", "date")
_LAYOUT_ROWS = 1000  # How far to look for a review field before calling the layout unknown.

# A raw tab may stand inside a string, and NaN is how pandas spells a missing value.
_DECODER = json.JSONDecoder(strict=False, parse_constant=lambda _: None)


def existing_file(name: str) -> Path:
    if storage.is_remote(name):
        return storage.local_copy(name)
    path = Path(name).expanduser()
    if not path.is_file():
        raise UserError(f"{name} {'is not a regular file' if path.exists() else 'does not exist'}.")
    return path


def usable_reviews(
    path: str | os.PathLike[str], skipped: Skipped | None = None, *, needs_ratings: bool = True
) -> Iterator[tuple[int, Review]]:
    """Each usable review with its index among all rows. The others are counted in `skipped`."""
    skipped = Skipped() if skipped is None else skipped
    kept = 0
    rows = read_rows(path)
    for review in skipped.sift(rows if needs_ratings else map(_rated_or_not, rows)):
        yield kept + skipped.counts.total(), review
        kept += 1
    if skipped.counts.total() > kept:
        raise UserError(f"Most rows of {path} are unusable: {skipped}.")
    if not kept:
        raise UserError(f"{path} has no reviews.")
    if skipped.counts:
        logger.warning("Skipped rows of %s: %s.", path, skipped)


def read_rows(path: str | os.PathLike[str], *, needs_summaries: bool = True) -> Iterator[Row]:
    """One row per non-blank line, in order. "-" is standard input; "*.gz" is decompressed."""
    parsed = read_objects(path)
    head = list(itertools.islice(parsed, _LAYOUT_ROWS))
    if head:
        _check_layout(path, [fields for _, fields in head if fields is not None], needs_summaries)
    for number, fields in itertools.chain(head, parsed):
        yield _row(number, fields)


def read_objects(path: str | os.PathLike[str]) -> Iterator[tuple[int, dict[str, Any] | None]]:
    """Each non-blank line's number, and its fields unless it isn't a JSON object."""
    return ((number, _parse(line)) for number, line in read_lines(path))


def read_lines(path: str | os.PathLike[str]) -> Iterator[tuple[int, str]]:
    """The non-blank lines, with their numbers."""
    opener: Any = gzip.open if str(path).lower().endswith(".gz") else open
    local = storage.local_copy(path) if storage.is_remote(path) else path
    try:
        with opener(os.dup(sys.stdin.fileno()) if path == "-" else local, "rb") as file:
            for number, encoded in enumerate(file, 1):
                if line := encoded.decode("utf-8-sig").strip():
                    yield number, line
    except UnicodeDecodeError as error:
        raise UserError(
            f"{path}, line {number}: not UTF-8 text ({error.reason}). Save the file as UTF-8, "
            "or give it a name ending in .gz if it is gzipped."
        ) from error
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise UserError(f"{path} is truncated, damaged or not gzip: {error}.") from error
    except OSError as error:
        raise UserError(f"Can't read {path}: {error.strerror}.") from error


def _rated_or_not(row: Row) -> Row:
    return row._replace(problem=None) if row.content and row.content.review else row


def _parse(line: str) -> dict[str, Any] | None:
    try:
        fields = _DECODER.decode(line)
    except (ValueError, RecursionError):
        return None
    return fields if isinstance(fields, dict) else None


def _check_layout(path: object, head: list[dict[str, Any]], needs_summaries: bool) -> None:
    if not head:
        raise UserError(f"{path} is not JSON Lines: each line must be one JSON object.")
    names = {name for fields in head for name in fields}
    unknown = names - {*_REVIEW_FIELDS, *_SUMMARY_FIELDS, *_RATING_FIELDS, *_PRODUCT_FIELDS}
    # Amazon leaves out an empty field. In other files the text may be under an unknown name.
    if not unknown or "reviewerID" in names:
        return
    found = f"Its fields are: {', '.join(map(repr, sorted(names)[:30]))}."
    if names.isdisjoint(_REVIEW_FIELDS):
        raise UserError(f"{path} has no review field ({', '.join(_REVIEW_FIELDS)}). {found}")
    if needs_summaries and names.isdisjoint(_SUMMARY_FIELDS):
        logger.warning("%s has no summary field (%s). %s", path, ", ".join(_SUMMARY_FIELDS), found)


def _row(line: int, fields: dict[str, Any] | None) -> Row:
    if fields is None:
        return Row(line, None, "invalid_json")
    texts = [_first(fields, _REVIEW_FIELDS), _first(fields, _SUMMARY_FIELDS)]
    if any(isinstance(text, list | dict) for text in texts):
        return Row(line, None, "invalid_text")
    review, summary = ("" if text is None else clean(str(text)) for text in texts)
    given_rating = _first(fields, _RATING_FIELDS)
    product = _first(fields, _PRODUCT_FIELDS)
    content = Review(review, summary, _stars(given_rating), "" if product is None else str(product))
    problem = None
    if not review:
        problem = "missing_review"
    elif not content.rating:
        problem = "missing_rating" if given_rating is None else "invalid_rating"
    return Row(line, content, problem, _first(fields, _DATE_FIELDS), fields.get("review_id"))


def _first(fields: dict[str, Any], names: tuple[str, ...]) -> Any:
    return next((fields[name] for name in names if fields.get(name) is not None), None)


def _stars(value: Any) -> int:
    """1 to 5 from 5, 5.0 or "5"; 0 from anything else."""
    try:
        number = float(str(value))
    except ValueError:
        return 0
    return int(number) if number in (1, 2, 3, 4, 5) else 0
