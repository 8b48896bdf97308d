"""The same bits on any number of threads. Run as a module, this prints its results' digest."""

import hashlib
import os
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest

from revsum_jax.kernels.check import TOLERANCES, random_problem
from tests.kernels.native.problems import (
    attention_problem,
    attention_results,
    lstm_results,
    native_lstm,
)


def digest():
    results = attention_results(*attention_problem(1), packed=True)
    for precision in TOLERANCES:
        for vocabulary in (None, 900):
            problem = random_problem(20, 70, features=37, hidden=75, vocabulary=vocabulary)
            results += jax.jit(lstm_results, static_argnums=(0, 1))(
                native_lstm, precision, *problem
            )
    return hashlib.sha256(b"".join(np.asarray(each).tobytes() for each in results)).hexdigest()


@pytest.mark.parametrize("threads", ["1", "5"])
def test_the_thread_count_changes_no_bit(threads):
    command, environment = (
        [sys.executable, "-m", __name__],
        os.environ | {"PJRT_NPROC": threads, "JAX_NUM_CPU_DEVICES": "1"},
    )
    printed = subprocess.check_output(
        command, env=environment, cwd=Path(__file__).parents[3], text=True
    )
    assert printed.strip() == digest()  # This process has 32.


if __name__ == "__main__":
    print(digest())
