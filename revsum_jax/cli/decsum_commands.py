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
from revsum_jax.decsum.settings import (
    BART_MODEL,
    DEFAULT_WORDS,
    METHODS,
    OBJECTIVES,
    SENTENCE_MODEL,
    Settings,
)
from revsum_jax.errors import UserError

if TYPE_CHECKING:
    from revsum_jax.decsum.document import TextFunction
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
    add = selecting.add_argument
    add("--method", choices=METHODS, default="decsum")
    add("--html", type=Path, metavar="FILE", help="also write a page")
    add = selecting.add_mutually_exclusive_group().add_argument
    add("--sample", type=count, metavar="N", help="read N reviews of each, spread over its dates")
    add("--first-reviews", type=count, metavar="K", help="read the K oldest, as the paper does")
    add_overwrite(selecting)

    add = evaluating.add_argument
    add("--judge", metavar="RUN", help="another model, which rates each extract")
    add("--first-reviews", type=count, metavar="K", help="how many to read of each (the run's)")
    add("--methods", nargs="+", choices=METHODS, help="by default all that can run, but for bart")
    add("--ablation", action="store_true", help="add every on/off setting of the three weights")
    add("--future-reviews", type=count, metavar="T", help="whose mean is the truth (the run's)")
    add_json(evaluating)


def select(arguments: argparse.Namespace) -> None:
    """Print an extract for each business or product of a file, as JSON Lines."""
    from revsum_jax.decsum import view
    from revsum_jax.decsum.selector import Selector, in_chunks
    from revsum_jax.reading.groups import business_file, business_names
    from revsum_jax.reading.products import read_products

    businesses = business_file(arguments.file, arguments.business_path)
    inputs = arguments.file, arguments.run.rpartition(":")[0], str(businesses or "")
    target = output_file(arguments, arguments.html, *inputs)
    methods, settings = _opened(arguments, arguments.sentence_model)
    first, options = arguments.first_reviews, _file_options(arguments, methods)
    selector = Selector(methods, settings, arguments.method, first)
    names = business_names(businesses) if businesses else {}
    products = itertools.islice(
        read_products(arguments.file, options, needs_dates=bool(first)), arguments.limit
    )
    named = (each._replace(name=each.name or names.get(each.id)) for each in products)
    cards = []
    for chunk in in_chunks(named, lambda product: len(product.reviews[:first])):
        for product, selection in zip(chunk, selector.of([x.reviews for x in chunk]), strict=True):
            known = {"name": product.name, "stars": product.stars}
            line = {"id": product.id} | {key: value for key, value in known.items() if value}
            print(json.dumps(line | selection.as_json()), flush=True)
            if target:
                cards.append(view.card(product, selection))
    if target:
        target.write(view.selection_page(cards))


def evaluate(arguments: argparse.Namespace) -> None:
    """Compare DecSum with the baselines, on the businesses or products that are new to the run."""
    from revsum_jax.decsum import evaluation
    from revsum_jax.reading.groups import business_file, businesses_in, read_groups

    methods, settings = _opened(arguments, arguments.sentence_model or SENTENCE_MODEL)
    data = methods.run.run.manifest.config.data if methods.run else DataConfig()
    first = arguments.first_reviews or data.first_reviews
    future = arguments.future_reviews or data.future_reviews
    if first > future:
        raise UserError(f"--first-reviews ({first}) can't exceed --future-reviews ({future}).")
    businesses = business_file(arguments.file, arguments.business_path)
    among = businesses_in(data.category, businesses) if businesses and data.category else None
    names = arguments.methods or methods.available()
    judge = _judge(arguments, methods) if arguments.judge else None
    asked = evaluation.Comparison(names, arguments.ablation, first, future, arguments.limit, judge)
    groups = read_groups(arguments.file, future, _file_options(arguments, methods), among=among)
    result = evaluation.evaluate(groups, methods, settings, asked)
    print(json.dumps(result) if arguments.json else formatting.comparison(result))


def _opened(
    arguments: argparse.Namespace, sentence_model: str | None
) -> tuple["Methods", Settings]:
    names = (field.name for field in dataclasses.fields(Settings))
    settings = Settings(**{name: getattr(arguments, name) for name in names if name in arguments})
    from revsum_jax.decsum.decision import open_decision
    from revsum_jax.decsum.methods import Methods, vectors_for

    prepare_to_compile()
    decision, vectors = open_decision(arguments.run), vectors_for(settings, sentence_model)
    return Methods(decision, vectors, arguments.extractor, arguments.bart_model), settings


def _judge(arguments: argparse.Namespace, methods: "Methods") -> "TextFunction":
    from revsum_jax.decsum.decision import RunDecision, open_decision

    judge, is_same = open_decision(arguments.judge), arguments.judge == arguments.run
    if methods.run and isinstance(judge, RunDecision):
        is_same = judge.run.digest() == methods.run.run.digest()
    if is_same:
        raise UserError("--judge is the model that the search follows. Name another one.")
    return judge


def _file_options(arguments: argparse.Namespace, methods: "Methods") -> DataConfig:
    return file_options(arguments, arguments.run if methods.run else None)


def _add_shared_flags(parser: argparse.ArgumentParser) -> None:
    add, usual = parser.add_argument, Settings()
    add("run", metavar="RUN", help="hub:stars, any rating model's run or export, or FILE.py:NAME")
    add("file", metavar="FILE", help=FILE_HELP)
    add_file_options(parser)
    add_model_file(parser)
    add("--words", type=count, metavar="N", help=f"the budget ({DEFAULT_WORDS} without the next)")
    add("--sentences", type=count, metavar="N", help="a budget in sentences")
    add("--objective", choices=OBJECTIVES, default=usual.objective, help="(%(default)s)")
    add("--alpha", type=float, default=usual.alpha, help="the weight of faithfulness (1)")
    add("--beta", type=float, default=usual.beta, help="the weight of representativeness (1)")
    add("--gamma", type=float, default=usual.gamma, help="the weight of redundancy (1)")
    add("--beam-size", type=count, metavar="N", help="(64, or 4 for the paper's objective)")
    add("--business-path", metavar="FILE", help="Yelp's business file (the one beside FILE)")
    add("--limit", type=count, metavar="N", help="stop after this many businesses or products")
    add(
        "--sentence-model",
        metavar="NAME",
        help=f"a folder, or a Hugging Face model to download once ({SENTENCE_MODEL})",
    )
    add("--extractor", metavar="RUN", help="for the presumm method")
    add("--bart-model", default=BART_MODEL, metavar="NAME", help="(%(default)s)")
