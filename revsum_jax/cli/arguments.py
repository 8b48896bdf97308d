"""The command line's grammar."""

import argparse
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from revsum_jax.cli import commands, decsum_commands, study_commands
from revsum_jax.cli.flags import (
    FILE_HELP,
    RUN_HELP,
    add_file_options,
    add_file_or_review,
    add_json,
    add_model_file,
    add_overwrite,
    add_table_output,
    count,
    file_overrides,
)
from revsum_jax.config.loading import built_in_configs
from revsum_jax.errors import UserError
from revsum_jax.version import __version__

_OVERRIDE_PREFIX = "--config."


def parse_arguments(argv: Sequence[str]) -> argparse.Namespace:
    """The parsed flags, with `--config.a.b=value` ones gathered in `overrides`."""
    overrides, others = {}, []
    remaining = iter(argv)
    for argument in remaining:
        if not argument.startswith(_OVERRIDE_PREFIX):
            others.append(argument)
            continue
        name, equals, value = argument.removeprefix(_OVERRIDE_PREFIX).partition("=")
        if not equals and (value := next(remaining, "--")).startswith("--"):
            raise UserError(f"{argument} needs a value, as in {argument}=VALUE.")
        overrides[name] = value
    parser = _parser()
    arguments, unplaced = parser.parse_known_args(others)
    # Before Python 3.13, an optional FILE is passed over if a flag stands between it and RUN.
    if unplaced and getattr(arguments, "file", "") is None and not unplaced[0].startswith("--"):
        arguments.file = unplaced.pop(0)
    if unplaced:
        parser.error(f"unrecognized arguments: {' '.join(unplaced)}")
    arguments.overrides = overrides | file_overrides(arguments)
    if overrides and "config" not in arguments:
        parser.error(f"{arguments.command} takes no {_OVERRIDE_PREFIX}* flags")
    return arguments


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="revsum", description="Predict a review's star rating from its text and summary."
    )
    parser.add_argument("--version", action="version", version=f"revsum-jax {__version__}")
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(run: Callable[[argparse.Namespace], None]) -> argparse.ArgumentParser:
        subparser = subparsers.add_parser(
            run.__name__, help=run.__doc__, description=run.__doc__, allow_abbrev=False
        )
        subparser.set_defaults(run_command=run)
        if run not in (commands.inspect, study_commands.report):  # These build no model.
            add_model_file(subparser)
        return subparser

    train = command(commands.train)
    train.add_argument("file", metavar="FILE", nargs="?", help=FILE_HELP.rpartition(",")[0])
    _add_config(train, required=False)
    train.add_argument("--workdir", metavar="RUN", help="local or gs:// (runs/<file or config>)")
    train.add_argument("--fast", action="store_true", help="distil it into a small, fast BiLSTM")
    train.add_argument(
        "--teacher", metavar="RUN", action="append", help="learn its probabilities; may be repeated"
    )
    train.add_argument("--start-from", metavar="RUN", help="fine-tune this run or hub:OWNER/NAME")
    train.add_argument(
        "--self-test", action="store_true", help="only try a step, a save and a restore"
    )
    _add_trace(train)
    add_json(train)

    evaluate = command(commands.evaluate)
    _add_run_and_file(evaluate)
    _add_summarizer(evaluate)
    evaluate.add_argument("--rouge", action="store_true", help="score hssc's or sahssc's summaries")
    evaluate.add_argument("--blank-summaries", action="store_true", help="rate the reviews alone")
    add_json(evaluate)

    _add_predict_flags(command(commands.predict))
    _add_run_and_file(command(commands.summarize))

    audit = command(commands.audit)
    audit.add_argument("file", metavar="FILE", help=FILE_HELP)
    add_file_options(audit)
    audit.add_argument("--start-from", metavar="RUN", help="the model to adapt (hub:stars)")
    add_table_output(audit, "<FILE's name>_audit.xlsx")

    inspect = command(commands.inspect)
    inspect.add_argument("file", metavar="FILE", help=FILE_HELP)
    add_file_options(inspect)
    output = inspect.add_mutually_exclusive_group()
    add_json(output)
    output.add_argument("--records", action="store_true", help="print the usable rows, cleaned")

    export = command(commands.export)
    export.add_argument("run", metavar="RUN", help=RUN_HELP)
    export.add_argument("folder", metavar="DIR", help="a new or empty folder")
    export.add_argument("--jax-export", action="store_true", help="add a program for plain JAX")

    _add_bench_flags(command(commands.bench))
    _add_sweep_flags(command(study_commands.sweep))

    report = command(study_commands.report)
    report.add_argument("folders", metavar="DIR", nargs="+", help="sweeps or run folders")
    report.add_argument("--out", metavar="DIR", help="where to write (<the first DIR>/report)")
    add_overwrite(report)

    _add_explain_flags(command(study_commands.explain))

    about = "Pick the few sentences that carry many reviews to the same predicted rating."
    decsum_commands.add_commands(subparsers.add_parser("decsum", help=about, description=about))
    return parser


