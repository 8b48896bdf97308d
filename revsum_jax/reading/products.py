"""Anyone's file as products, each with all its reviews, and its name and stars if they're there."""

import collections
import functools
import logging
import math
import re
import statistics
from collections.abc import Iterator, Mapping
from pathlib import PurePath
from typing import Any, NamedTuple

from revsum_jax.config import DataConfig
from revsum_jax.errors import UserError
from revsum_jax.reading.columns import roles_among
from revsum_jax.reading.groups import HINTS, Entry, seconds_of, sorted_by_group
from revsum_jax.reading.ratings import Scale
from revsum_jax.reading.readers import read_rows
from revsum_jax.reading.records import NESTED, Row, Skipped
from revsum_jax.reading.text import clean
from revsum_jax.system.storage import Name

logger = logging.getLogger(__name__)

_THINGS = r"product|item|business|restaurant|hotel|airline|app|book|movie"
_QUALIFIED = rf"({_THINGS}|place|store|company)[\W_]?"  # Alone, these three may be the reviewer's.
_NAME_COLUMN = re.compile(rf"{_QUALIFIED}(name|title)|{_THINGS}", re.IGNORECASE)
_ID_COLUMN = re.compile(rf"{_QUALIFIED}id|sku|asins", re.IGNORECASE)
_LEAST_ALIKE = 3  # A column called "name" may be the reviewer's, unless so many rows all agree.


class Product(NamedTuple):
    id: str
    name: str | None
    reviews: list[str]  # By date. Any may be empty.
    ratings: list[int]  # Of those that have one.

    @property
    def stars(self) -> float | None:
        return statistics.fmean(self.ratings) if self.ratings else None


def read_products(path: Name, options: DataConfig, *, needs_dates: bool) -> Iterator[Product]:
    """In the order that the file meets them. A file that names no product is about one."""
    reader = _Reader(path, options, needs_dates)
    for key, own in sorted_by_group(path, reader.entries()):
        if not key and not reader.is_one_product:
            continue
        texts, ratings, names, plain_names = zip(*own, strict=True)
        is_constant = len(texts) >= _LEAST_ALIKE and len(set(plain_names)) == 1
        named = collections.Counter(filter(None, names)).most_common(1)
        name = named[0][0] if named else plain_names[0] if is_constant else None
        rated = list(filter(None, ratings)) if reader.has_stars else []
        yield Product(key or PurePath(str(path)).name, name or None, list(texts), rated)


class _Reader:
    """Its two findings hold once `entries` has ended."""

    def __init__(self, path: Name, options: DataConfig, needs_dates: bool) -> None:
        self._path, self._options, self._needs_dates = path, options, needs_dates
        self._scale = Scale(options.rating_scale)
        self._is_rating = functools.cache(lambda name: "rating" in roles_among([name], options))
        self.is_one_product, self.has_stars = False, True

    def entries(self) -> Iterator[Entry]:
        skipped = Skipped()
        for row in read_rows(self._path, self._options, ()):
            date = seconds_of(row.date)
            if not row.content or (date is None and self._needs_dates):
                skipped.count("invalid_date" if row.content else str(row.problem), row)
                continue
            name = _field(row.fields, _NAME_COLUMN)
            if key := row.content.product or _field(row.fields, _ID_COLUMN) or name:
                skipped.kept += 1
            else:
                skipped.count("missing_product", row)
            plain_name = _text(row.fields.get("name") or row.fields.get("Name"))
            values = row.content.review, self._stars(row), name * (name != key), plain_name
            yield Entry(key, math.inf if date is None else date, row.id, values)
        if not skipped.kept and (rows := skipped.counts.pop("missing_product", 0)):
            self.is_one_product, skipped.kept = True, rows
            logger.info("No row names a product, so all count as one. See --product-column.")
        skipped.check(self._path, "".join(HINTS.get(reason, "") for reason in skipped.counts))
        try:
            self._scale.check(str(self._path), whole=True)
        except UserError as error:  # No extract depends on them.
            self.has_stars = False
            logger.warning("The file's own stars are left out. %s", error)

    def _stars(self, row: Row) -> int:
        """0 unless one column is plainly the rating."""
        columns = row.columns_read().get("rating", [])
        if len(columns) != 1 or not self._is_rating(columns[0]):
            return 0
        return self._scale.stars(row.fields[columns[0]])[0]


def _field(fields: Mapping[str, Any], column: re.Pattern[str]) -> str:
    """A longer name goes first, as "product_name" does before "product"."""
    names = sorted(filter(column.fullmatch, fields), key=len, reverse=True)
    return next(filter(None, (_text(fields[name]) for name in names)), "")


def _text(value: Any) -> str:
    return "" if value is None or isinstance(value, NESTED) else clean(str(value))
