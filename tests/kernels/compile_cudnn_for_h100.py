"""Prints the cuDNN back end's two passes as XLA compiles them for an H100, without a GPU."""

import functools

import jax

from benchmarks.launches import absent_h100
from revsum_jax.kernels.check import both_passes, random_problem
from revsum_jax.kernels.gpu import cudnn
from tests.kernels import cudnn_stand_in

on_h100 = jax.sharding.SingleDeviceSharding(absent_h100())
problem = jax.tree.map(
    lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=on_h100),
    random_problem(time=64, batch=37, features=48, hidden=16),
)
with cudnn_stand_in.installed():
    passes = jax.jit(functools.partial(both_passes, cudnn.bilstm, "float32"))
    print(passes.lower(*problem).compile().as_text())
