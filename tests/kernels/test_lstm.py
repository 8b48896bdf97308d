import functools

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from revsum_jax.bench.peers import flax_stock
from revsum_jax.kernels import BACKENDS, reference
from revsum_jax.kernels.check import (
    TOLERANCES,
    outputs_and_gradients,
    random_problem,
)
from revsum_jax.kernels.xla import scan
from revsum_jax.kernels.xla.affine import affine
from tests import equations
from tests.kernels.comparison import errors_from_reference

pytestmark = pytest.mark.usefixtures("cudnn")

SIZES = {"time": 7, "batch": 8, "features": 5, "hidden": 6}  # One row of each length, 0 to 7.
UNFUSED = ["native", "scan", "cudnn", "reference"]


def test_reference_follows_the_equations():
    inputs, lengths, weights = random_problem(**SIZES)
    outputs = np.asarray(reference.bilstm(inputs, lengths, weights, jnp.float32))
    assert sorted(lengths.tolist()) == list(range(8))
    for row, length in enumerate(lengths.tolist()):
        expected = equations.bilstm(np.asarray(inputs)[:length, row], weights._asdict())
        np.testing.assert_allclose(outputs[:length, row], expected, atol=1e-6)
        assert not outputs[length:, row].any()


@pytest.mark.parametrize("precision", TOLERANCES)
@pytest.mark.parametrize("vocabulary", [None, 11], ids=["vectors", "lookup"])
@pytest.mark.parametrize("name", ["native", "scan", "cudnn", "flax_stock"])
def test_values_and_gradients_match_the_reference(name, vocabulary, precision):
    lstm = flax_stock.bilstm if name == "flax_stock" else BACKENDS[name].bilstm
    errors = errors_from_reference(lstm, precision, **SIZES, vocabulary=vocabulary)
    assert all(error <= TOLERANCES[precision] for error in errors.values()), errors


@pytest.mark.parametrize("unroll", [2, 7, 16])
def test_an_unrolled_scan_matches_the_reference_whatever_is_left_over(unroll):
    errors = errors_from_reference(
        functools.partial(scan.bilstm, unroll=unroll), "float32", **SIZES
    )
    assert all(error <= TOLERANCES["float32"] for error in errors.values()), errors


@pytest.mark.parametrize("on_cpu", [True, False])
def test_a_transformers_dense_layer_has_autodiffs_gradients(on_cpu, monkeypatch):
    if not on_cpu:
        monkeypatch.setattr(jax.lax, "platform_dependent", lambda *x, cpu, default: default(*x))
    inputs, _, weights = random_problem(time=21, batch=130, features=4, hidden=3)  # Three chunks.

    def gradients(layer):
        loss = jax.grad(lambda arguments: jnp.sin(layer(*arguments)).mean())
        return jax.jit(loss)((inputs, weights.input[0], weights.bias[0]))

    actual = gradients(lambda *arguments: affine(jnp.float32, *arguments))
    chex.assert_trees_all_close(actual, gradients(lambda x, w, b: x @ w + b), atol=1e-6)


def test_an_id_past_the_table_spoils_its_own_row_alone():
    inputs, lengths, weights = random_problem(**SIZES, vocabulary=11)
    inputs = inputs._replace(ids=inputs.ids.at[3].set(11 + jnp.arange(8)))
    outputs = scan.bilstm(inputs, lengths, weights, jnp.float32)
    np.testing.assert_array_equal(jnp.isnan(outputs).any(axis=(0, 2)), lengths > 3)


@pytest.mark.parametrize("name", ["native", "scan"])
def test_bfloat16_error_stays_small_over_a_long_text(name):
    sizes = {"time": 256, "batch": 3, "features": 32, "hidden": 32}
    errors = errors_from_reference(BACKENDS[name].bilstm, "bfloat16", **sizes)
    assert all(1e-5 < error <= TOLERANCES["bfloat16"] for error in errors.values()), errors


def test_the_check_notices_a_backward_pass_through_padding():
    def unmasked(inputs, lengths, weights, dtype):
        outputs = scan.bilstm(inputs, jnp.full_like(lengths, len(inputs)), weights, dtype)
        return outputs * (jnp.arange(len(inputs))[:, None] < lengths)[..., None]

    assert min(errors_from_reference(unmasked, "float32", **SIZES).values()) > 0.05


@pytest.mark.parametrize("name", UNFUSED)
def test_amount_and_content_of_padding_change_nothing(name):
    inputs, lengths, weights = random_problem(**SIZES)
    longer = jnp.pad(inputs, ((0, 4), (0, 0), (0, 0)))
    poisoned = jnp.where((jnp.arange(11)[:, None] < lengths)[..., None], longer, jnp.nan)

    expected = outputs_and_gradients(BACKENDS[name].bilstm, "float32", inputs, lengths, weights)
    actual = outputs_and_gradients(BACKENDS[name].bilstm, "float32", poisoned, lengths, weights)
    for sequence in ("outputs", "d_inputs"):
        assert not actual[sequence][7:].any()
        actual[sequence] = actual[sequence][:7]
    chex.assert_trees_all_close(actual, expected, atol=1e-6)


@pytest.mark.parametrize("name", UNFUSED)
def test_empty_rows_give_zeros_and_no_gradient(name):
    inputs, lengths, weights = random_problem(**SIZES)
    results = outputs_and_gradients(BACKENDS[name].bilstm, "bfloat16", inputs, 0 * lengths, weights)
    chex.assert_trees_all_equal(results, jax.tree.map(jnp.zeros_like, results))
