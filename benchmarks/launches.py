"""Compiles a training step for an H100, without one, and counts its iterations and launches.

It needs the CUDA plug-in and assembler, and JAX 0.12.

python benchmarks/launches.py movies 160 runtime.lstm=scan runtime.unroll=16
"""

import collections
import json
import os
import re
import sys
import tempfile
from pathlib import Path
from typing import Any
from unittest import mock

import jax
import numpy as np
from jax.experimental import topologies

from revsum_jax.bench.workload import build_workload
from revsum_jax.config import Config, load_config
from revsum_jax.corpus.arrays import gather_batch
from revsum_jax.corpus.plan import steps_per_dispatch
from revsum_jax.kernels.compute import compute_for
from revsum_jax.parallel import sharding
from revsum_jax.parallel.devices import Chip
from revsum_jax.tasks.registry import runtime_for
from revsum_jax.training.trainer import Trainer

H100 = Chip("gpu", "NVIDIA H100 80GB HBM3", "cuda", "9.0", 60 * 10**9)
TARGET = """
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
NO_WORK = ("kWhile", "kCommandBuffer", "kAsyncStart", "kAsyncDone", "kDynamicSliceFusion")


def absent_h100() -> jax.Device:
    """XLA can compile for it, and run nothing."""
    os.environ["JAX_SKIP_CUDA_CONSTRAINTS_CHECK"] = "1"
    jax.devices()  # Loads the CUDA plug-in.
    topology = topologies.get_topology_desc("", "cuda", target_config=TARGET, topology="1x1x1")
    return topology.devices[0]


def compile_step(config: Config, width: int, dump: Path) -> None:
    _, vocabulary, split = build_workload(config)
    train, device = config.train, absent_h100()
    with (
        mock.patch.object(sharding, "open_devices", return_value=[[device]]),
        mock.patch.object(Chip, "of", return_value=H100),
    ):
        parallel: Any = sharding.DataParallel(config.runtime, train.batch_size)
    parallel.replicate = lambda tree: tree
    compute = compute_for(runtime_for(config, vocabulary, H100))
    trainer = Trainer(config, parallel, compute, vocabulary, 1000)
    rows = np.zeros((steps_per_dispatch(train.bucket_run), train.batch_size), np.int32)
    batches = gather_batch(split, rows, width, vocabulary.summary_limit)
    arguments = jax.tree.map(
        lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=parallel.replicated),
        (jax.eval_shape(trainer.initial_state), (trainer.constants, np.int32(1)), batches),
    )
    step: Any = trainer._steps
    step.lower(*arguments).compile({"xla_dump_to": str(dump)})


def count(dump: Path) -> dict[str, int]:
    """For a dispatch of one step. The host launches a command buffer as a whole."""

    def text(suffix: str) -> str:
        return next(dump.glob(f"*train_steps*{suffix}.txt")).read_text()

    known = r'%(\S+) = .* while\(.*"known_trip_count":\{"n":"(\d+)"'
    trips = dict(re.findall(known, text("gpu_after_optimizations")))
    names = {int(n): x for x, n in re.findall(r'"(\S+)"\s+thunk_id: (\d+)', text("thunk_metadata"))}
    totals: collections.Counter[str] = collections.Counter()
    enclosing = [(-1, 1, False)]  # Each one's indent, its body's runs, and whether it is captured.
    in_condition = False  # Which XLA skips where it knows the count.
    for line in text("thunk_sequence_after_thunk_passes").splitlines():
        if line.strip() in ("condition:", "body:"):
            in_condition = line.strip() == "condition:"
        elif not in_condition and (thunk := re.match(r"( *)(\d+): (k\w+)", line)):
            indent, number, kind = len(thunk[1]), int(thunk[2]), thunk[3]
            enclosing = [each for each in enclosing if each[0] < indent]
            _, runs, captured = enclosing[-1]
            works, is_buffer = kind not in NO_WORK, kind == "kCommandBuffer"
            totals["kernels"] += runs * works
            totals["host_launches"] += runs * (not captured and (works or is_buffer))
            if kind == "kWhile" and names[number] in trips:
                runs *= int(trips[names[number]])
                totals["loop_iterations"] += runs
            enclosing.append((indent, runs, captured or is_buffer))
    return {name: totals[name] for name in ("loop_iterations", "host_launches", "kernels")}


def main(name: str, width: str, *overrides: str) -> None:
    settings = dict(override.split("=", 1) for override in overrides)
    with tempfile.TemporaryDirectory() as dump:
        compile_step(load_config(name, settings), int(width), Path(dump))
        asked = {"config": name, "width": int(width), **settings, "jax": jax.__version__}
        print(json.dumps(asked | count(Path(dump))))


if __name__ == "__main__":
    main(*sys.argv[1:])
