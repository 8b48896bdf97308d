"""From a file's ratings to 1 to 5 stars, with a watch for files on another scale."""

import collections
import functools
import math
import re
from typing import Any

from revsum_jax.batch import STARS
from revsum_jax.errors import UserError
from revsum_jax.reading.text import OUT_OF, STAR_WORD

# Fewer odd ratings than this are taken for stray rows, which are skipped and counted.
_SCALE_SHARE, _SCALE_ROWS = 0.1, 3
_TELLING_ROWS = 100  # So many real reviews always have some top rating.
_WRITTEN = re.compile(
    rf"""(?: rated\  | (?:rating|score|stars?) (?: :\ ? | \ (?=\S+\ (?:out\ )?of) )
    | (?:[a-z]+\ ){{1,3}} (?<!of\ ) (?=\S+\ star) )?
    (?P<number> -?\d+ (?:[.,]\d\d?)? ) (?:\ stars?)?
    (?: \ ? (?:/|{OUT_OF}) \ ? (?: (?P<top>\d+) (?:[.,]0)? | five ) )?
    (?: [ -]? (?:{STAR_WORD}|bubbles?|points?|[*★⭐]) (?:\ rating|\ review)? )? [.,!]?
    (?: \ ?[-\u2013=:]\ \D+ | \ \(\D+\) )?  # A survey's word for it.""",
    re.VERBOSE,
)
_SPELT = {f"{word} star": n for n, word in enumerate(["one", "two", "three", "four", "five"], 1)}
_UNRATED = ("", "none", "null", "nan", "na", "n/a", "-", "unrated", "not rated", "no rating")


def as_number(value: Any) -> float | None:
    """From 5, "5.0", "5,0", "5/5", "Rated 5 out of 5 stars", "Five Stars" or a row of stars."""
    return _parse(str(value)[:100])[0]


@functools.lru_cache(1024)
def _parse(value: str) -> tuple[float | None, int]:
    """With the top of the scale, where the value states it."""
    text = " ".join(value.casefold().replace("\ufe0f", "").split())
    if written := _WRITTEN.fullmatch(text):
        return float(written["number"].replace(",", ".")), int(written["top"] or 0)
    if re.fullmatch("[★⭐]+☆*", text):
        return len(text.rstrip("☆")), 0
    try:
        number = float(_SPELT.get(text.removesuffix("s"), text))
    except ValueError:
        return None, 0
    return number if math.isfinite(number) else None, 0


class Scale:
    """Converts one file's ratings, and remembers what it has seen."""

    def __init__(self, bounds: str | None) -> None:
        self._bounds = bounds and tuple(map(float, bounds.rsplit("-", 1)))
        self._seen: collections.Counter[str] = collections.Counter()
        self._least, self._most = math.inf, -math.inf

    def stars(self, value: Any) -> tuple[int, str | None]:
        """The stars, or 0 and the problem."""
        number, top = _parse(str(value)[:100])
        if number is None:
            unrated = str(value).strip().casefold() in _UNRATED
            return 0, "missing_rating" if unrated else "invalid_rating"
        low, high = self._bounds or (1, STARS)
        self._least, self._most = min(self._least, number), max(self._most, number, top)
        if low <= number <= high and top in (0, high) and (self._bounds or number % 1 == 0):
            stars = math.floor(1.5 + (STARS - 1) * (number - low) / (high - low))
            self._seen["top" if stars == STARS else "lower"] += 1
            return stars, None
        self._seen["above" if max(number, top) > high else "zero" if number <= 0 else "part"] += 1
        return 0, "missing_rating" if self._bounds and number == 0 else "invalid_rating"

    def check(self, name: str, *, whole: bool) -> None:
        """Once all rows are read, since a sorted file shows its scale only then."""
        seen, total, least, most = self._seen, self._seen.total(), self._least, self._most
        many, observed = max(_SCALE_ROWS, _SCALE_SHARE * total), f"{least:g}-{most:g}"
        if self._bounds:
            if (outside := seen["above"] + seen["part"]) < many:  # A 0 may mean unrated.
                return
            fault, scale = f"and {outside:,} are outside --rating-scale", observed
        elif seen["above"] >= many or (seen["above"] and total < 2 * _SCALE_ROWS):
            fault, scale = "which is above 5", "1-10" if least >= 1 and most <= 10 else observed
        elif seen["zero"] and most == 1:
            fault, scale = "like labels for negative and positive", observed
        elif seen["zero"] > 3 * seen["top"] and (seen["zero"] >= _SCALE_ROWS or not seen["top"]):
            fault = f"with {seen['zero']:,} of 0 and {seen['top']:,} of 5"
            scale = f"{'0-4' if least == 0 else observed}, or 1-5 if 0 means unrated"
        elif seen["part"] >= many:
            fault = f"and {seen['part']:,} aren't whole stars"
            scale = "0.5-5" if 0 < least < 1 else "1-5, which rounds halves up"
        elif whole and total >= _TELLING_ROWS and least == 1 < most < STARS:
            fault, scale = "and none is 5", f"{observed}, or 1-5 if they are stars"
        else:
            return
        raise UserError(
            f"The ratings in {name} run from {least:g} to {most:g}, {fault}. "
            f"Give the scale, as in --rating-scale{'=' if scale[0] == '-' else ' '}{scale}."
        )
