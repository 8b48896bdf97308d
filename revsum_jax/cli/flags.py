"""Pieces of grammar that several commands share."""

import argparse

from revsum_jax.config import Config, DataConfig
from revsum_jax.config.fields import with_overrides
from revsum_jax.config.schema import FILE_OPTIONS
from revsum_jax.errors import UserError

FILE_HELP = "reviews: JSON, CSV, TSV, xlsx, Parquet, a quoted glob, tfds:NAME, or - for stdin"
RUN_HELP = "a run folder or an export"


def add_file_options(parser: argparse.ArgumentParser) -> None:
    """One flag for each of `FILE_OPTIONS`."""
    add = parser.add_argument_group("reading reviews").add_argument
    add("--encoding", metavar="NAME", help="such as cp1252 or utf-16 (utf-8)")
    for role in ("review", "summary", "rating", "product"):
        add(f"--{role}-column", metavar="NAME", help="where it has none of the usual names")
    add("--rating-scale", metavar="LOW-HIGH", help="such as 0-4 or 1-10; 1-5 rounds half stars")
    add("--sheet", metavar="NAME", help="of a workbook")
    add("--quotes", choices=["auto", "csv", "plain"], help="plain: quotes are just characters")


def file_overrides(arguments: argparse.Namespace) -> dict[str, str]:
    given = {option: getattr(arguments, option, None) for option in FILE_OPTIONS}
    return {f"data.{option}": value for option, value in given.items() if value is not None}


def file_options(arguments: argparse.Namespace) -> DataConfig:
    return with_overrides(Config(), file_overrides(arguments)).data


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
