"""A table of numbers and text, and its Markdown and CSV forms."""

import csv
import io
from collections.abc import Sequence
from typing import NamedTuple

from revsum_jax.system.pages import as_markdown
from revsum_jax.system.spreadsheets import inert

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
        csv.writer(text).writerows([keys, *([_for_csv(r.get(k)) for k in keys] for r in self.rows)])
        return text.getvalue()


def _for_csv(cell: Cell) -> Cell:
    return round(cell, 6) if isinstance(cell, float) else inert(cell)
