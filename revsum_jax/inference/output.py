"""Predictions as JSON Lines, CSV or a workbook, beside any input columns that are kept."""

import contextlib
import io
import itertools
import json
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TextIO

from revsum_jax.batch import STARS
from revsum_jax.errors import UserError
from revsum_jax.inference.inputs import chunks
from revsum_jax.reading.columns import listing, matching
from revsum_jax.reading.records import Row
from revsum_jax.scoring.metrics import Prediction
from revsum_jax.system.outputs import OutputFile
from revsum_jax.system.spreadsheets import write_csv, write_workbook

Answer = Mapping[str, Any]

_PROBABILITIES = [f"probability_{stars}" for stars in range(1, STARS + 1)]
_OUR_NAMES = {*Prediction.__annotations__, *_PROBABILITIES}
_FORMATS = dict.fromkeys(["", ".json", ".jsonl", ".ndjson", ".txt"], "jsonl")
_FORMATS |= {".csv": "csv", ".xlsx": "xlsx"}


def kept_columns(
    rows: Iterable[Row], wanted: Sequence[str], taken: Collection[str] = _OUR_NAMES
) -> Iterator[dict[str, Any]]:
    """Each row's values as they were. A name that is `taken` gets "input_" before it."""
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
        while label in taken or (label != column and label in names):
            label = f"input_{label}"
        columns[label] = column
    for row in itertools.chain(head, itertools.chain.from_iterable(parts)):
        yield {label: _value(row, column) for label, column in columns.items()}


def _value(row: Row, column: str) -> Any:
    """Shards may spell a name in different ways."""
    value = next((row.fields[name] for name in matching(row.fields, column)), None)
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else value


def as_cells(answer: Answer, *, with_summaries: bool) -> Answer:
    """A prediction as a table's row: with the same keys for every review, and no list."""
    cells = dict(answer)
    summary = cells.pop("generated_summary", "")
    remarks = {name: cells.pop(name, None) for name in ("truncated", "reason")}
    cells |= zip(_PROBABILITIES, cells.pop("probabilities") or [None] * STARS, strict=True)
    return cells | ({"generated_summary": summary} if with_summaries else {}) | remarks


def format_of(path: Path | None, chosen: str | None = None) -> str:
    """The one `chosen`, or else the one that the name ends in."""
    suffix = path.suffix.lower() if path else ""
    if not chosen and suffix not in _FORMATS:
        raise UserError(
            f"The output can be .xlsx, .csv or .jsonl, not {suffix}. Rename it, or pass --format."
        )
    if suffix == ".xlsx" and chosen not in (None, "xlsx"):
        raise UserError(f"Excel wouldn't open {path} with {chosen} in it. Leave --format out.")
    if chosen == "xlsx" and not path:
        raise UserError("A workbook can't be printed. Name its file with --output.")
    return chosen or _FORMATS[suffix]


def write(answers: Iterable[Answer], target: OutputFile | None, form: str) -> None:
    """Without a `target`, to standard output. `answers` is read once the file has opened."""
    if target and form == "xlsx":
        with target.opened() as workbook:
            write_workbook(answers, workbook)
        return
    # Without a byte order mark, Excel takes CSV for the machine's legacy encoding.
    with _opened(target, "utf-8-sig" if form == "csv" else "utf-8") as file:
        if form == "csv":
            write_csv(answers, file)
        else:
            for answer in answers:
                print(json.dumps(answer, default=str), file=file, flush=True)


@contextlib.contextmanager
def _opened(target: OutputFile | None, encoding: str) -> Iterator[TextIO]:
    if target is None:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8", errors="replace", newline="")
        yield sys.stdout
        return
    with target.opened() as file, io.TextIOWrapper(file, encoding, "replace", newline="") as text:
        yield text
