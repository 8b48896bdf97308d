"""`revsum decsum` and its flags. As in `commands`, each command imports what it needs."""

import argparse
import dataclasses
import itertools
import json
from pathlib import Path
from typing import TYPE_CHECKING

from revsum_jax.cli import formatting
from revsum_jax.cli.compiling import prepare_to_compile
from revsum_jax.cli.flags import (
    FILE_HELP,
    add_file_options,
    add_json,
    add_model_file,
    add_overwrite,
    count,
    file_options,
    output_file,
)
from revsum_jax.config import DataConfig
from revsum_jax.decsum.settings import BART_MODEL, DEFAULT_WORDS, METHODS, SENTENCE_MODEL, Settings
from revsum_jax.errors import UserError

if TYPE_CHECKING:
    from revsum_jax.decsum.methods import Methods


def add_commands(decsum: argparse.ArgumentParser) -> None:
    subparsers = decsum.add_subparsers(dest="subcommand", required=True, metavar="COMMAND")
    selecting, evaluating = (
        subparsers.add_parser(
            run.__name__, help=run.__doc__, description=run.__doc__, allow_abbrev=False
        )
        for run in (select, evaluate)
    )
    for parser, run in ((selecting, select), (evaluating, evaluate)):
        parser.set_defaults(run_command=run)
        _add_shared_flags(parser)
    selecting.add_argument("--method", choices=METHODS, default="decsum")
    selecting.add_argument("--html", type=Path, metavar="FILE", help="also write a page")
    add_overwrite(selecting)

    add = evaluating.add_argument
    add("--methods", nargs="+", choices=METHODS, help="by default all that can run, but for bart")
    add("--ablation", action="store_true", help="add every on/off setting of the three weights")
    add("--future-reviews", type=count, metavar="T", help="whose mean is the truth (the run's)")
    add("--business-path", metavar="FILE", help="Yelp's business file (the one beside FILE)")
    add_json(evaluating)


def select(arguments: argparse.Namespace) -> None:
    """Print an extract for each business or product of a file, as JSON Lines."""
    from revsum_jax.decsum.selector import Selector, in_chunks
    from revsum_jax.decsum.view import selection_page
    from revsum_jax.reading.groups import read_groups

    function_file = arguments.run.rpartition(":")[0]
    target = output_file(arguments, arguments.html, arguments.file, function_file)
    methods, settings, data = _opened(arguments)
    selector = Selector(methods, settings, arguments.method)
    first = arguments.first_reviews or data.first_reviews
    groups = read_groups(arguments.file, first, _file_options(arguments, methods), rated=False)
    shown = []
    for chunk in in_chunks(itertools.islice(groups, arguments.limit)):
        selections = selector.selections([group.reviews for group in chunk])
        for group, selection in zip(chunk, selections, strict=True):
            print(json.dumps({"id": group.id, **selection.as_json()}), flush=True)
            if target:
                shown.append((group.id, selection))
    if target:
        target.write(selection_page(shown))


def evaluate(arguments: argparse.Namespace) -> None:
    """Compare DecSum with the baselines, on the businesses or products that are new to the run."""
    from revsum_jax.decsum import evaluation
    from revsum_jax.reading.groups import business_file, businesses_in, read_groups

    methods, settings, data = _opened(arguments)
    first = arguments.first_reviews or data.first_reviews
    future = arguments.future_reviews or data.future_reviews
    if first > future:
        raise UserError(f"--first-reviews ({first}) can't exceed --future-reviews ({future}).")
    businesses = business_file(arguments.file, arguments.business_path)
    among = businesses_in(data.category, businesses) if businesses and data.category else None
    names = arguments.methods or methods.available()
    asked = evaluation.Comparison(names, arguments.ablation, first, future, arguments.limit)
    groups = read_groups(
        arguments.file, future, _file_options(arguments, methods), rated=True, among=among
    )
    result = evaluation.evaluate(groups, methods, settings, asked)
    print(json.dumps(result) if arguments.json else formatting.comparison(result))


def _opened(arguments: argparse.Namespace) -> tuple["Methods", Settings, DataConfig]:
    given = {field.name: getattr(arguments, field.name) for field in dataclasses.fields(Settings)}
    settings = Settings(**given)
    from revsum_jax.decsum.methods import Methods
    from revsum_jax.decsum.selector import open_decision

    prepare_to_compile()
    models = arguments.sentence_model, arguments.extractor, arguments.bart_model
    methods = Methods(open_decision(arguments.run), *models)
    return methods, settings, methods.run.run.manifest.config.data if methods.run else DataConfig()


def _file_options(arguments: argparse.Namespace, methods: "Methods") -> DataConfig:
    return file_options(arguments, arguments.run if methods.run else None)


def _add_shared_flags(parser: argparse.ArgumentParser) -> None:
    add, usual = parser.add_argument, Settings()
    add("run", metavar="RUN", help="a regressor's run folder, or your function as FILE.py:NAME")
    add("file", metavar="FILE", help=FILE_HELP)
    add_file_options(parser)
    add_model_file(parser)
    add("--words", type=count, metavar="N", help=f"the budget ({DEFAULT_WORDS} without the next)")
    add("--sentences", type=count, metavar="N", help="a budget in sentences")
    add("--alpha", type=float, default=usual.alpha, help="the weight of faithfulness (1)")
    add("--beta", type=float, default=usual.beta, help="the weight of representativeness (1)")
    add("--gamma", type=float, default=usual.gamma, help="the weight of redundancy (1)")
    add("--beam-size", type=count, default=usual.beam_size, metavar="N", help="(4)")
    add("--first-reviews", type=count, metavar="K", help="how many to read of each (the run's)")
    add("--limit", type=count, metavar="N", help="stop after this many businesses or products")
    add(
        "--sentence-model",
        default=SENTENCE_MODEL,
        metavar="NAME",
        help="a folder, or a Hugging Face model to download once (%(default)s)",
    )
    add("--extractor", metavar="RUN", help="for the presumm method")
    add("--bart-model", default=BART_MODEL, metavar="NAME", help="(%(default)s)")
