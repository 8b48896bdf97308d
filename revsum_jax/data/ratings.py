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

    def stars(self, value: Any) -> int:
        """0 for what isn't on the scale."""
        number = as_number(value)
        if number is None:
            return 0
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

    def check(self, name: str) -> None:
        """Once all rows are read, since a sorted file shows its scale only then."""
        seen, total = self._seen, self._seen.total()
        many = max(_SCALE_ROWS, _SCALE_SHARE * total)
        if self._bounds:
            if (outside := total - seen["top"] - seen["lower"]) >= many:
                raise UserError(f"{outside:,} ratings in {name} are outside --rating-scale.")
            return
        advice = "Give the scale, as in --rating-scale"
        if seen["above"] >= many or (seen["above"] and total < 2 * _SCALE_ROWS):
            raise UserError(f"{seen['above']:,} ratings in {name} are above 5. {advice} 1-10.")
        if seen["zero"] and not seen["top"]:
            raise UserError(
                f"{name} has ratings of 0 and none of 5. {advice} 0-4, or 1-5 if 0 means unrated."
            )
        if seen["part"] >= many:
            raise UserError(
                f"{seen['part']:,} ratings in {name} are not whole stars. {advice} 1-5, which "
                "rounds halves up."
            )
        if total >= _TELLING_ROWS and not seen["top"]:
            logger.warning(
                "No rating in %s is 5. If it has another scale, pass --rating-scale.", name
            )
