"""The fused kernels, in Pallas's interpreters."""

import chex
import jax
import jax.numpy as jnp
import pytest
from jax.experimental import pallas
from jax.experimental.pallas import mosaic_gpu

from revsum_jax.kernels import BACKENDS, reference
from revsum_jax.kernels.check import (
    TOLERANCES,
    outputs_and_gradients,
    random_problem,
)
from tests.kernels.comparison import errors_from_reference
from tests.kernels.interpreters import FUSED, interpreted, needs_mosaic_gpu

# 19 rows fill one tile and part of another, and have every length from 0 to 3.
SIZES = {"time": 3, "batch": 19, "features": 5}


@pytest.fixture(params=FUSED)
def lstm(request, capsys):
    with interpreted(request.param):
        yield BACKENDS[request.param].bilstm
    assert "RACE DETECTED" not in capsys.readouterr().out


@pytest.mark.parametrize(
    "sizes",
    [
        {"hidden": 128, "vocabulary": 11},
        pytest.param({"hidden": 128, "time": 1, "batch": 2}, marks=pytest.mark.slow),
        pytest.param({"hidden": 256, "time": 9, "batch": 37}, marks=pytest.mark.slow),
        pytest.param({"hidden": 512}, marks=pytest.mark.slow),
    ],
    ids=["128", "one token", "256", "512"],
)
def test_values_and_gradients_match_the_reference(lstm, sizes):
    errors = errors_from_reference(lstm, "bfloat16", **SIZES | sizes)
    assert all(error <= TOLERANCES["bfloat16"] for error in errors.values()), errors


def test_prediction_which_saves_nothing_matches_the_reference(lstm):
    problem = random_problem(**SIZES, hidden=128)
    outputs = jax.jit(lstm, static_argnums=3)(*problem, jnp.bfloat16)
    chex.assert_trees_all_close(outputs, reference.bilstm(*problem, jnp.float32), atol=1e-2)


@pytest.mark.slow
def test_padding_changes_nothing_and_gets_no_gradient(lstm):
    inputs, lengths, weights = random_problem(**SIZES, hidden=128)
    real = (jnp.arange(5)[:, None] < lengths)[..., None]
    poisoned = jnp.where(real, jnp.pad(inputs, ((0, 2), (0, 0), (0, 0))), jnp.nan)

    expected = outputs_and_gradients(lstm, "bfloat16", inputs, lengths, weights)
    actual = outputs_and_gradients(lstm, "bfloat16", poisoned, lengths, weights)
    for sequence in ("outputs", "d_inputs"):
        assert not jnp.where(real, 0, actual[sequence]).any()
        actual[sequence] = actual[sequence][:3]
    chex.assert_trees_all_close(actual, expected, atol=1e-5)


@pytest.mark.parametrize(
    ("hidden", "dtype", "message"),
    [(96, jnp.bfloat16, "128, 256 or 512, not 96"), (128, jnp.float32, "bfloat16 precision, not")],
)
def test_what_a_kernel_cannot_take_is_refused(lstm, hidden, dtype, message):
    with pytest.raises(ValueError, match=message):
        lstm(*random_problem(**SIZES, hidden=hidden), dtype)


def race_report(name, capsys):
    problem = random_problem(time=2, batch=2, features=5, hidden=128)
    try:
        with interpreted(name):
            BACKENDS[name].bilstm(*problem, jnp.bfloat16).item(0)
    except jax.errors.JaxRuntimeError as error:
        return str(error)
    return capsys.readouterr().out


@needs_mosaic_gpu
def test_the_interpreter_notices_blocks_that_do_not_wait_for_their_writes(monkeypatch, capsys):
    wait = mosaic_gpu.wait_smem_to_gmem
    monkeypatch.setattr(mosaic_gpu, "wait_smem_to_gmem", lambda n: wait(n, wait_read_only=True))
    assert "RACE DETECTED" in race_report("fused_gpu", capsys)


def test_the_interpreter_notices_two_directions_that_write_one_block(monkeypatch, capsys):
    sound = pallas.BlockSpec

    def without_the_direction(block, place):
        return sound(block, lambda direction, *others: place(0 * direction, *others))

    monkeypatch.setattr(pallas, "BlockSpec", without_the_direction)
    assert "RACE DETECTED" in race_report("fused_tpu", capsys)
