"""One function per command. Each imports what it needs, so that `--help` loads no JAX."""

import functools
import json
import logging
from argparse import Namespace
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import revsum_jax
from revsum_jax.cli import formatting
from revsum_jax.cli.compiling import prepare_to_compile
from revsum_jax.cli.flags import file_options, has_typed_review, output_file, table_output
from revsum_jax.config import load_config
from revsum_jax.errors import UserError

if TYPE_CHECKING:
    from revsum_jax.inference.predictor import Predictor

logger = logging.getLogger(__name__)


def train(arguments: Namespace) -> None:
    """Adapt hub:stars to a FILE of reviews, or train a --config. Run again, it resumes."""
    from revsum_jax import jobs

    given = jobs.naming_runs(arguments.start_from, arguments.teacher or ())
    file, overrides = arguments.file, arguments.overrides | given
    workdir = arguments.workdir or jobs.default_workdir(file, arguments.config, fast=arguments.fast)
    config = jobs.settle_config(file, arguments.config, overrides, workdir, fast=arguments.fast)
    from revsum_jax.parallel import cluster
    from revsum_jax.pretrained.star_models import checkpoint_named
    from revsum_jax.training.experiment import run_experiment
    from revsum_jax.training.self_test import run_self_test

    prepare_to_compile(keeps_a_log=True)
    with cluster.joined(config.cluster):
        if arguments.self_test:
            run_self_test(config, workdir)
            return
        results = run_experiment(config, workdir, arguments.trace)
    if cluster.is_leader():
        _show(arguments, results, formatting.training_results)
        logger.info("The run is in %s.", workdir)
        adapted_a_hub_model = checkpoint_named(config.train.start_from or "")
        if adapted_a_hub_model and not arguments.config and results["split"] != "folds":
            logger.info(
                "To rate many reviews quickly, add --fast: it trains a small model from this one."
            )


def audit(arguments: Namespace) -> None:
    """Rank the reviews whose stars disagree with their text, into a spreadsheet."""
    from revsum_jax import jobs
    from revsum_jax.inference import output
    from revsum_jax.training import audit

    name = f"{jobs.default_workdir(arguments.file, None).name}_audit.{arguments.format or 'xlsx'}"
    target, form = table_output(arguments, arguments.output or Path(name))
    prepare_to_compile(keeps_a_log=True)
    start = {"train.start_from": arguments.start_from} if arguments.start_from else {}
    lines = list(audit.audit(arguments.file, arguments.overrides | start, arguments.keep))
    output.write(lines, target, form)
    if target:
        print(formatting.audit(lines, str(target.path)))


def evaluate(arguments: Namespace) -> None:
    """Score a run on a file: a classifier's ratings, or a summarizer's summaries."""
    options = file_options(arguments, arguments.run)
    from revsum_jax.inference.files import evaluate_ratings, evaluate_summaries
    from revsum_jax.runs.hub import open_run
    from revsum_jax.tasks.registry import task_for

    prepare_to_compile()
    if arguments.rouge and (arguments.summarizer or arguments.replace_summaries):
        raise UserError("--rouge scores RUN's own summaries, so it takes no --summarizer.")
    main_use = task_for(open_run(arguments.run).read_manifest().config).uses[0]
    file, blank = arguments.file, arguments.blank_summaries
    if arguments.rouge or (main_use == "summarize" and not arguments.summarizer):
        if blank:
            raise UserError("--blank-summaries would leave nothing to score the summaries against.")
        summarizer = revsum_jax.load_summarizer(arguments.run, batch_size=arguments.batch_size)
        scores = evaluate_summaries(summarizer, file, options)
    else:
        scores = evaluate_ratings(_predictor(arguments), file, options, blank_summaries=blank)
    _show(arguments, scores, formatting.scores)


