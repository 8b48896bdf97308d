"""Tables as CSV and as Excel workbooks, in which users' text stays text."""

import csv
import datetime
import json
import math
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, BinaryIO, TextIO, TypeVar

from revsum_jax.errors import UserError

Cell = TypeVar("Cell")
Rows = Iterable[Mapping[str, Any]]  # All with the same keys, which are the headings.

# Some spreadsheets trim white space first, or take the full-width signs too.
_FORMULA_START = re.compile(r"[\t\r]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")
_SIGNED_NUMBER = re.compile(r"[+-]\d+([.,]\d+)?")
# What XML can't hold, and an underscore that would be read as the start of an escape.
_ESCAPED = re.compile(r"[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[\dA-Fa-f]{4}_)")
_SHEET_ROWS, _CELL_CHARACTERS, _DIGITS = 1_048_576, 32_767, 15  # Excel's limits.


def inert(cell: Cell) -> Cell | str:
    """A spreadsheet would run text that starts like a formula, so that gets an apostrophe."""
    if isinstance(cell, str) and _FORMULA_START.match(cell) and not _SIGNED_NUMBER.fullmatch(cell):
        return f"'{cell}"
    return cell


def write_csv(rows: Rows, file: TextIO) -> None:
    # All text is quoted, so that a spreadsheet which splits at semicolons makes no cell of a part.
    writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
    for values in _with_headings(rows):
        writer.writerow(x if isinstance(x, int | float | None) else inert(_text(x)) for x in values)


def write_workbook(rows: Rows, file: BinaryIO) -> None:
    import openpyxl

    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet("Reviews")
    sheet.freeze_panes = "A2"

    def cell(value: Any, row: int) -> Any:
        if _has_a_type_in_excel(value):
            return value
        lines = _text(value).replace("\r\n", "\n")  # A cell's line break.
        text = _ESCAPED.sub(lambda match: f"_x{ord(match[0]):04X}_", lines)
        if len(text) > _CELL_CHARACTERS:
            raise _too_large(f"Row {row:,} has a text over {_CELL_CHARACTERS:,} characters")
        made = openpyxl.cell.WriteOnlyCell(sheet, text)
        made.data_type = "s"  # Not a formula or an error, whatever it starts with.
        return made

    try:
        for row, values in enumerate(_with_headings(rows)):
            if row == _SHEET_ROWS:
                raise _too_large(f"There are over {_SHEET_ROWS - 1:,} rows")
            sheet.append([cell(value, row) for value in values])
    finally:  # Only saving closes the sheet's temporary file, and removes it.
        book.save(file)


def _with_headings(rows: Rows) -> Iterator[Iterable[Any]]:
    for index, row in enumerate(rows):
        if index == 0:
            yield row.keys()
        yield row.values()


def _has_a_type_in_excel(value: Any) -> bool:
    if isinstance(value, int):
        return abs(value) < 10**_DIGITS  # A longer id would lose its last digits.
    if isinstance(value, datetime.date | datetime.time):
        return getattr(value, "tzinfo", None) is None
    return value is None or (isinstance(value, float) and not math.isinf(value))


def _text(value: Any) -> str:
    nested = isinstance(value, list | dict)
    return json.dumps(value, ensure_ascii=False, default=str) if nested else str(value)


def _too_large(fault: str) -> UserError:
    return UserError(f"{fault}, which a workbook can't hold. Write .csv or .jsonl.")
