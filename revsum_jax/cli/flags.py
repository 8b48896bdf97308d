"""Pieces of grammar that several commands share."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

from revsum_jax.config import DataConfig
from revsum_jax.config.schema import FILE_OPTIONS
from revsum_jax.errors import UserError

if TYPE_CHECKING:
    from revsum_jax.system.outputs import OutputFile

FILE_HELP = "reviews: JSON, CSV, TSV, xlsx, Parquet, a quoted glob, tfds:NAME, or - for stdin"
RUN_HELP = "a run folder, an export, hub:stars or hub:OWNER/NAME"


def add_file_options(parser: argparse.ArgumentParser) -> None:
    """One flag for each of `FILE_OPTIONS`."""
    add = parser.add_argument_group("reading reviews").add_argument
    add("--encoding", metavar="NAME", help="such as cp1252 (utf-8, or utf-16 after its mark)")
    add("--review-column", metavar="NAME", action="append", help="repeat it to join several")
    for role in ("summary", "rating", "product"):
        add(f"--{role}-column", metavar="NAME", help="where it isn't found by itself")
    add("--rating-scale", metavar="LOW-HIGH", help="such as 0-4 or 1-10; 1-5 rounds half stars")
    add("--sheet", metavar="NAME", help="of a workbook")
    add("--quotes", choices=["auto", "csv", "plain", "backslash"], help="in a table")


def file_overrides(arguments: argparse.Namespace) -> dict[str, Any]:
    given = {option: getattr(arguments, option, None) for option in FILE_OPTIONS}
    if (parts := given["review_column"]) and len(parts) == 1:
        given["review_column"] = parts[0]
    return {f"data.{option}": value for option, value in given.items() if value is not None}


def file_options(arguments: argparse.Namespace, run: str | None = None) -> DataConfig:
    """The flags, and the columns that `run` remembers."""
    from revsum_jax.jobs import reading_options

    return reading_options(file_overrides(arguments), run)


def add_model_file(parser: argparse.ArgumentParser) -> None:
    about = "run this Python file first, since it registers a model of your own"
    parser.add_argument(
        "--model-file", type=Path, metavar="FILE", action="append", default=[], help=about
    )


def add_overwrite(parser: argparse.ArgumentParser) -> None:
    about = "let the output replace a file that this command didn't write"
    parser.add_argument("--overwrite", action="store_true", help=about)


def output_file(
    arguments: argparse.Namespace, path: Path | None, *inputs: str | None
) -> "OutputFile | None":
    from revsum_jax.system.outputs import OutputFile

    return OutputFile(path, arguments.command, inputs, arguments.overwrite) if path else None


def add_table_output(parser: argparse.ArgumentParser, default: str) -> None:
    add = parser.add_argument
    add("--keep", metavar="COLUMN", nargs="+", action="extend", default=[], help="copy these over")
    add("--output", type=Path, metavar="FILE", help=f".xlsx, .csv or .jsonl ({default})")
    add("--format", choices=["jsonl", "csv", "xlsx"], help="where --output's name doesn't say")
    add_overwrite(parser)


def table_output(
    arguments: argparse.Namespace, path: Path | None
) -> tuple["OutputFile | None", str]:
    """The file, or None for standard output, and its format."""
    from revsum_jax.inference.output import format_of

    path = None if path == Path("-") else path
    return output_file(arguments, path, arguments.file), format_of(path, arguments.format)


def add_file_or_review(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", nargs="?", help=FILE_HELP)
    parser.add_argument("--review", metavar="TEXT", help="one review, in place of FILE")
    parser.add_argument("--summary", metavar="TEXT", help="its summary")
    add_file_options(parser)


def has_typed_review(arguments: argparse.Namespace) -> bool:
    typed = arguments.review is not None or arguments.summary is not None
    if typed == (arguments.file is not None):
        order = " FILE goes before --keep." if getattr(arguments, "keep", None) else ""
        raise UserError(f"Give either a FILE, or one review with --review and --summary.{order}")
    return typed


def add_json(parser: argparse._ActionsContainer) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be a whole number above 0, not {text!r}")
    return int(text)