def predict(arguments: Namespace) -> None:
    """Rate one review, or every row of a file in its order, as JSON Lines, CSV or a workbook."""
    typed = has_typed_review(arguments)
    if typed and arguments.keep:
        raise UserError("--keep copies columns of a FILE, and --review has none.")
    from revsum_jax.inference import output
    from revsum_jax.inference.files import every_row, rate_rows
    from revsum_jax.system.progress import progress

    target, form = table_output(arguments, arguments.output)
    options = file_options(arguments, arguments.run)

    def answers() -> Iterator[output.Answer]:
        prepare_to_compile()
        if typed:
            arguments.batch_size = arguments.batch_size or 1
            yield from _predictor(arguments).predict([arguments.review], [arguments.summary])
        else:
            rows = every_row(arguments.file, options)
            rated = rate_rows(_predictor(arguments), rows, arguments.keep)
            yield from progress(rated, "Rating", "reviews") if target else rated

    as_cells = functools.partial(output.as_cells, with_summaries=bool(arguments.summarizer))
    output.write(answers() if form == "jsonl" else map(as_cells, answers()), target, form)


def export(arguments: Namespace) -> None:
    """Write a run's best weights, tokenizer, config and model card to a small folder."""
    from revsum_jax.inference.export import export_run

    print(export_run(arguments.run, arguments.folder, with_program=arguments.jax_export))


def summarize(arguments: Namespace) -> None:
    """Write a summary for every row of a file, as JSON Lines in the same order."""
    from revsum_jax.inference.files import every_record

    prepare_to_compile()
    summarizer = revsum_jax.load_summarizer(arguments.run, batch_size=arguments.batch_size)
    records = every_record(arguments.file, file_options(arguments, arguments.run))
    for _, summary, truncated in summarizer.marked_stream(records):
        marks = {"truncated": True} if truncated else {}
        print(json.dumps({"summary": summary, **marks}), flush=True)


def inspect(arguments: Namespace) -> None:
    """Count a file's usable and skipped rows, ratings and lengths."""
    from revsum_jax.reading.inspection import describe_file
    from revsum_jax.reading.readers import usable_reviews

    options = file_options(arguments)
    if arguments.records:
        for _, (review, summary, rating, product, *_) in usable_reviews(arguments.file, options):
            record = {"review": review, "summary": summary, "rating": rating}
            print(json.dumps(record | {"product": product} if product else record))
    else:
        _show(arguments, describe_file(arguments.file, options), formatting.file_description)


def bench(arguments: Namespace) -> None:
    """Time the training step, or prediction, beside Flax and PyTorch. Downloads nothing."""
    config = load_config(arguments.config, arguments.overrides)
    if not arguments.sweep and (arguments.values or arguments.plot):
        raise UserError("--values and --plot belong to a --sweep.")
    from revsum_jax.bench import contenders, race, sweeps, workload

    peers = contenders.choose_peers(arguments.peers, config.model.name)
    rules = race.Rules(
        peers, arguments.rounds, arguments.inference, arguments.trace, arguments.check
    )
    if not arguments.sweep:
        reviews = workload.build_workload(config)
        report = race.race(race.find_hardware(config, reviews.vocabulary), reviews, rules)
        _show(arguments, report, formatting.benchmark)
        return
    if arguments.plot:
        sweeps.check_plot_path(arguments.plot)
    target = output_file(arguments, arguments.plot, arguments.config, config.data.path)
    report = sweeps.sweep(config, rules, arguments.sweep, arguments.values)
    _show(arguments, report, formatting.sweep)
    if target:
        sweeps.plot_sweep(report, target)


def _predictor(arguments: Namespace) -> "Predictor":
    return revsum_jax.load(
        arguments.run,
        batch_size=arguments.batch_size,
        summarizer=arguments.summarizer,
        replace_summaries=arguments.replace_summaries,
    )


def _show(arguments: Namespace, result: Any, as_text: Callable[[Any], str]) -> None:
    print(json.dumps(result) if arguments.json else as_text(result))
