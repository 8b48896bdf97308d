"""Writes the report: one HTML page, and its tables as Markdown and CSV."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from etils import epath

from revsum_jax.study.analyses import analysis_tables, confusion, data_tables
from revsum_jax.study.figures import figures
from revsum_jax.study.paper_tables import paper_tables
from revsum_jax.study.saved import Study, load_studies
from revsum_jax.study.table import Table
from revsum_jax.system import storage
from revsum_jax.system.outputs import write_files
from revsum_jax.system.pages import as_markdown, render


class _Section(NamedTuple):
    title: str
    tables: list[Table]
    figures: dict[str, str]
    confusions: dict[str, np.ndarray]


def write_report(
    folders: Sequence[storage.Name], out: storage.Name, *, overwrite: bool = False
) -> epath.Path:
    """Returns the page. With several corpora, their CSV and SVG files are numbered."""
    studies, folder = load_studies(folders), storage.locate(out)
    sections = [_section(study) for study in studies]
    files = {"report.html": render("report.html", sections=sections), "tables.md": ""}
    for number, (study, section) in enumerate(zip(studies, sections, strict=True), 1):
        prefix = f"corpus{number}_" if len(studies) > 1 else ""
        for table in [*section.tables, *data_tables(study)]:
            files[f"{prefix}{table.name}.csv"] = table.csv()
        files |= {f"{prefix}{name}.svg": svg for name, svg in section.figures.items()}
        heading = f"## {as_markdown(section.title)}\n"
        files["tables.md"] += "\n".join([heading, *map(Table.markdown, section.tables), ""])
    write_files(folder, files, "report", overwrite=overwrite)
    return folder / "report.html"


def _section(study: Study) -> _Section:
    scored = (run.results["test"] for x in study.classifiers + study.summarizers for run in x.runs)
    unchecked = any("unchecked" in each or "already_seen" not in each for each in scored)
    return _Section(
        study.example.results["data"] + " (unchecked for repeats of training reviews)" * unchecked,
        [*paper_tables(study), *analysis_tables(study)],
        figures(study),
        {entry.label: confusion(entry) for entry in study.classifiers},
    )
