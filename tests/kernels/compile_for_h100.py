"""`compile_for_h100.py HIDDEN BATCH`: compiles both GPU kernels to sm_90 code, without a GPU."""

import sys

import jax
import jax.numpy as jnp
from jax.experimental import topologies

from revsum_jax.kernels.gpu.lstm import time_loop

H100 = """
platform_name: "CUDA"
device_description_str: "NVIDIA H100 80GB HBM3"
gpu_device_info {
  cuda_compute_capability { major: 9 }
  core_count: 132  fpus_per_core: 128  clock_rate_ghz: 1.98
  threads_per_warp: 32  threads_per_block_limit: 1024  threads_per_core_limit: 2048
  block_dim_limit_x: 2147483647  block_dim_limit_y: 65535  block_dim_limit_z: 65535
  registers_per_block_limit: 65536  registers_per_core_limit: 65536
  shared_memory_per_block: 49152  shared_memory_per_block_optin: 232448
  shared_memory_per_core: 233472  l2_cache_size: 52428800
  device_memory_size: 80000000000  memory_bandwidth: 3350000000000
}
"""

jax.devices()  # Loads the CUDA plug-in.
[device] = topologies.get_topology_desc("", "cuda", target_config=H100, topology="1x1x1").devices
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
