"""Predictions as JSON Lines or CSV, beside any input columns that are kept."""

import contextlib
import csv
import io
import itertools
import json
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TextIO

from revsum_jax.batch import STARS
from revsum_jax.errors import UserError
from revsum_jax.inference.inputs import chunks
from revsum_jax.reading.columns import listing, matching
from revsum_jax.reading.records import Row
from revsum_jax.scoring.metrics import Prediction
from revsum_jax.system.outputs import OutputFile
from revsum_jax.system.spreadsheets import inert

Answer = Mapping[str, Any]

_PROBABILITIES = [f"probability_{stars}" for stars in range(1, STARS + 1)]
_OUR_NAMES = {*Prediction.__annotations__, *_PROBABILITIES}


def kept_columns(rows: Iterable[Row], wanted: Sequence[str]) -> Iterator[dict[str, Any]]:
    """Each row's values as they were. A name that a prediction has too gets "input_" before it."""
    parts = chunks(rows)
    head = next(parts, [])
    names = list(dict.fromkeys(name for row in head for name in row.fields)) if wanted else []
    columns: dict[str, str] = {}
    for each in wanted if head else ():
        found = matching(names, each)
        if len(found) != 1:
            problem = "several columns" if found else "no column"
            raise UserError(f"--keep: the file has {problem} {each!r}. {listing(names)}")
        label = column = found[0]
        while label in _OUR_NAMES or (label != column and label in names):
            label = f"input_{label}"
        columns[label] = column
    for row in itertools.chain(head, itertools.chain.from_iterable(parts)):
        yield {label: _value(row, column) for label, column in columns.items()}


def _value(row: Row, column: str) -> Any:
    """Shards may spell a name in different ways."""
    value = next((row.fields[name] for name in matching(row.fields, column)), None)
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else value


def write_json_lines(answers: Iterable[Answer], file: TextIO) -> None:
    for answer in answers:
        print(json.dumps(answer, default=str), file=file, flush=True)


def write_csv(answers: Iterable[Answer], file: TextIO, *, with_summaries: bool) -> None:
    # All text is quoted, so that a spreadsheet which splits at semicolons makes no cell of a part.
    writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
    for index, answer in enumerate(answers):
        cells = dict(answer)
        summary = cells.pop("generated_summary", "")
        remarks = {name: cells.pop(name, None) for name in ("truncated", "reason")}
        cells |= zip(_PROBABILITIES, cells.pop("probabilities") or [None] * STARS, strict=True)
        if with_summaries:
            cells["generated_summary"] = summary
        cells |= remarks
        if index == 0:
            writer.writerow(map(inert, cells))
        writer.writerow(map(_cell, cells.values()))


def format_of(path: Path | None) -> str:
    suffix = path.suffix.lower() if path else ""
    if suffix not in ("", ".csv", ".json", ".jsonl", ".ndjson", ".txt"):
        raise UserError(
            f"predict writes .csv or .jsonl, not {suffix}. Rename it, or pass --format."
        )
    return "csv" if suffix == ".csv" else "jsonl"


@contextlib.contextmanager
def opened(target: OutputFile | None, *, as_csv: bool) -> Iterator[TextIO]:
    """Without a `target`, standard output."""
    if target is None:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8", errors="replace", newline="")
        yield sys.stdout
        return
    # Without a byte order mark, Excel takes CSV for the machine's legacy encoding.
    encoding = "utf-8-sig" if as_csv else "utf-8"
    with target.opened() as file, io.TextIOWrapper(file, encoding, "replace", newline="") as text:
        yield text


def _cell(value: Any) -> Any:
    if value is None or isinstance(value, int | float):
        return value
    nested = isinstance(value, list | dict)
    return inert(json.dumps(value, ensure_ascii=False, default=str) if nested else str(value))
