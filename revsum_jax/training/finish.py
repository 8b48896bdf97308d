"""The last stage: scores the best checkpoint, and writes the results."""

import json
from typing import Any

import jax

from revsum_jax.errors import UserError
from revsum_jax.models.base import param_shapes
from revsum_jax.parallel import cluster
from revsum_jax.runs.checkpoints import committed_steps, load_best
from revsum_jax.runs.folder import RunFolder, write_json
from revsum_jax.system import storage
from revsum_jax.tasks.registry import frozen_parts
from revsum_jax.tasks.task import Calibration, Outputs, Scores
from revsum_jax.training.adapter_scores import baselines, cross_validate
from revsum_jax.training.divergence import mark_if_diverged
from revsum_jax.training.setup import Setup
from revsum_jax.training.student_scores import beside_its_teacher
from revsum_jax.training.teacher_runs import adapts_its_teacher


def finish(setup: Setup, folder: RunFolder) -> dict[str, Any]:
    (prepared, task, trainer, _), config = setup, setup.config
    like = trainer.blank_params()
    best_step, params = cluster.load_on_leader(lambda: load_best(folder, like), like)
    params = trainer.parallel.replicate(params)

    def scored(name: str, outputs: Outputs, calibration: Calibration) -> Scores:
        return task.scores(outputs, calibration) | prepared.held_out[name].note

    dev = setup.outputs(params, "dev")
    folded = cross_validate(setup, params, best_step) if config.data.split == "folds" else None
    calibration = folded.calibration if folded else task.calibrate(dev)
    if calibration and cluster.is_leader():  # Even a run that diverged late can be used.
        write_json(folder.calibration, calibration)
    dev_scores = scored("dev", dev, calibration)
    learned = task.beats_a_constant(dev_scores)
    if cause := cluster.ask_leader(lambda: mark_if_diverged(folder, beats_a_constant=learned)):
        raise UserError(cause)

    test = (folded.outputs, {}) if folded else (setup.outputs(params, "test"), calibration)
    corpus = prepared.corpus.statistics()
    if folded:  # Its test split repeats the other two.
        corpus["reviews"] //= 2
    results = {
        "data": prepared.data_name,
        "corpus": corpus,
        "train_reviews": len(setup.plan.split.labels),
        "repeats": prepared.corpus.repeats(),
        "split": "given" if config.data.dev_path else config.data.split,
        "model": config.model.name,
        "layers": trainer.model.layers,
        "summaries": "generated" if config.data.summarizer else "real",
        "seed": config.seed,
        "steps": cluster.ask_leader(lambda: committed_steps(folder.checkpoints)[-1]),
        "best_step": best_step,
        "parameters": sum(leaf.size for leaf in jax.tree.leaves(param_shapes(trainer.model))),
        "dev": dev_scores,
        "test": scored("test", *test),
    }
    if frozen_parts(config.model):
        results["baselines"] = baselines(setup, params, folded.folds if folded else None)
    learned_untitled = config.model.summary_dropout or (
        config.teacher.short_copies and corpus["summary_words"]
    )
    for name in ("dev", "test") if learned_untitled else ():
        blanked = setup.outputs(params, name, blank_summaries=True)
        results[f"{name}_without_summaries"] = scored(name, blanked, calibration)
    if cluster.is_leader():
        lines = list(task.predictions(*test))
        for line, fold in zip(lines, folded.tested_folds() if folded else (), strict=False):
            line["fold"] = fold + 1
        if adapts_its_teacher(config) and jax.process_count() == 1:
            results |= beside_its_teacher(folder, prepared.held_out["test"].reviews)
        storage.write_whole(folder.predictions, "".join(json.dumps(x) + "\n" for x in lines))
        write_json(folder.results, results)  # Last: it marks the run as finished.
    return results
