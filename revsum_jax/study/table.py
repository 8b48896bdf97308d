"""A table of numbers and text, and its Markdown and CSV forms."""

import csv
import io
import re
from collections.abc import Sequence
from typing import NamedTuple

Cell = str | float | None


class Column(NamedTuple):
    key: str  # The heading in CSV.
    heading: str
    format: str = "{}"


class Table(NamedTuple):
    name: str  # Of its CSV file.
    title: str
    note: str
    columns: Sequence[Column]
    rows: Sequence[dict[str, Cell]]

    @property
    def filled_columns(self) -> list[Column]:
        """What is shown to people. CSV has every column, so that programs can rely on them."""
        return [c for c in self.columns if any(row.get(c.key) is not None for row in self.rows)]

    def shown(self) -> list[list[str]]:
        """A format takes its own cell, and may name others of the row."""
        return [
            [
                "" if row.get(column.key) is None else column.format.format(row[column.key], **row)
                for column in self.filled_columns
                if column.heading
            ]
            for row in self.rows
        ]

    def headings(self) -> list[str]:
        return [column.heading for column in self.filled_columns if column.heading]

    def markdown(self) -> str:
        headings = self.headings()
        head = [headings, ["---", *["---:"] * (len(headings) - 1)]]
        body = [list(map(as_markdown, row)) for row in self.shown()]
        lines = [f"| {' | '.join(cells)} |" for cells in head + body]
        return "\n".join([f"### {self.title}", "", *lines, "", as_markdown(self.note), ""])

    def csv(self) -> str:
        text = io.StringIO()
        keys = [column.key for column in self.columns]
        csv.writer(text).writerows([keys, *([_inert(r.get(k)) for k in keys] for r in self.rows)])
        return text.getvalue()


def as_markdown(text: str) -> str:
    """Text that renders as itself. An underscore within a word, as in a model's name, is plain."""
    special = r"[\\`*\[\]<>|&~$@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\."
    return re.sub(special, r"\\\g<0>", " ".join(text.split()))


def _inert(cell: Cell) -> Cell:
    """A spreadsheet would run text that starts like a formula."""
    if isinstance(cell, str):
        return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell
    return cell if cell is None else round(cell, 6)
