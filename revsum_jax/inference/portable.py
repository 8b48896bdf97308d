"""A classifier as a `jax.export` program, which runs without this package or Flax."""

import contextlib
from collections.abc import Iterator

import jax
import jax.numpy as jnp

from revsum_jax.batch import Batch, Tokens
from revsum_jax.inference.predictor import Predictor
from revsum_jax.kernels import scan
from revsum_jax.layers.bilstm import PANELS, Compute


def portable_program(predictor: Predictor) -> bytes:
    """From (review ids, lengths, summary ids, lengths) to probabilities. It holds the weights."""
    run, vocabulary = predictor.run, predictor.run.vocabulary
    # The other back ends need their hardware or library, and the program is for any machine.
    model = run.model.clone(
        compute=Compute(scan.bilstm, jnp.dtype(run.manifest.config.runtime.precision))
    )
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
