"""The LSTM's input projection and its gradients, outside the time loop.

About one token in five of a batch is distinct, so a CPU multiplies only those. An accelerator
multiplies them all, which spares it a sort and a scatter.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp

from revsum_jax.kernels.interface import Inputs, Lookup, as_array
from revsum_jax.kernels.products import affine_gradients, as_matrix, product, transpose

_CHUNK_TOKENS = 256


def project(inputs: Inputs, weights: jax.Array) -> jax.Array:
    """float32[time, batch, gates], with operands in the dtype of the [features, gates] weights."""
    if not isinstance(inputs, Lookup):
        return _project_all(inputs, weights)
    return jax.lax.platform_dependent(inputs, weights, cpu=_project_distinct, default=_project_all)


def projection_gradients(
    inputs: Inputs, weights: jax.Array, d_gates: jax.Array
) -> tuple[Inputs, jax.Array]:
    """The gradients of `project`'s two arguments."""
    if not isinstance(inputs, Lookup):
        return _gradients_of_all(inputs, weights, d_gates)
    d_table, d_weights = jax.lax.platform_dependent(
        inputs, weights, d_gates, cpu=_gradients_of_distinct, default=_gradients_of_gathered
    )
    return Lookup(d_table, None), d_weights  # type: ignore[arg-type]


def _project_all(inputs: Inputs, weights: jax.Array) -> jax.Array:
    return product(as_array(inputs).astype(weights.dtype), weights)


def _gradients_of_all(
    inputs: jax.Array, weights: jax.Array, d_gates: jax.Array
) -> tuple[jax.Array, jax.Array]:
    d_inputs = product(d_gates, transpose(weights))
    return d_inputs, affine_gradients(inputs.astype(weights.dtype), d_gates)[0]


def _gradients_of_gathered(
    inputs: Lookup, weights: jax.Array, d_gates: jax.Array
) -> tuple[jax.Array, jax.Array]:
    d_vectors, d_weights = _gradients_of_all(as_array(inputs), weights, d_gates)
    return jnp.zeros_like(inputs.table).at[inputs.ids].add(d_vectors), d_weights


class _Distinct(NamedTuple):
    """A batch's distinct tokens, in chunks, so that shapes are static and the work is not."""

    ids: jax.Array  # int32[chunks, _CHUNK_TOKENS]
    places: jax.Array  # int32[time, batch], where each token is among the flattened `ids`
    used_chunks: jax.Array

    @classmethod
    def of(cls, inputs: Lookup) -> "_Distinct":
        most = min(inputs.ids.size, len(inputs.table) + 1)  # One more for ids past the table.
        ids, places = jnp.unique(
            jnp.minimum(inputs.ids, len(inputs.table)),
            return_inverse=True,
            size=most + -most % _CHUNK_TOKENS,
            fill_value=0,
        )
        return cls(ids.reshape(-1, _CHUNK_TOKENS), places, places.max() // _CHUNK_TOKENS + 1)

    def fold(self, update: Callable[[jax.Array, jax.Array], jax.Array], *shape: int) -> jax.Array:
        """Applies `update(chunk, result)` for each chunk in use, starting from zeros."""
        return jax.lax.fori_loop(0, self.used_chunks, update, jnp.zeros(shape))


def _project_distinct(inputs: Lookup, weights: jax.Array) -> jax.Array:
    distinct = _Distinct.of(inputs)

    def add_chunk(chunk: jax.Array, gates: jax.Array) -> jax.Array:
        return gates.at[chunk].set(_project_all(inputs._replace(ids=distinct.ids[chunk]), weights))

    gates = distinct.fold(add_chunk, *distinct.ids.shape, weights.shape[1])
    return as_matrix(gates)[distinct.places]


def _gradients_of_distinct(
    inputs: Lookup, weights: jax.Array, d_gates: jax.Array
) -> tuple[jax.Array, jax.Array]:
    distinct = _Distinct.of(inputs)
    sums = jax.ops.segment_sum(
        as_matrix(d_gates).astype(jnp.float32), distinct.places.ravel(), distinct.ids.size
    ).reshape(*distinct.ids.shape, -1)
    transposed = transpose(weights)

    def add_to_table(chunk: jax.Array, d_table: jax.Array) -> jax.Array:
        d_vectors = product(sums[chunk].astype(weights.dtype), transposed)
        return d_table.at[distinct.ids[chunk]].add(d_vectors)

    def add_to_weights(chunk: jax.Array, d_weights: jax.Array) -> jax.Array:
        vectors = as_array(inputs._replace(ids=distinct.ids[chunk])).astype(weights.dtype)
        return d_weights + product(transpose(vectors), sums[chunk].astype(weights.dtype))

    # Two loops, so that a frozen table's is dead code.
    d_table = distinct.fold(add_to_table, *inputs.table.shape)
    return d_table, distinct.fold(add_to_weights, *weights.shape)
