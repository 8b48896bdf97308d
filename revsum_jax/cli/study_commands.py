"""The commands of the paper's study. As in `commands`, each imports what it needs."""

import json
import sys
from argparse import Namespace
from pathlib import Path

import revsum_jax
from revsum_jax.cli import formatting
from revsum_jax.cli.compiling import prepare_to_compile
from revsum_jax.cli.flags import file_options, has_typed_review, output_file
from revsum_jax.config import load_config
from revsum_jax.errors import UserError


def sweep(arguments: Namespace) -> None:
    """Train the paper's models, or those named, and write their report. Run again, it resumes."""
    configs = {Path(name).stem: load_config(name, arguments.overrides) for name in arguments.config}
    if len(configs) < len(arguments.config):
        raise UserError("Each --config needs a name of its own, which its folder takes.")
    from revsum_jax.parallel import cluster
    from revsum_jax.study.report import write_report
    from revsum_jax.study.sweep import Selection, plan_sweep, run_sweep
    from revsum_jax.system import storage

    prepare_to_compile(keeps_a_log=True)
    root = storage.locate(arguments.workdir or Path("runs", "_".join([*configs, "sweep"])))
    selection = Selection(*(getattr(arguments, field) for field in Selection._fields))
    runs = [
        run
        for name, config in configs.items()
        for run in plan_sweep(config, root / name if len(configs) > 1 else root, selection)
    ]
    if arguments.dry_run:
        listed = {"runs": [{"run": run.workdir} for run in runs]}
        print(json.dumps(listed) if arguments.json else "\n".join(run.workdir for run in runs))
        return
    with cluster.joined(runs[0].config.cluster):
        results = list(run_sweep(runs))
    if cluster.is_leader():
        page = write_report([root], root / "report", overwrite=arguments.overwrite)
        outcome = {"runs": results, "report": str(page)}
        print(json.dumps(outcome) if arguments.json else formatting.study(outcome))


def report(arguments: Namespace) -> None:
    """Write the paper's tables and figures for finished runs, as HTML, Markdown and CSV."""
    from revsum_jax.study.report import write_report
    from revsum_jax.system import storage

    out = arguments.out or storage.locate(arguments.folders[0]) / "report"
    print(write_report(arguments.folders, out, overwrite=arguments.overwrite))


def explain(arguments: Namespace) -> None:
    """Show which way each word or sentence pushes the rating, and where the model attends."""
    typed, target = (
        has_typed_review(arguments),
        output_file(arguments, arguments.html, arguments.file),
    )
    from revsum_jax.cli import explanations
    from revsum_jax.inference.explainer import NOTABLE_EFFECT, THRESHOLD, Explainer
    from revsum_jax.inference.files import every_record
    from revsum_jax.inference.inputs import as_records
    from revsum_jax.system.pages import render

    prepare_to_compile()
    options = {"summarizer": arguments.summarizer, "replace_summaries": arguments.replace_summaries}
    explainers = [
        Explainer(revsum_jax.load(run, batch_size=1, **options))
        for run in [arguments.run, *arguments.compare]
    ]
    records = (
        as_records([arguments.review], [arguments.summary])
        if typed
        else every_record(arguments.file, file_options(arguments, arguments.run))
    )
    reviews = ([each.explain(record, arguments.by) for each in explainers] for record in records)
    if target:
        marked = {"threshold": THRESHOLD, "notable": NOTABLE_EFFECT}
        target.write(render("explanations.html", reviews=list(reviews), **marked))
        print(arguments.html)
    elif arguments.json:
        print(json.dumps({"explanations": [each for review in reviews for each in review]}))
    else:
        for explanation in (each for review in reviews for each in review):
            print(explanations.as_text(explanation, colour=sys.stdout.isatty()))
