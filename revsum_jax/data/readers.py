"""Streams reviews from a file, a glob of shards or a TFDS dataset, in any known layout."""

import itertools
import logging
import os
from collections.abc import Collection, Iterator
from typing import Any

from revsum_jax.cache import file_digest
from revsum_jax.config import DataConfig
from revsum_jax.config.schema import FILE_OPTIONS
from revsum_jax.data.columns import CORE_NAMES, Columns, choose_columns, given_names, roles_among
from revsum_jax.data.formats import read_records, tfds_rows
from revsum_jax.data.formats.files import existing_file, not_text, shards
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
    names = shards(os.fspath(path))
    for name in names:
        records, scale = read_records(name, options), Scale(options.rating_scale)
        head = list(itertools.islice(records, _LAYOUT_ROWS))
        if not head:
            continue
        columns, shard = _columns(name, head, options, needs), name if len(names) > 1 else None
        for record in itertools.chain(head, records):
            try:
                yield _row(record, columns, scale, "rating" in needs, options.encoding, shard)
            except UnicodeError as error:
                raise not_text(f"{name}, row {record.line}", options.encoding) from error
        if "rating" in needs:
            scale.check(name, whole=not shard)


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


def _columns(name: str, head: list[Record], options: DataConfig, needs: Collection[str]) -> Columns:
    parsed = [record for record in head if not record.problem]
    if not parsed and head[0].problem == "invalid_json":
        raise UserError(f"{name} is not JSON Lines or a JSON array: a row must be an object.")
    if not parsed:
        raise UserError(f"{name} is not a table: no row has as many cells as its header.")
    # A list or an object under a name such as "title" is something else.
    core = {*itertools.chain(*CORE_NAMES.values()), *given_names(options)}
    layouts = dict.fromkeys(
        tuple(
            key
            for key, value in row.fields.items()
            if key in core or not _is_nested(value) or not roles_among([key], options)
        )
        for row in parsed
    )
    return choose_columns(name, layouts, options, ("review", *needs), is_json=parsed[0].is_json)


def _is_nested(value: Any) -> bool:
    return isinstance(value, list | tuple | set | dict)


def _row(
    record: Record, columns: Columns, scale: Scale, rated: bool, encoding: str, shard: str | None
) -> Row:
    line, fields = record.line, record.fields
    if record.problem:
        return Row(line, None, record.problem, shard)
    *texts, rating, product, date, review_id = (_first(fields, each, encoding) for each in columns)
    if any(map(_is_nested, texts)):
        return Row(line, None, "invalid_text", shard)
    review, summary = ("" if text is None else clean(str(text)) for text in texts)
    content = Review(review, summary, scale.stars(rating), "" if product is None else str(product))
    problem = None
    if not review:
        problem = "missing_review"
    elif rated and not content.rating:
        problem = "missing_rating" if rating in (None, "") else "invalid_rating"
    return Row(line, content, problem, shard, date, review_id, fields)


def _first(fields: dict[str, Any], names: tuple[str, ...], encoding: str) -> Any:
    for name in names:
        if (value := fields.get(name)) is not None:
            return value.decode(encoding) if type(value) is bytes else value
    return None
