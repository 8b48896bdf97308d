"""Times the fused GPU kernel's two passes alone, in microseconds a token. It needs an H100 or H200.

python benchmarks/gpu_kernel.py 256x64 256x128 512x128   # Hidden units by batch size.
"""

import functools
import json
import sys
import timeit
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from revsum_jax.kernels.gpu.lstm import time_loop

TOKENS, LAUNCHES = 256, 20


def microseconds_a_token(function: Callable[..., Any], *arguments: Any) -> float:
    def launch() -> None:
        jax.block_until_ready([function(*arguments) for _ in range(LAUNCHES)])

    return round(1e6 * min(timeit.repeat(launch, number=1, repeat=4)) / (LAUNCHES * TOKENS), 2)


def measure(hidden: int, batch: int) -> dict[str, Any]:
    loop, rng = time_loop(batch, hidden), np.random.default_rng(0)
    batch += -batch % loop.rows

    def normal(*shape: int, scale: float = 1.0) -> jax.Array:
        return jax.device_put((scale * rng.standard_normal(shape, np.float32)).astype(jnp.bfloat16))

    projected = normal(TOKENS, batch, 8 * hidden)
    lengths = jax.device_put(np.full(batch, TOKENS, np.int32))
    recurrent = normal(2, hidden, 4 * hidden, scale=hidden**-0.5)
    forward = jax.jit(functools.partial(loop.forward, save=True))
    states, saved = forward(projected, lengths, recurrent)
    return {
        "device": jax.devices()[0].device_kind,
        "hidden": hidden,
        "batch": batch,
        "reviews_in_a_cluster": loop.rows,
        "forward": microseconds_a_token(forward, projected, lengths, recurrent),
        "backward": microseconds_a_token(jax.jit(loop.backward), states, lengths, recurrent, saved),
    }


if __name__ == "__main__":
    for size in sys.argv[1:]:
        print(json.dumps(measure(*map(int, size.split("x")))), flush=True)
