"""From a file's ratings to 1 to 5 stars, with a watch for files on another scale."""

import collections
import logging
import math
import re
from typing import Any

from revsum_jax.batch import STARS
from revsum_jax.errors import UserError

logger = logging.getLogger(__name__)

# Fewer odd ratings than this are taken for stray rows, which are skipped and counted.
_SCALE_SHARE, _SCALE_ROWS = 0.1, 3
_TELLING_ROWS = 100  # So many real reviews always have some top rating.


def as_number(value: Any) -> float | None:
    """From 5, 5.0, "5", "5.0" or "5,0"."""
    try:
        number = float(re.sub(r",(?=\d\d?\s*$)", ".", value) if type(value) is str else str(value))
    except ValueError:
        return None
    return number if math.isfinite(number) else None


class Scale:
    """Converts one file's ratings, and remembers what it has seen."""

    def __init__(self, bounds: str | None) -> None:
        self._bounds = bounds and tuple(map(float, bounds.split("-")))
        self._seen: collections.Counter[str] = collections.Counter()
        self._least, self._most = math.inf, -math.inf

    def stars(self, value: Any) -> int:
        """0 for what isn't on the scale."""
        number = as_number(value)
        if number is None:
            return 0
        self._least, self._most = min(self._least, number), max(self._most, number)
        if self._bounds:
            low, high = self._bounds
            nearest = math.floor(1.5 + (STARS - 1) * (number - low) / (high - low))
            stars = nearest if low <= number <= high else 0
        else:
            stars = int(number) if number in (1, 2, 3, 4, 5) else 0
        if stars:
            self._seen["top" if stars == STARS else "lower"] += 1
        else:
            self._seen["above" if number > STARS else "zero" if number <= 0 else "part"] += 1
        return stars

    def check(self, name: str, *, whole: bool) -> None:
        """Once all rows are read, since a sorted file shows its scale only then."""
        seen, total = self._seen, self._seen.total()
        many = max(_SCALE_ROWS, _SCALE_SHARE * total)
        found = f"The ratings in {name} run from {self._least:g} to {self._most:g}"
        advice = "Give the scale, as in --rating-scale"
        if self._bounds:
            if (outside := seen["above"] + seen["part"]) >= many:  # A 0 may mean unrated.
                raise UserError(f"{found}, and {outside:,} are outside --rating-scale.")
        elif seen["above"] >= many or (seen["above"] and total < 2 * _SCALE_ROWS):
            scale = "1-10" if self._most <= 10 else "0-100"
            raise UserError(f"{found}, with {seen['above']:,} above 5. {advice} {scale}.")
        elif seen["zero"] > 3 * seen["top"] and (seen["zero"] >= _SCALE_ROWS or not seen["top"]):
            raise UserError(
                f"{found}, with {seen['zero']:,} of 0 and {seen['top']:,} of 5. {advice} 0-4, or "
                "1-5 if 0 means unrated."
            )
        elif seen["part"] >= many:
            scale = "0.5-5" if 0 < self._least < 1 else "1-5, which rounds halves up"
            raise UserError(f"{found}, and {seen['part']:,} aren't whole stars. {advice} {scale}.")
        elif whole and total >= _TELLING_ROWS and not seen["top"]:
            logger.warning("%s. If that is the whole scale, pass --rating-scale.", found)
