"""Streams reviews from a file, a glob of shards or a TFDS dataset, in any known layout."""

import functools
import itertools
import logging
import os
from collections.abc import Collection, Iterator
from typing import Any

from revsum_jax.cache import file_digest
from revsum_jax.config import DataConfig
from revsum_jax.config.schema import FILE_OPTIONS
from revsum_jax.data.columns import Columns, check_columns, columns_among
from revsum_jax.data.formats import read_records, tfds_rows
from revsum_jax.data.formats.files import existing_file, shards
from revsum_jax.data.formats.record import Record
from revsum_jax.data.ratings import Scale
from revsum_jax.data.records import Review, Row, Skipped
from revsum_jax.data.text import clean
from revsum_jax.errors import UserError

logger = logging.getLogger(__name__)

Name = str | os.PathLike[str]

USUAL = DataConfig()
_LAYOUT_ROWS = 1000  # How far to look for a column before calling it missing.


def usable_reviews(
    path: Name,
    options: DataConfig = USUAL,
    skipped: Skipped | None = None,
    *,
    needs_ratings: bool = True,
) -> Iterator[tuple[int, Review]]:
    """Each usable review with its index among all rows. The others are counted in `skipped`."""
    skipped = Skipped() if skipped is None else skipped
    kept = 0
    needs = ("summary", "rating") if needs_ratings else ("summary",)
    for review in skipped.sift(read_rows(path, options, needs)):
        yield kept + skipped.counts.total(), review
        kept += 1
    if skipped.counts.total() > kept:
        raise UserError(f"Most rows of {path} are unusable: {skipped}.")
    if not kept:
        raise UserError(f"{path} has no reviews.")
    if skipped.counts:
        logger.warning("Skipped rows of %s: %s.", path, skipped)


def read_rows(
    path: Name, options: DataConfig = USUAL, needs: Collection[str] = ("summary",)
) -> Iterator[Row]:
    """Every row that isn't blank, in order. `needs` says if "summary" and "rating" will be used."""
    names, scale = shards(os.fspath(path)), Scale(options.rating_scale)
    columns_of = functools.lru_cache(256)(functools.partial(columns_among, options=options))
    rated = "rating" in needs
    for name in names:
        records = read_records(name, options)
        shard = name if len(names) > 1 else None
        for record in _with_checked_layout(name, records, options, needs):
            yield _row(record, columns_of(tuple(record.fields)), scale, rated, shard)
    if rated:
        scale.check(os.fspath(path))


def count_rows(path: Name, options: DataConfig) -> int:
    return sum(1 for name in shards(os.fspath(path)) for _ in read_records(name, options))


def identity_of(path: str, options: DataConfig) -> object:
    """JSON that changes whenever the reviews that are read from `path` would."""
    if tfds_rows.is_dataset(path):
        content = [tfds_rows.identity(path)]
    else:
        content = [file_digest(existing_file(name)) for name in shards(path)]
    given = {
        x: getattr(options, x) for x in FILE_OPTIONS if getattr(options, x) != getattr(USUAL, x)
    }
    return [content, given] if given or len(content) > 1 else content[0]


def _with_checked_layout(
    name: str, records: Iterator[Record], options: DataConfig, needs: Collection[str]
) -> Iterator[Record]:
    head = list(itertools.islice(records, _LAYOUT_ROWS))
    parsed = [record for record in head if not record.problem]
    if parsed:
        layouts = dict.fromkeys(tuple(record.fields) for record in parsed)
        check_columns(name, layouts, options, ("review", *needs), parsed[0].is_json)
    elif head and head[0].problem == "invalid_json":
        raise UserError(
            f"{name} is not JSON Lines, or an array of objects: a row must be an object."
        )
    elif head:
        raise UserError(f"{name} is not a table: no row has as many cells as its header.")
    return itertools.chain(head, records)


def _row(record: Record, columns: Columns, scale: Scale, rated: bool, shard: str | None) -> Row:
    line, fields = record.line, record.fields
    if record.problem:
        return Row(line, None, record.problem, shard)
    *texts, rating, product, date, review_id = (_first(fields, names) for names in columns)
    if any(isinstance(text, list | tuple | set | dict) for text in texts):
        return Row(line, None, "invalid_text", shard)
    review, summary = ("" if text is None else clean(str(text)) for text in texts)
    content = Review(review, summary, scale.stars(rating), "" if product is None else str(product))
    problem = None
    if not review:
        problem = "missing_review"
    elif rated and not content.rating:
        problem = "missing_rating" if rating in (None, "") else "invalid_rating"
    return Row(line, content, problem, shard, date, review_id, fields)


def _first(fields: dict[str, Any], names: tuple[str, ...]) -> Any:
    for name in names:
        if (value := fields[name]) is not None:
            return value
    return None
