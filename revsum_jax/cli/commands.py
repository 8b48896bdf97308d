"""One function per command. Each imports what it needs, so that `--help` loads no JAX."""

import json
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import revsum_jax
from revsum_jax.cache import enable_compilation_cache
from revsum_jax.cli import formatting
from revsum_jax.config import load_config
from revsum_jax.errors import UserError

if TYPE_CHECKING:
    from revsum_jax.inference.predictor import Predictor


def train(arguments: Namespace) -> None:
    """Prepare the data, train or resume, and score the best dev checkpoint on test."""
    teacher = {} if arguments.teacher is None else {"teacher.run": arguments.teacher}
    config = load_config(arguments.config, arguments.overrides | teacher)
    from revsum_jax import cluster
    from revsum_jax.training.experiment import run_experiment

    enable_compilation_cache()
    workdir = arguments.workdir or Path("runs", Path(arguments.config).stem)
    with cluster.joined(config.cluster):
        results = run_experiment(config, workdir, arguments.trace)
    if cluster.is_leader():
        _show(arguments, results, formatting.training_results)


def evaluate(arguments: Namespace) -> None:
    """Score a run on a file: a classifier's ratings, or a summarizer's summaries."""
    from revsum_jax.inference.files import evaluate_ratings, evaluate_summaries, only_summarizes

    enable_compilation_cache()
    if arguments.rouge and (arguments.summarizer or arguments.replace_summaries):
        raise UserError("--rouge scores RUN's own summaries, so it takes no --summarizer.")
    if arguments.rouge or (only_summarizes(arguments.run) and not arguments.summarizer):
        if arguments.blank_summaries:
            raise UserError("--blank-summaries would leave nothing to score the summaries against.")
        summarizer = revsum_jax.load_summarizer(arguments.run, batch_size=arguments.batch_size)
        scores = evaluate_summaries(summarizer, arguments.file)
    else:
        blank = arguments.blank_summaries
        scores = evaluate_ratings(_predictor(arguments), arguments.file, blank_summaries=blank)
    _show(arguments, scores, formatting.scores)


def predict(arguments: Namespace) -> None:
    """Rate every row of a file, as JSON Lines in the same order."""
    from revsum_jax.inference.files import every_record

    enable_compilation_cache()
    for _, prediction in _predictor(arguments).stream(every_record(arguments.file)):
        print(json.dumps(prediction), flush=True)


def summarize(arguments: Namespace) -> None:
    """Write a summary for every row of a file, as JSON Lines in the same order."""
    from revsum_jax.inference.files import every_record

    enable_compilation_cache()
    summarizer = revsum_jax.load_summarizer(arguments.run, batch_size=arguments.batch_size)
    for _, summary in summarizer.stream(every_record(arguments.file)):
        print(json.dumps({"summary": summary}), flush=True)


def inspect(arguments: Namespace) -> None:
    """Count a file's usable and skipped rows, ratings and lengths."""
    from revsum_jax.data.inspection import describe_file
    from revsum_jax.data.readers import usable_reviews

    if arguments.records:
        for _, (review, summary, rating, product, _) in usable_reviews(arguments.file):
            record = {"review": review, "summary": summary, "rating": rating}
            print(json.dumps(record | {"product": product} if product else record))
    else:
        _show(arguments, describe_file(arguments.file), formatting.file_description)


def bench(arguments: Namespace) -> None:
    """Time the training step, or prediction, beside Flax and PyTorch. Downloads nothing."""
    config = load_config(arguments.config, arguments.overrides)
    if not arguments.sweep and (arguments.values or arguments.plot):
        raise UserError("--values and --plot belong to a --sweep.")
    from revsum_jax.bench import contenders, plot, race, sweeps, workload

    peers = contenders.choose_peers(arguments.peers, config.model.name)
    rules = race.Rules(
        peers, arguments.rounds, arguments.inference, arguments.trace, arguments.check
    )
    if not arguments.sweep:
        report = race.race(race.find_hardware(config), workload.build_workload(config), rules)
        _show(arguments, report, formatting.benchmark)
        return
    if arguments.plot:
        plot.check_plot_path(arguments.plot)
    report = sweeps.sweep(config, rules, arguments.sweep, arguments.values)
    _show(arguments, report, formatting.sweep)
    if arguments.plot:
        plot.plot_sweep(report, arguments.plot)


def _predictor(arguments: Namespace) -> "Predictor":
    return revsum_jax.load(
        arguments.run,
        batch_size=arguments.batch_size,
        summarizer=arguments.summarizer,
        replace_summaries=arguments.replace_summaries,
    )


def _show(arguments: Namespace, result: Any, as_text: Callable[[Any], str]) -> None:
    print(json.dumps(result) if arguments.json else as_text(result))
