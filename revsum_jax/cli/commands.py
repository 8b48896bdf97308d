"""One function per command. Each imports what it needs, so that `--help` loads no JAX."""

import json
from argparse import Namespace
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import revsum_jax
from revsum_jax.cli import formatting
from revsum_jax.cli.compiling import prepare_to_compile
from revsum_jax.cli.flags import file_options, has_typed_review, output_file
from revsum_jax.config import load_config
from revsum_jax.errors import UserError

if TYPE_CHECKING:
    from revsum_jax.inference.predictor import Predictor


def train(arguments: Namespace) -> None:
    """Prepare the data, train or resume, and score the best dev checkpoint on test."""
    runs = {"teacher.run": arguments.teacher, "train.start_from": arguments.start_from}
    given = {field: run for field, run in runs.items() if run is not None}
    config = load_config(arguments.config, arguments.overrides | given)
    from revsum_jax.parallel import cluster
    from revsum_jax.training.experiment import run_experiment

    prepare_to_compile(keeps_a_log=True)
    workdir = arguments.workdir or Path("runs", Path(arguments.config).stem)
    with cluster.joined(config.cluster):
        results = run_experiment(config, workdir, arguments.trace)
    if cluster.is_leader():
        _show(arguments, results, formatting.training_results)


def evaluate(arguments: Namespace) -> None:
    """Score a run on a file: a classifier's ratings, or a summarizer's summaries."""
    options = file_options(arguments, arguments.run)
    from revsum_jax.inference.files import evaluate_ratings, evaluate_summaries
    from revsum_jax.runs.folder import RunFolder
    from revsum_jax.tasks.registry import task_for

    prepare_to_compile()
    if arguments.rouge and (arguments.summarizer or arguments.replace_summaries):
        raise UserError("--rouge scores RUN's own summaries, so it takes no --summarizer.")
    main_use = task_for(RunFolder(arguments.run).read_manifest().config).uses[0]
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
    """Rate one review, or every row of a file in its order, as JSON Lines or CSV."""
    typed, path = has_typed_review(arguments), arguments.output
    if typed and arguments.keep:
        raise UserError("--keep copies columns of a FILE, and --review has none.")
    from revsum_jax.inference import output
    from revsum_jax.inference.files import every_row, rate_rows

    target = None if path == Path("-") else output_file(arguments, path, arguments.file)
    as_csv = (arguments.format or output.format_of(path)) == "csv"
    options = file_options(arguments, arguments.run)
    with output.opened(target, as_csv=as_csv) as file:
        prepare_to_compile()
        answers: Iterable[output.Answer]
        if typed:
            arguments.batch_size = arguments.batch_size or 1
            answers = _predictor(arguments).predict([arguments.review], [arguments.summary])
        else:
            rows = every_row(arguments.file, options)
            answers = rate_rows(_predictor(arguments), rows, arguments.keep)
        if as_csv:
            output.write_csv(answers, file, with_summaries=bool(arguments.summarizer))
        else:
            output.write_json_lines(answers, file)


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
        for _, (review, summary, rating, product, _) in usable_reviews(arguments.file, options):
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
        report = race.race(race.find_hardware(config), workload.build_workload(config), rules)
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
