"""JSON Lines, Amazon's older lines of Python literals, and an array in one JSON document."""

import ast
import contextlib
import decimal
import json
import re
import warnings
from collections.abc import Iterator
from typing import Any

from revsum_jax.errors import UserError
from revsum_jax.reading.columns import USUAL_NAMES
from revsum_jax.reading.formats.record import (
    MAX_COLUMNS,
    MAX_NESTING,
    MAX_ROW_CHARACTERS,
    Record,
    too_long,
    too_wide,
)

SUFFIXES = (".json", ".jsonl", ".ndjson")

# A raw tab may stand inside a string, and NaN is how pandas spells a missing value.
_DECODER = json.JSONDecoder(strict=False, parse_constant=lambda _: None)
_ARRAY_CHUNK = 2**16
_DEPTH_CHANGE = {"start_map": 1, "start_array": 1, "end_map": -1, "end_array": -1}


def is_document(name: str, head: list[str], suffix: str) -> bool:
    """Whether the lines that start a file are one array, or one object around an array."""
    first = head[0].rstrip() if head else ""
    if not opens_object(first):  # A table's title may start with a bracket too.
        return bool(re.match(r"\[" if suffix == ".json" else r"\[\s*($|[{\]])", first))
    if len(head[0]) >= MAX_ROW_CHARACTERS or first.endswith(("{", "[")):
        return True
    if first.endswith(","):  # Unless it is a row that was cut off.
        return not any(map(opens_object, head[1:2]))
    lone = _parse(name, 1, first) if len(head) == 1 and re.search(r"\[\s*\{", first) else None
    return bool(lone and all(type(lone.get(x)) is not str for x in USUAL_NAMES["review"].split()))


def opens_object(line: str) -> bool:
    """A table's row may start with a brace too, around an id."""
    return bool(re.match(r"""\{\s*($|u?["'}])""", line))


def read_lines(name: str, lines: Iterator[str]) -> Iterator[Record]:
    for number, line in enumerate(lines, 1):
        if len(line) >= MAX_ROW_CHARACTERS:
            raise too_long(name, number)
        if line := line.strip():
            yield _record(name, number, _parse(name, number, line))


def read_document(name: str, lines: Iterator[str]) -> Iterator[Record]:
    """The rows are the document's one array of objects. A record's line is its place there."""
    import ijson

    text, row = _ArrayText(name, lines), ijson.ObjectBuilder()
    depth, rows_depth, previous, key, keys = 0, 0, "", "", list[str]()
    try:
        # Not `ijson.items`, whose memory grows with the square of the nesting.
        for event, value in ijson.basic_parse(text, buf_size=4 * _ARRAY_CHUNK):
            outside, depth = depth, depth + _DEPTH_CHANGE.get(event, 0)
            if depth > MAX_NESTING + 1:
                raise _too_deep(name, text.row)
            if (
                not rows_depth
                and previous == "start_array"
                and (event == "start_map" or outside == 1)
            ):
                rows_depth, keys = outside, [*keys, key]
            if len(keys) > 1:
                raise UserError(f"{name} has rows under both {keys[0]!r} and {key!r}. Keep one.")
            rows_depth, previous = rows_depth if depth >= rows_depth else 0, event
            if rows_depth:
                row.event(event, float(value) if isinstance(value, decimal.Decimal) else value)
                if depth == rows_depth:
                    yield _record(name, text.row, row.value)
                    row, text.row, text.row_size = ijson.ObjectBuilder(), text.row + 1, 0
            elif event == "map_key":
                key = value
    except (ijson.JSONError, ValueError) as error:
        reason = str(error).partition("\n")[0]
        raise UserError(
            f"{name} is not a valid JSON array, at row {text.row} or soon after: {reason}"
        ) from error
    if not keys:
        raise UserError(f"{name} is not JSON Lines, and holds no array of objects.")


class _ArrayText:
    """The lines as the file that ijson reads, cut off where a row is too long."""

    def __init__(self, name: str, lines: Iterator[str]) -> None:
        self._name, self.row, self.row_size = name, 1, 0
        self._pieces = (
            line[start : start + _ARRAY_CHUNK]
            for line in lines
            for start in range(0, len(line), _ARRAY_CHUNK)
        )

    def read(self, size: int) -> bytes:
        piece = next(self._pieces, "") if size else ""
        self.row_size += len(piece)
        if self.row_size > MAX_ROW_CHARACTERS + _ARRAY_CHUNK:
            raise too_long(self._name, self.row)
        return piece.encode()


def _parse(name: str, number: int, line: str) -> Any:
    value = None
    try:
        value = _DECODER.decode(line)
    except RecursionError:
        raise _too_deep(name, number) from None
    except ValueError:
        failures = contextlib.suppress(
            ValueError, TypeError, SyntaxError, MemoryError, RecursionError
        )
        with failures, warnings.catch_warnings(action="ignore"):  # Of escapes such as \d.
            value = ast.literal_eval(line) if line.startswith("{") else None
    level = [value] if line.count("[") + line.count("{") > MAX_NESTING else []
    for _ in range(MAX_NESTING + 1):
        if not (containers := [each for each in level if isinstance(each, dict | list | tuple)]):
            return value if type(value) is dict else None
        level = [x for each in containers for x in (each.values() if type(each) is dict else each)]
    raise _too_deep(name, number)


def _record(name: str, line: int, value: Any) -> Record:
    if isinstance(value, dict) and {*map(type, value)} <= {str}:
        if len(value) > MAX_COLUMNS:
            raise too_wide(name)
        return Record(line, value, is_json=True)
    return Record(line, {}, "invalid_json")


def _too_deep(name: str, line: int) -> UserError:
    return UserError(f"{name}, line {line}: a row nests over the limit of {MAX_NESTING} levels.")
