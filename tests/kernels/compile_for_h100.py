"""`compile_for_h100.py HIDDEN BATCH`: compiles both GPU kernels to sm_90 code, without a GPU."""

import sys

import jax
import jax.numpy as jnp

from benchmarks.launches import absent_h100
from revsum_jax.kernels.gpu.lstm import time_loop

device = absent_h100()
hidden, batch = map(int, sys.argv[1:])
loop = time_loop(batch, hidden)


def on_h100(dtype, *shape):
    return jax.ShapeDtypeStruct(shape, dtype, sharding=jax.sharding.SingleDeviceSharding(device))


@jax.jit
def both_passes(projected, lengths, recurrent):
    states, saved = loop.forward(projected, lengths, recurrent, save=True)
    return loop.backward(states, lengths, recurrent, saved)


both_passes.lower(
    on_h100(jnp.bfloat16, 256, batch, 8 * hidden),
    on_h100(jnp.int32, batch),
    on_h100(jnp.bfloat16, 2, hidden, 4 * hidden),
).compile()
