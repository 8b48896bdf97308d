"""Which of a file's columns hold the review, the summary, the rating and the product."""

import functools
import logging
import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from revsum_jax.config import DataConfig
from revsum_jax.errors import UserError

logger = logging.getLogger(__name__)

_KNOWN = {
    "review": (
        *("reviewText", "review_body", "review", "text"),
        *("reviews.text", "review_content", "content"),
    ),
    "summary": (
        *("summary", "review_title"),
        *("review_headline", "review_summary", "reviews.title", "title"),
    ),
    "rating": (
        *("overall", "stars", "rating"),
        *("star_rating", "review_score", "review_rating", "reviews.rating", "score"),
    ),
    "product": ("asin", "product_id", "business_id", "product", "product/productId"),
    "date": ("unixReviewTime", "date", "review_date", "review_time", "timestamp", "time"),
    "id": ("review_id",),
}
# A JSON row may have several of these exact names. The first is read, and a warning says so.
_RANKED = {
    "review": _KNOWN["review"][:4],
    "summary": _KNOWN["summary"][:2],
    "rating": _KNOWN["rating"][:3],
}


class Columns(NamedTuple):
    """For each role, the names to try in order."""

    review: tuple[str, ...]
    summary: tuple[str, ...]
    rating: tuple[str, ...]
    product: tuple[str, ...]
    date: tuple[str, ...]
    id: tuple[str, ...]


def columns_among(names: Collection[str], options: DataConfig) -> Columns:
    names = [name for name in names if name != "reviewTime"]  # Amazon's "11 9, 2012".
    return Columns(**{role: matching(names, _wanted(role, options)) for role in Columns._fields})


def roles_among(names: Collection[str], options: DataConfig) -> int:
    return sum(map(bool, columns_among(names, options)[:4]))


def matching(names: Collection[str], wanted: Sequence[str]) -> tuple[str, ...]:
    """Whatever their case, spacing or punctuation. An exact match for a lone name is enough."""
    if len(wanted) == 1 and wanted[0] in names:
        return tuple(wanted)
    exact = [name for name in wanted if name in names]
    alike = [name for each in wanted for name in names if _plain(name) == _plain(each)]
    return tuple(dict.fromkeys(exact + alike))


def check_columns(
    name: str,
    layouts: Collection[Sequence[str]],
    options: DataConfig,
    needed: Collection[str],
    ranked: bool,
) -> None:
    """Refuses a missing or ambiguous column. A JSON file's rows may have several `layouts`."""
    names = list(dict.fromkeys(column for layout in layouts for column in layout))
    found = columns_among(names, options)
    # Amazon leaves out an empty field. In other files the text may be under an unknown name.
    all_known = ranked and ("reviewerID" in names or {*names} <= {*sum(found[:4], ())})
    for role in ("review", "summary", "rating", "product"):
        advice = f"Name it with --{role}-column. {listing(names)}"
        if not getattr(found, role):
            if given := getattr(options, f"{role}_column"):
                raise UserError(f"{name} has no column {given!r}. {listing(names)}")
            if role in needed and not all_known:
                if role != "summary":
                    raise UserError(f"{name} has no {role} field. {advice}")
                logger.warning("%s has no summary field. %s", name, advice)
        rivals = max((matching(layout, _wanted(role, options)) for layout in layouts), key=len)
        if role in needed and role != "product" and len(rivals) > 1:
            doubt = f"{name} has {' and '.join(map(repr, rivals))}, and any could be the {role}"
            if not (ranked and rivals[0] in _RANKED[role]):
                raise UserError(f"{doubt}. {advice}")
            logger.warning("%s. The first is read. %s", doubt, advice)


def listing(names: Sequence[str]) -> str:
    shown = (repr(name if len(name) <= 40 else f"{name[:37]}...") for name in names[:40])
    return f"Its fields are: {', '.join(shown)}."


def _wanted(role: str, options: DataConfig) -> Sequence[str]:
    if given := getattr(options, f"{role}_column", None):
        return [given]
    # A column that a flag gave to one role isn't offered to another.
    taken = {_plain(getattr(options, f"{each}_column") or "") for each in _RANKED}
    return [name for name in _KNOWN[role] if _plain(name) not in taken]


@functools.lru_cache(4096)
def _plain(name: str) -> str:
    return re.sub(r" #\d+$|[\W_]", "", name).casefold()
