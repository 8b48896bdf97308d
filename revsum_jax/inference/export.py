"""`revsum export`: a run without its optimiser state, for use wherever the run would be."""

import contextlib
import json
from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
from etils import epath

from revsum_jax.batch import Batch, Tokens
from revsum_jax.inference.loaded_run import LoadedRun
from revsum_jax.inference.predictor import Predictor
from revsum_jax.kernels.compute import Compute
from revsum_jax.kernels.xla import scan
from revsum_jax.layers.bilstm import PANELS
from revsum_jax.runs import withheld
from revsum_jax.runs.folder import Manifest, RunFolder, write_json
from revsum_jax.runs.weights import save_params
from revsum_jax.system import storage
from revsum_jax.system.outputs import new_folder
from revsum_jax.system.pages import render
from revsum_jax.system.storage import Name
from revsum_jax.tasks.registry import BUILT_IN
from revsum_jax.version import __version__


def export_run(run: Name, destination: Name, *, with_program: bool = False) -> epath.Path:
    target = RunFolder(destination)
    with new_folder(target.path):
        loaded = LoadedRun(run)
        source = loaded.folder
        manifest = withheld.from_manifest(loaded.manifest)
        results = _results(source, loaded)
        if with_program:
            target.program.write_bytes(_portable_program(Predictor(loaded)))
        params = jax.device_get(loaded.variables["params"])
        save_params(target.weights, target.export_seal, loaded.step, params)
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
        target.card.write_text(_model_card(loaded, manifest, results, with_program))
        target.write_manifest(manifest)  # Last: nothing opens a folder without it.
    return target.path


def _results(folder: RunFolder, run: LoadedRun) -> dict[str, Any]:
    results = json.loads(folder.results.read_bytes()) if folder.results.exists() else {}
    if results.get("best_step") != run.step:  # Training has gone on since they were scored.
        return {}
    return withheld.from_results(results, run.manifest.config.data)


def _model_card(
    run: LoadedRun, manifest: Manifest, results: dict[str, Any], with_program: bool
) -> str:
    config = manifest.config
    sources = dict.fromkeys([config.model.pretrained, config.model.embeddings_from])
    sources.update(manifest.revisions.items())
    return render(
        "model_card.md",
        version=__version__,
        config=config,
        uses=run.task.uses,
        built_in=config.model.name in BUILT_IN,
        vocabulary=run.vocabulary,
        parameters=sum(leaf.size for leaf in jax.tree.leaves(run.variables["params"])),
        step=run.step,
        results=results,
        program=with_program,
        base_models={name: x for name, x in sources.items() if name and name != withheld.MARK},
        unchecked=not run.learned.complete,
    )


def _portable_program(predictor: Predictor) -> bytes:
    """A `jax.export` program that holds the weights, and runs without this package or Flax.

    It maps (review ids, lengths, summary ids, lengths) to probabilities.
    """
    run, vocabulary = predictor.run, predictor.run.vocabulary
    # The other back ends need their hardware or library, and the program is for any machine.
    precision = run.manifest.config.runtime.precision.replace("auto", "float32")  # A hub model's.
    model = run.model.clone(compute=Compute(scan.bilstm, jnp.dtype(precision)))
    variables = jax.device_get(
        {name: tree for name, tree in run.variables.items() if name != PANELS}
    )

    def probabilities(*texts: jax.Array) -> jax.Array:
        zeros = jnp.zeros_like(texts[1])
        batch = Batch(Tokens(*texts[:2]), Tokens(*texts[2:]), labels=zeros, rows=zeros)
        logs = model.apply(jax.tree.map(jnp.asarray, variables), batch, method="predict")
        return jax.nn.softmax(jnp.asarray(logs) / predictor.temperature)

    limit = [f"width <= {vocabulary.review_limit}"]
    batch, width = jax.export.symbolic_shape("batch, width", constraints=limit)
    shapes = [(batch, width), (batch,), (batch, vocabulary.summary_limit), (batch,)]
    exporter = jax.export.export(jax.jit(probabilities), platforms=("cpu", "cuda", "tpu"))
    with _without_source_locations():
        exported = exporter(*(jax.ShapeDtypeStruct(shape, jnp.int32) for shape in shapes))
    return bytes(exported.serialize())


@contextlib.contextmanager
def _without_source_locations() -> Iterator[None]:
    """They would publish the paths that this package and its libraries are installed at."""
    option = "jax_traceback_in_locations_limit"
    before = jax.config.values[option]
    jax.config.update(option, 0)
    try:
        yield
    finally:
        jax.config.update(option, before)
