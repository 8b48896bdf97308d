"""The real training step, at the paper's sizes, lowered for hardware that isn't here.

This shows that JAX can express the step there, not that it compiles, fits or is fast.
"""

import re

import jax
import numpy as np
import pytest

from revsum_jax.config import load_config
from revsum_jax.kernels.compute import compute_for
from revsum_jax.parallel.sharding import DataParallel
from revsum_jax.training.trainer import Trainer
from tests.kernels.interpreters import needs_mosaic_gpu
from tests.support import numbered_vocabulary, random_batch, stacked


def lowered(platform, lstm):
    runtime = {"runtime.lstm": lstm, "runtime.precision": "bfloat16", "runtime.devices": 4}
    config = load_config("toys", runtime)
    parallel = DataParallel(config.runtime, 128)
    vocabulary = numbered_vocabulary(16_000, 256, 16)
    trainer = Trainer(config, parallel, compute_for(config.runtime), vocabulary, 1000)
    batches = stacked(*[random_batch([256] * 128, [4] * 128, width=256)] * 4)
    state = jax.eval_shape(trainer.initial_state)
    traced = trainer._steps.trace(state, (trainer.constants, np.int32(4)), batches)
    return traced.lower(lowering_platforms=(platform,)).as_text()


@pytest.mark.parametrize("platform", ["cuda", "tpu"])
def test_the_scan_lowers_with_bfloat16_products_and_no_call_to_the_host(platform):
    text = lowered(platform, "scan")
    assert re.search(r"dot_general.*32x256xbf16>, tensor<.*256x1024xbf16>\) -> .*xf32>", text)
    assert "all_reduce" in text
    assert "callback" not in text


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
