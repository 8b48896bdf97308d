"""`revsum export`: a run without its optimiser state, for use wherever the run would be."""

import json
import os
from typing import Any

import jax
from etils import epath

from revsum_jax import __version__, storage
from revsum_jax.config import Config
from revsum_jax.inference import withheld
from revsum_jax.inference.loaded_run import LoadedRun
from revsum_jax.inference.portable import portable_program
from revsum_jax.inference.predictor import Predictor
from revsum_jax.models.base import Classifier
from revsum_jax.outputs import new_folder
from revsum_jax.pages import render
from revsum_jax.runs.folder import RunFolder, write_json
from revsum_jax.runs.weights import save_params

Name = str | os.PathLike[str]


def export_run(run: Name, destination: Name, *, with_program: bool = False) -> epath.Path:
    source, target = RunFolder(run), RunFolder(destination)
    with new_folder(target.path):
        loaded = LoadedRun(run)
        manifest = withheld.from_manifest(loaded.manifest)
        results = _results(source, loaded)
        if with_program:
            target.program.write_bytes(portable_program(Predictor(loaded)))
        save_params(target, loaded.step, jax.device_get(loaded.variables["params"]))
        loaded.vocabulary.save(target.vocabulary)
        target.write_learned(loaded.learned)
        for path in (source.calibration, source.metrics):
            if path.exists():
                storage.copy(path, target.path / path.name)
        if results:
            write_json(target.results, results)
        if results and source.predictions.exists():
            lines = map(json.loads, source.predictions.read_bytes().splitlines())
            kept = withheld.from_predictions(list(lines))
            target.predictions.write_text("".join(json.dumps(line) + "\n" for line in kept))
        target.card.write_text(_model_card(loaded, manifest.config, results, with_program))
        target.write_manifest(manifest)  # Last: nothing opens a folder without it.
    return target.path


def _results(folder: RunFolder, run: LoadedRun) -> dict[str, Any]:
    results = json.loads(folder.results.read_bytes()) if folder.results.exists() else {}
    if results.get("best_step") != run.step:  # Training has gone on since they were scored.
        return {}
    return withheld.from_results(results, run.manifest.config.data)


def _model_card(run: LoadedRun, config: Config, results: dict[str, Any], with_program: bool) -> str:
    sources = (config.model.pretrained, config.model.embeddings_from)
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
        program=with_program,
        base_models=[name for name in sources if name and name != withheld.MARK],
        unchecked=not run.learned.complete,
    )
