"""Which of a file's columns hold the review, the summary, the rating and the product."""

import functools
import logging
import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from revsum_jax.config import DataConfig
from revsum_jax.errors import UserError

logger = logging.getLogger(__name__)

# Those of Amazon's JSON, MARC and Yelp. A JSON row may have several, and the first is read.
CORE_NAMES = {
    "review": ("reviewText", "review_body", "review", "text"),
    "summary": ("summary", "review_title"),
    "rating": ("overall", "stars", "rating"),
    "product": ("asin", "product_id", "business_id", "product"),
    "date": ("unixReviewTime", "date", "timestamp"),
    "id": ("review_id",),
}
_OTHER_NAMES = {
    "review": ("reviews.text", "review_content", "content"),
    "summary": ("review_headline", "review_summary", "reviews.title", "title"),
    "rating": ("star_rating", "review_score", "review_rating", "reviews.rating", "score"),
    "product": ("product/productId",),
    "date": ("review_date", "review/time", "time"),
    "id": (),
}
_FLAGGED = ("review", "summary", "rating", "product")  # The roles that a flag can give a column.


class Columns(NamedTuple):
    """For each role, the names to try in order."""

    review: tuple[str, ...]
    summary: tuple[str, ...]
    rating: tuple[str, ...]
    product: tuple[str, ...]
    date: tuple[str, ...]
    id: tuple[str, ...]


def choose_columns(
    file: str,
    layouts: Collection[Sequence[str]],
    options: DataConfig,
    needed: Collection[str],
    *,
    is_json: bool = False,
) -> Columns:
    """Refuses a missing or ambiguous column. JSON's rows may have several `layouts` of names."""
    names = list(dict.fromkeys(name for layout in layouts for name in layout))
    found = {role: matching(names, _wanted(role, options)) for role in Columns._fields}
    # Amazon leaves out an empty field. In other files the text may be under an unknown name.
    all_known = is_json and ("reviewerID" in names or {*names} <= {*sum(found.values(), ())})
    for role in _FLAGGED:
        advice = f"Name it with --{role}-column. {listing(names)}"
        rivals = max((matching(layout, _wanted(role, options)) for layout in layouts), key=len)
        if not rivals and (given := getattr(options, f"{role}_column")):
            raise UserError(f"{file} has no column {given!r}. {listing(names)}")
        if role in needed and not rivals and not all_known:
            bearable = role == "summary" or (is_json and role == "rating")
            _object(f"{file} has no {role} field. {advice}", bearable)
        if role in needed and len(rivals) > 1:
            bearable = is_json and (role == "summary" or rivals[0] in CORE_NAMES[role])
            doubt = f"{file} has {' and '.join(map(repr, rivals))}, and any could be the {role}."
            _object(f"{doubt}{' The first is read.' * bearable} {advice}", bearable)
    if is_json:
        found = {role: _for_json(role, found[role], options) for role in found}
    return Columns(**found)


def roles_among(names: Collection[str], options: DataConfig) -> frozenset[str]:
    return frozenset(role for role in _FLAGGED if matching(names, _wanted(role, options)))


def given_names(options: DataConfig) -> list[str]:
    return [name for role in _FLAGGED if (name := getattr(options, f"{role}_column"))]


def matching(names: Collection[str], wanted: Sequence[str]) -> tuple[str, ...]:
    """Whatever their case, spacing or punctuation. An exact match for a lone name is enough."""
    if len(wanted) == 1 and wanted[0] in names:
        return tuple(wanted)
    exact = [name for name in wanted if name in names]
    alike = [name for each in wanted for name in names if _plain(name) == _plain(each)]
    return tuple(dict.fromkeys(exact + alike))


def listing(names: Sequence[str]) -> str:
    shown = (repr(name if len(name) <= 40 else f"{name[:37]}...") for name in names[:40])
    return f"Its fields are: {', '.join(shown)}."


def _for_json(role: str, found: tuple[str, ...], options: DataConfig) -> tuple[str, ...]:
    """Later rows may have other core names. Beside one, or as a date, no other name is trusted."""
    core = tuple(name for name in _wanted(role, options) if name in CORE_NAMES[role])
    return core if role == "date" or {*core} & {*found} else (*found, *core)


def _object(message: str, bearable: bool) -> None:
    if not bearable:
        raise UserError(message)
    logger.warning("%s", message)


def _wanted(role: str, options: DataConfig) -> Sequence[str]:
    if given := getattr(options, f"{role}_column", None):
        return [given]
    taken = set(map(_plain, given_names(options)))
    return [name for name in CORE_NAMES[role] + _OTHER_NAMES[role] if _plain(name) not in taken]


@functools.lru_cache(4096)
def _plain(name: str) -> str:
    return re.sub(r" #\d+$|[\W_]", "", name).casefold() or name
