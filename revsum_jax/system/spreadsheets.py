"""Users' text in files that a spreadsheet will open."""

import re
from typing import TypeVar

Cell = TypeVar("Cell")

# Some spreadsheets trim white space first, or take the full-width signs too.
_FORMULA_START = re.compile(r"[\t\r]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")
_SIGNED_NUMBER = re.compile(r"[+-]\d+([.,]\d+)?")


def inert(cell: Cell) -> Cell | str:
    """A spreadsheet would run text that starts like a formula, so that gets an apostrophe."""
    if isinstance(cell, str) and _FORMULA_START.match(cell) and not _SIGNED_NUMBER.fullmatch(cell):
        return f"'{cell}"
    return cell
