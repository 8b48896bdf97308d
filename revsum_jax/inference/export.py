"""`revsum export`: a run without its optimiser state, for use wherever the run would be."""

import json
import os
from typing import Any

import jax
from etils import epath

from revsum_jax import __version__, storage
from revsum_jax.errors import UserError
from revsum_jax.inference.loaded_run import LoadedRun
from revsum_jax.inference.portable import portable_program
from revsum_jax.inference.predictor import Predictor
from revsum_jax.models.base import Classifier
from revsum_jax.pages import render
from revsum_jax.runs.folder import RunFolder
from revsum_jax.runs.weights import save_params

Name = str | os.PathLike[str]

PROGRAM_FILE = "model.jaxexport"


def export_run(run: Name, destination: Name, *, with_program: bool = False) -> epath.Path:
    source, target = RunFolder(run), RunFolder(destination)
    if target.path.exists() and (not target.path.is_dir() or any(target.path.iterdir())):
        raise UserError(f"{target.path} exists and isn't an empty folder. Name a new one.")
    loaded = LoadedRun(run)
    program = portable_program(Predictor(loaded)) if with_program else None
    card = _model_card(loaded, source, with_program)

    target.path.mkdir(parents=True, exist_ok=True)
    save_params(target, loaded.step, jax.device_get(loaded.variables["params"]))
    loaded.vocabulary.save(target.vocabulary)
    for path in (
        source.calibration,
        source.groups,
        source.results,
        source.predictions,
        source.metrics,
    ):
        if path.exists():
            storage.copy(path, target.path / path.name)
    (target.path / "README.md").write_text(card)
    if program:
        (target.path / PROGRAM_FILE).write_bytes(program)
    target.write_manifest(loaded.manifest)  # Last: nothing opens a folder without it.
    return target.path


def _model_card(run: LoadedRun, folder: RunFolder, with_program: bool) -> str:
    results: dict[str, Any] = {}
    if folder.results.exists():
        results = json.loads(folder.results.read_bytes())
    if results.get("best_step") != run.step:  # Training has gone on since they were scored.
        results = {}
    config = run.manifest.config
    return render(
        "model_card.md",
        version=__version__,
        config=config,
        rates=isinstance(run.model, Classifier),
        summarizes=run.model.writes_summaries,
        vocabulary=run.vocabulary,
        parameters=sum(leaf.size for leaf in jax.tree.leaves(run.variables["params"])),
        step=run.step,
        results=results,
        program=with_program and PROGRAM_FILE,
    )
