"""JSON Lines, Amazon's older lines of Python literals, and one JSON array."""

import ast
import decimal
import json
import re
import warnings
from collections.abc import Iterator
from typing import Any

from revsum_jax.data.formats.record import MAX_NESTING, MAX_ROW_CHARACTERS, Record, too_long
from revsum_jax.errors import UserError

SUFFIXES = (".json", ".jsonl", ".ndjson")

# A raw tab may stand inside a string, and NaN is how pandas spells a missing value.
_DECODER = json.JSONDecoder(strict=False, parse_constant=lambda _: None)
_ARRAY_CHUNK = 2**16
_DEPTH_CHANGE = {"start_map": 1, "start_array": 1, "end_map": -1, "end_array": -1}


def opens_array(first_line: str, suffix: str) -> bool:
    """A table's title may start with a bracket too."""
    return bool(re.match(r"\[" if suffix == ".json" else r"\[\s*($|[{\]])", first_line))


def opens_object(line: str) -> bool:
    """A table's row may start with a brace too, around an id."""
    return bool(re.match(r"""\{\s*($|u?["'}])""", line))


def read_lines(name: str, lines: Iterator[str]) -> Iterator[Record]:
    for number, line in enumerate(lines, 1):
        if len(line) >= MAX_ROW_CHARACTERS:
            raise too_long(name, number)
        if line := line.strip():
            try:
                value = _parse(line)
            except RecursionError:
                raise _too_deep(name, number) from None
            if line.count("[") + line.count("{") > MAX_NESTING:
                _check_nesting(value, name, number)
            yield _record(number, value)


def read_array(name: str, lines: Iterator[str]) -> Iterator[Record]:
    """A record's line is its place in the array."""
    import ijson

    text, depth, row = _ArrayText(name, lines), 0, ijson.ObjectBuilder()
    try:
        # Not `ijson.items`, whose memory grows with the square of the nesting.
        for event, value in ijson.basic_parse(text, buf_size=4 * _ARRAY_CHUNK):
            outside, depth = depth, depth + _DEPTH_CHANGE.get(event, 0)
            if depth > MAX_NESTING + 1:
                raise _too_deep(name, text.row)
            if outside and depth:
                row.event(event, float(value) if isinstance(value, decimal.Decimal) else value)
                if depth == 1:
                    yield _record(text.row, row.value)
                    row = ijson.ObjectBuilder()
                    text.start_next_row()
    except (ijson.JSONError, ValueError) as error:
        reason = str(error).partition("\n")[0]
        raise UserError(
            f"{name} is not a valid JSON array, at row {text.row} or soon after: {reason}"
        ) from error


class _ArrayText:
    """The lines as the file that ijson reads, cut off where a row is too long."""

    def __init__(self, name: str, lines: Iterator[str]) -> None:
        self._name, self.row, self._row_size = name, 1, 0
        self._pieces = (
            line[start : start + _ARRAY_CHUNK]
            for line in lines
            for start in range(0, len(line), _ARRAY_CHUNK)
        )

    def start_next_row(self) -> None:
        self.row, self._row_size = self.row + 1, 0

    def read(self, size: int) -> bytes:
        piece = next(self._pieces, "") if size else ""
        self._row_size += len(piece)
        if self._row_size > MAX_ROW_CHARACTERS + _ARRAY_CHUNK:
            raise too_long(self._name, self.row)
        return piece.encode()


def _parse(line: str) -> Any:
    try:
        return _DECODER.decode(line)
    except ValueError:
        if not line.startswith("{"):
            return None
    try:
        with warnings.catch_warnings(action="ignore"):  # Of escapes such as \d.
            return ast.literal_eval(line)
    except (ValueError, TypeError, SyntaxError, MemoryError):
        return None


def _record(line: int, value: Any) -> Record:
    if isinstance(value, dict) and all(type(key) is str for key in value):
        return Record(line, value, is_json=True)
    return Record(line, {}, "invalid_json")


def _check_nesting(value: Any, name: str, line: int) -> None:
    level = [value]
    for _ in range(MAX_NESTING + 1):
        containers = [each for each in level if isinstance(each, dict | list | tuple)]
        if not containers:
            return
        level = [x for each in containers for x in (each.values() if type(each) is dict else each)]
    raise _too_deep(name, line)


def _too_deep(name: str, line: int) -> UserError:
    return UserError(f"{name}, line {line}: a row nests over the limit of {MAX_NESTING} levels.")