def _add_predict_flags(predict: argparse.ArgumentParser) -> None:
    predict.add_argument("run", metavar="RUN", help=RUN_HELP)
    add_file_or_review(predict)
    add_table_output(predict, "standard output")
    _add_batch_size(predict)
    _add_summarizer(predict)


def _add_sweep_flags(sweep: argparse.ArgumentParser) -> None:
    _add_config(sweep, nargs="+")
    sweep.add_argument("--workdir", metavar="DIR", help="local or gs:// (runs/<config name>_sweep)")
    several: dict[str, Any] = {"nargs": "+", "default": ()}
    sweep.add_argument("--models", metavar="NAME", help="the whole study's by default", **several)
    sweep.add_argument("--seeds", metavar="N", type=int, help="the config's by default", **several)
    sweep.add_argument(
        "--summaries",
        choices=["real", "generated"],
        help="both by default, or real with --models alone",
        **several,
    )
    sweep.add_argument("--summarizer", metavar="RUN", help="use this one, and train none")
    sweep.add_argument("--dry-run", action="store_true", help="only list the run folders")
    add_overwrite(sweep)
    add_json(sweep)


def _add_explain_flags(explain: argparse.ArgumentParser) -> None:
    explain.add_argument("run", metavar="RUN", help=RUN_HELP)
    add_file_or_review(explain)
    explain.add_argument(
        "--compare", metavar="RUN", action="append", default=[], help="show this run's too"
    )
    explain.add_argument("--by", choices=["word", "sentence"], help="words, in a short review")
    _add_summarizer(explain)
    output = explain.add_mutually_exclusive_group()
    output.add_argument("--html", type=Path, metavar="FILE", help="write a page")
    add_json(output)
    add_overwrite(explain)


def _add_summarizer(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--summarizer", metavar="RUN", help="writes the summaries that are missing")
    parser.add_argument("--replace-summaries", action="store_true", help="it writes all of them")


def _add_bench_flags(bench: argparse.ArgumentParser) -> None:
    _add_config(bench)
    bench.add_argument(
        "--peers",
        nargs="*",
        metavar="NAME",
        help="time flax_stock and the PyTorch peers, or those named, or none (flax_padded alone)",
    )
    bench.add_argument("--inference", action="store_true", help="time prediction, not training")
    bench.add_argument(
        "--check", action="store_true", help="first compare the LSTM with the reference"
    )
    bench.add_argument("--rounds", type=count, default=3, help="timings of each bucket (3)")
    bench.add_argument("--sweep", choices=["batch", "length", "devices"], help="what to vary")
    bench.add_argument("--values", type=count, nargs="+", metavar="N", help="the sweep's points")
    bench.add_argument("--plot", type=Path, metavar="FILE", help="draw the sweep (png, svg, pdf)")
    add_overwrite(bench)
    _add_trace(bench)
    add_json(bench)


def _add_trace(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--trace", type=Path, metavar="DIR", help="write a profiler trace")


def _add_config(parser: argparse.ArgumentParser, required: bool = True, **options: Any) -> None:
    described = f"a Python file, or one of {', '.join(built_in_configs())}"
    parser.add_argument("--config", required=required, help=described, **options)
    add_file_options(parser)
    parser.epilog = "Override any field with a flag such as --config.train.max_steps=200."


def _add_run_and_file(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help=RUN_HELP)
    parser.add_argument("file", metavar="FILE", help=FILE_HELP)
    add_file_options(parser)
    _add_batch_size(parser)


def _add_batch_size(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--batch-size",
        type=count,
        help="reviews per device call (the run's, to 256; by length for a transformer)",
    )
