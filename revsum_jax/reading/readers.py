"""Streams reviews from a file, a glob of shards or a TFDS dataset, in any known layout."""

import itertools
import logging
import os
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

from revsum_jax.config import DataConfig
from revsum_jax.config.schema import FILE_OPTIONS
from revsum_jax.errors import UserError
from revsum_jax.reading import format_1
from revsum_jax.reading.columns import (
    USUAL_NAMES,
    Columns,
    choose_columns,
    listing,
    matching,
    roles_among,
)
from revsum_jax.reading.formats import read_records, tfds_rows
from revsum_jax.reading.formats.files import not_text
from revsum_jax.reading.formats.record import BLANK, Record
from revsum_jax.reading.ratings import Scale, as_number
from revsum_jax.reading.records import NESTED, Review, Row, Skipped, without_glued_ratings
from revsum_jax.reading.text import clean
from revsum_jax.system.cache import file_digest
from revsum_jax.system.storage import Name, existing_file, shards

logger = logging.getLogger(__name__)


USUAL = DataConfig()
_HEAD_ROWS = 1000  # These decide what each column holds.


def usable_reviews(
    path: Name,
    options: DataConfig = USUAL,
    skipped: Skipped | None = None,
    *,
    needs_ratings: bool = True,
    numbered: bool = False,
) -> Iterator[tuple[int, Review]]:
    """Each usable review with its index among all rows. The others are counted in `skipped`."""
    skipped = Skipped() if skipped is None else skipped
    rows = read_rows(path, options, ("summary", "rating") if needs_ratings else ("summary",))
    if numbered:
        rows = (x._replace(content=x.content and x.content._replace(row=x.number)) for x in rows)
    for review in skipped.sift(rows):
        yield skipped.kept + skipped.counts.total() - 1, review
    skipped.check(path)


def read_rows(
    path: Name,
    options: DataConfig = USUAL,
    needs: Collection[str] = ("summary",),
    *,
    blanks: bool = False,
) -> Iterator[Row]:
    """Every row, in order. `needs` says if "summary" and "rating" will be used."""
    if options.reader_version == 1:
        yield from format_1.read_rows(os.fspath(path), options, rated="rating" in needs)
        return
    names, numbers = shards(os.fspath(path)), itertools.count(1)
    for name in names:
        every = zip(read_records(name, options), numbers, strict=False)
        records = ((each, number) for each, number in every if blanks or each.problem != BLANK)
        if not (head := list(itertools.islice(records, _HEAD_ROWS))):
            continue
        shard, scale = name if len(names) > 1 else None, Scale(options.rating_scale)
        columns = _columns(name, [record for record, _ in head], options, needs)
        layout = _Layout(name, shard, columns, scale, options)
        rows = (layout.row(*each, "rating" in needs) for each in itertools.chain(head, records))
        yield from without_glued_ratings(rows, len(head))
        if "rating" in needs:
            scale.check(name, whole=not shard)


def identity_of(path: str, options: DataConfig) -> object:
    """JSON that changes whenever the reviews that are read from `path` would."""
    settings = [getattr(options, x) for x in (*FILE_OPTIONS, "known_columns", "reader_version")]
    if tfds_rows.is_dataset(path):
        return [tfds_rows.identity(path), settings]
    return [[file_digest(existing_file(name)) for name in shards(path)], settings]


def _columns(name: str, head: list[Record], options: DataConfig, needs: Collection[str]) -> Columns:
    rows = [record.fields for record in head if not record.problem]
    if not rows and head[0].problem == "invalid_json":
        raise UserError(f"{name} is not JSON Lines or a JSON array: a row must be an object.")
    if not rows:
        raise UserError(f"{name} is not a table: no row has as many cells as its header.")
    columns = choose_columns(name, rows, options, ("review", *needs))
    names, is_json = list(dict.fromkeys(key for row in rows for key in row)), head[0].is_json
    # With no known name and no number below it, a table's first row may be a review.
    numbers = (as_number(value) for key, value in rows[0].items() if not key.isdecimal())
    if not (is_json or roles_among(names, options) or "".join(names).isdecimal() or any(numbers)):
        columns["review"] = ()
    if is_json:  # Its other names for a date are too often something else.
        columns["date"] = tuple(x for x in columns["date"] if x in USUAL_NAMES["date"].split()[:3])
    late = is_json and len(head) == _HEAD_ROWS  # A JSON row has only the fields that are filled.
    for role in ("review", "rating") if "rating" in needs and not late else ("review",):
        if not columns[role]:
            raise UserError(
                f"{name} has no {role} column. Name it with --{role}-column, by its number if "
                f"there is no header. {listing(names)}"
            )
    taken = {role: columns[role] for role in ("review", *needs) if columns[role]}
    if not all(matching(USUAL_NAMES[role].split(), own[0]) for role, own in taken.items()):
        said = (f"{' and '.join(map(repr, own))} as the {role}" for role, own in taken.items())
        logger.info("Reading %s with %s.", name, ", ".join(said), extra={"once": True})
    later = {role: [x for x in USUAL_NAMES[role].split() if x not in names] for role in columns}
    unflagged = (role for role in columns if late and not getattr(options, f"{role}_column", None))
    return columns | {role: (*columns[role], *later[role]) for role in unflagged}


class _Layout(NamedTuple):
    """How one file's records become rows."""

    name: str
    shard: str | None
    columns: Columns
    scale: Scale
    options: DataConfig

    def row(self, record: Record, number: int, rated: bool) -> Row:
        line, fields, problem, _ = record
        if problem:
            content = Review("", "") if problem == BLANK else None
            return Row(line, content, problem, self.shard, number=number)
        found: dict[str, Any] = {}
        joins = self.options.review_column or self.options.known_columns
        for role, names in self.columns.items():
            for name in names:
                if (value := fields.get(name)) is None:
                    continue
                if type(value) is bytes:
                    value = self._decoded(value, line)
                if role in ("review", "summary") and isinstance(value, NESTED):
                    return Row(line, None, "invalid_text", self.shard, number=number)
                if role not in found:
                    found[role] = value
                elif role == "review" and joins:
                    found[role] = f"{found[role]} {value}"
        review, summary = clean(str(found.get("review", ""))), clean(str(found.get("summary", "")))
        stars, problem = self.scale.stars(found.get("rating"))
        problem = "missing_review" if not review else problem if rated else None
        content = Review(review, summary, stars, str(found.get("product", "")))
        order = found.get("date"), found.get("id")
        return Row(line, content, problem, self.shard, *order, fields, self.columns, number)

    def _decoded(self, value: bytes, line: int) -> str:
        try:
            return value.decode(self.options.encoding)
        except UnicodeError as error:
            raise not_text(f"{self.name}, row {line}", self.options.encoding) from error
