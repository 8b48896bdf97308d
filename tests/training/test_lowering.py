"""The real training step, at the paper's sizes, lowered for hardware that isn't here.

This shows that JAX can express the step there, not that it compiles, fits or is fast.
"""

import re

import jax
import numpy as np
import pytest

from revsum_jax.config import load_config
from revsum_jax.kernels import BACKENDS
from revsum_jax.kernels.check import random_problem
from revsum_jax.kernels.compute import compute_for
from revsum_jax.parallel.sharding import DataParallel
from revsum_jax.training.trainer import Trainer
from tests.kernels.interpreters import needs_mosaic_gpu
from tests.support import numbered_vocabulary, random_batch, stacked


def traced(lstm, precision, settings):
    runtime = {"runtime.lstm": lstm, "runtime.precision": precision, "runtime.devices": 4}
    config = load_config("toys", runtime | settings)
    parallel = DataParallel(config.runtime, 128)
    vocabulary = numbered_vocabulary(16_000, 256, 16)
    trainer = Trainer(config, parallel, compute_for(config.runtime), vocabulary, 1000)
    batches = stacked(*[random_batch([256] * 128, [4] * 128, width=256)] * 4)
    state = jax.eval_shape(trainer.initial_state)
    return trainer._steps.trace(state, (trainer.constants, np.int32(4)), batches)


def lowered(platform, lstm, precision="bfloat16", **settings):
    return traced(lstm, precision, settings).lower(lowering_platforms=(platform,)).as_text()


def test_a_step_has_one_collective():
    compiled = traced("scan", "float32", {}).lower().compile().as_text()
    assert len(re.findall(r" all-\w+(?:-start)?\(", compiled)) == 1


@pytest.mark.parametrize("platform", ["cuda", "tpu"])
def test_the_scan_lowers_with_bfloat16_products_and_no_call_to_the_host(platform):
    text = lowered(platform, "scan")
    assert re.search(r"dot_general.*2x32x256xbf16>, tensor<2x256x1024xbf16>\) -> .*xf32>", text)
    assert "all_reduce" in text
    assert "callback" not in text


def test_the_scan_has_one_loop_per_lstm_and_pass_with_a_product_for_each_unrolled_token():
    text = lowered("tpu", "scan", **{"runtime.unroll": 8})
    # Two layers' two passes, and the steps of a dispatch. The short summaries need no loop.
    assert text.count("stablehlo.while") == 2 * 2 + 1
    assert "tensor<32x8x2x32x1024xbf16>" in text  # 256 tokens' gates, in 32 iterations.


@pytest.mark.parametrize("platform", ["cuda", "tpu"])
def test_in_float32_every_product_is_exact(platform):
    products = re.findall(r"stablehlo.dot_general.*", lowered(platform, "scan", "float32"))
    assert len(products) > 30
    assert all("precision = [HIGHEST, HIGHEST]" in product for product in products)


@pytest.mark.parametrize(("precision", "allowed"), [("float32", False), ("bfloat16", True)])
def test_cudnn_may_round_to_tf32_only_in_bfloat16(cudnn, precision, allowed):
    problem, dtype = random_problem(time=2, batch=2, features=3, hidden=4), np.dtype(precision)
    program = jax.make_jaxpr(lambda: BACKENDS["cudnn"].bilstm(*problem, dtype))()
    assert f"cudnn_allow_tf32={allowed}" in str(program)


def test_the_tpu_kernels_product_stays_bfloat16_under_a_users_highest_precision():
    problem = random_problem(time=2, batch=2, features=3, hidden=128)
    with jax.default_matmul_precision("highest"):
        program = jax.make_jaxpr(lambda: BACKENDS["fused_tpu"].bilstm(*problem, "bfloat16"))()
    assert "pallas_call" in str(program)
    assert "HIGHEST" not in str(program)


@pytest.mark.parametrize(("platform", "lstm"), [("cuda", "scan"), ("tpu", "fused_tpu")])
def test_dropout_draws_only_its_seeds_from_jaxs_generator(platform, lstm):
    text = lowered(platform, lstm)
    assert "tensor<256x32x512xui32>" in text  # The hashed mask.
    draws = re.findall(r"func.func private @\w*threefry\w*\(.*", text)
    assert draws
    assert not any(re.search(r"tensor<(\d\d|\dx\d)", signature) for signature in draws)


def test_cudnn_lowers_to_one_call_per_lstm_and_pass_on_each_devices_rows(cudnn):
    text = lowered("cuda", "cudnn")
    assert (text.count("@cudnn_rnn_ffi"), text.count("@cudnn_rnn_bwd_ffi")) == (3, 3)
    assert re.search(r"@cudnn_rnn_ffi.*tensor<32x256x512xf32>", text)


@pytest.mark.parametrize(
    ("platform", "lstm", "call"),
    [
        pytest.param("cuda", "fused_gpu", "@mosaic_gpu", marks=needs_mosaic_gpu),
        ("tpu", "fused_tpu", "@tpu_custom_call"),
    ],
)
def test_a_fused_lstm_lowers_to_one_launch_per_lstm_and_pass(platform, lstm, call):
    text = lowered(platform, lstm)
    assert text.count(call) == 6
    assert re.search(f"{call}.*tensor<256x32x2048xbf16>", text)
    assert text.count("stablehlo.while") == 1  # Over the steps of a dispatch.
    assert "all_reduce" in text
