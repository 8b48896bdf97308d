"""Excel's .xlsx."""

import itertools
import re
import warnings
import zipfile
from collections.abc import Iterator
from typing import IO, Any

from revsum_jax.config import DataConfig
from revsum_jax.errors import UserError
from revsum_jax.reading.formats import tables
from revsum_jax.reading.formats.files import open_bytes
from revsum_jax.reading.formats.record import MAX_COLUMNS, MAX_ROW_CHARACTERS, Record, too_wide

_CELLS_PART = re.compile(r"(worksheets/[^/]*|sharedStrings)\.xml$")
_ENTRY = re.compile(rb"<(?:\w+:)?(?:si|row|hyperlink|mergeCell|cfRule|dataValidation)\b")


def read(name: str, options: DataConfig) -> Iterator[Record]:
    import openpyxl

    with open_bytes(name) as file:
        _check_limits(name, file)
        try:
            with warnings.catch_warnings(action="ignore"):  # Of styles, which don't matter here.
                book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            sheet, header = _chosen_sheet(name, book.worksheets, options)
            yield from tables.records(name, _cells(sheet, len(header.names)), header)
        except (KeyError, ValueError, TypeError, SyntaxError) as error:  # The last is XML's.
            raise UserError(f"{name} is damaged or not a workbook: {error}") from error


def _check_limits(name: str, file: IO[bytes]) -> None:
    """On the raw XML, since openpyxl reads every cell whole, and every text before any row."""
    archive, size = zipfile.ZipFile(file), 8 * MAX_ROW_CHARACTERS
    for part in filter(_CELLS_PART.search, archive.namelist()):
        with archive.open(part) as xml:
            while block := xml.read(size):
                if len(block) == size and not _ENTRY.search(block):
                    limit = f"{MAX_ROW_CHARACTERS:,} characters"
                    raise UserError(f"{name} has a cell over the limit of {limit}.")
                widths = (row.count(b"<v>") + row.count(b"<is>") for row in block.split(b"</row>"))
                if max(widths) > MAX_COLUMNS:
                    raise too_wide(name)


def _chosen_sheet(name: str, sheets: list[Any], options: DataConfig) -> tuple[Any, tables.Header]:
    headers = {
        sheet: tables.find_header(list(itertools.islice(_cells(sheet), tables.HEAD_ROWS)), options)
        for sheet in sheets
        if (sheet.title == options.sheet if options.sheet else sheet.sheet_state == "visible")
    }
    filled = [item for item in headers.items() if item[1].names]
    best = max((header.roles.get("review", 0) for _, header in filled), default=0)
    found = [item for item in filled if item[1].roles.get("review", 0) == best]
    if len(found) > 1 or not headers:
        listed = ", ".join(repr(sheet.title) for sheet in sheets)
        raise UserError(f"Name the sheet of {name} that has the reviews with --sheet: {listed}.")
    return found[0] if found else next(iter(headers.items()))


def _cells(sheet: Any, width: int = 0) -> Iterator[tables.Cells]:
    """Rows are filled up, or cut, to the header's `width`: a sheet's cells can't have slipped."""
    sheet.reset_dimensions()  # Some programs store wrong ones, which would hide rows.
    for line, row in enumerate(sheet.iter_rows(), 1):
        values = [_value(cell) for cell in row]
        while values and values[-1] is None:
            values.pop()
        yield line, (values + [None] * width)[:width] if width else values


def _value(cell: Any) -> Any:
    from openpyxl.utils.escape import unescape

    if cell.data_type == "e":  # As #NAME?, which a review that starts with "=" or "-" becomes.
        return ""
    return unescape(cell.value) if isinstance(cell.value, str) else cell.value
