"""Measures how far a back end is from the reference, on the device at hand."""

import functools
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike

from revsum_jax.kernels.interface import BiLSTMFunction, Inputs, Lookup, LSTMWeights, as_array

# Relative to each array's largest reference value. bfloat16 rounds an operand by up to 2**-8.
TOLERANCES = {"float32": 1e-4, "bfloat16": 2e-2}


def random_problem(
    time: int, batch: int, features: int, hidden: int, vocabulary: int | None = None
) -> tuple[Inputs, jax.Array, LSTMWeights]:
    """Lengths from 0 to full, and biases that are not zero. A vocabulary size gives a `Lookup`."""
    rng = np.random.default_rng(0)

    def normal(*shape: int, scale: float = 1.0) -> jax.Array:
        return jnp.asarray(scale * rng.standard_normal(shape, np.float32))

    weights = LSTMWeights(
        input=normal(2, features, 4 * hidden, scale=features**-0.5),
        recurrent=normal(2, hidden, 4 * hidden, scale=hidden**-0.5),
        bias=normal(2, 4 * hidden, scale=0.5),
    )
    lengths = rng.permutation(np.linspace(0, time, batch).round().astype(np.int32))
    if vocabulary is None:
        return normal(time, batch, features), jnp.asarray(lengths), weights
    ids = jnp.asarray(rng.integers(0, vocabulary, (time, batch), np.int32))
    return Lookup(normal(vocabulary, features), ids), jnp.asarray(lengths), weights


def both_passes(
    lstm: BiLSTMFunction, dtype: DTypeLike, inputs: Inputs, lengths: jax.Array, weights: LSTMWeights
) -> dict[str, jax.Array]:
    """The outputs, and every gradient."""
    dtype = jnp.dtype(dtype)
    outputs, vjp = jax.vjp(lambda x, w: as_array(lstm(x, lengths, w, dtype)), inputs, weights)
    # Varied, and not zero on padding, where it must be ignored.
    d_outputs = jnp.cos(jnp.arange(outputs.size, dtype=jnp.float32)).reshape(outputs.shape)
    d_inputs, d_weights = vjp(d_outputs)
    if isinstance(d_inputs, Lookup):
        d_inputs = d_inputs.table
    gradients = {f"d_{name}_weights": value for name, value in d_weights._asdict().items()}
    return {"outputs": outputs, "d_inputs": d_inputs, **gradients}


def outputs_and_gradients(lstm: BiLSTMFunction, precision: str, *problem: Any) -> dict[str, Any]:
    return jax.jit(functools.partial(both_passes, lstm, precision))(*problem)


def relative_errors(actual: Mapping[str, Any], expected: Mapping[str, Any]) -> dict[str, float]:
    """The largest error in each array, to compare with `TOLERANCES`. It is NaN if a value is."""
    return {
        name: float(abs(actual[name] - value).max() / max(abs(value).max(), 1e-30))
        for name, value in expected.items()
    }
