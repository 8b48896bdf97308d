"""The training step as XLA compiles it for an H100, which needs the plug-in and no GPU."""

import importlib.util
import json
import subprocess
import sys

import jax
import pytest

from tests.support import ROOT, TINY, user_environment

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not importlib.util.find_spec("jax_cuda13_plugin"), reason="No cuda extra."),
    pytest.mark.skipif(jax.__version_info__ < (0, 12), reason="Its XLA lists launches otherwise."),
]


def counts(*settings):
    command = [sys.executable, "benchmarks/launches.py", TINY, "36", "runtime.lstm=scan", *settings]
    env = user_environment(XLA_FLAGS="", JAX_ENABLE_COMPILATION_CACHE="false")
    return json.loads(subprocess.check_output(command, cwd=ROOT, env=env))


def test_the_host_launches_once_an_iteration_or_with_captured_loops_once_a_dispatch():
    plain, captured = counts(), counts("runtime.capture_loops=true")
    assert plain["loop_iterations"] == 2 * (40 + 24) // 8  # Both passes of 36 and 19 tokens.
    assert plain["loop_iterations"] < plain["host_launches"] < 2 * plain["loop_iterations"]
    assert captured["host_launches"] == 1
    assert captured["kernels"] == plain["kernels"]
