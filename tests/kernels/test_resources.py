"""What the accelerators' back ends ask of their hardware, found without it."""

import importlib.util
import math
import re
import subprocess
import sys

import jax
import jax.numpy as jnp
import pytest
from jax.extend.core import subjaxprs

from revsum_jax.kernels.check import random_problem
from revsum_jax.kernels.gpu import lstm as fused_gpu
from revsum_jax.kernels.tpu import lstm as fused_tpu
from tests.kernels.interpreters import needs_mosaic_gpu
from tests.support import ROOT, user_environment

H100_SHARED_BYTES = 227 * 2**10
# What PTX's memory model needs between one block's write and another's read of it.
EXCHANGE = [
    "cp.async.bulk.wait_group",
    "fence.release.cluster",
    "mbarrier.arrive.shared::cluster",
    "mbarrier.try_wait",
    "fence.acquire.cluster",
    "fence.proxy.async.global",
    "shared::cluster.global",
]
V5E_KERNEL_VMEM_BYTES = 16 * 2**20  # What a kernel gets by default, of 128 MiB.


needs_plug_in = pytest.mark.skipif(
    not importlib.util.find_spec("jax_cuda13_plugin"), reason="No cuda extra."
)


@pytest.mark.slow
@needs_plug_in
def test_cudnn_is_handed_its_sequences_in_row_major_order():
    command = [sys.executable, "-m", "tests.kernels.compile_cudnn_for_h100"]
    program = subprocess.check_output(command, env=user_environment(), cwd=ROOT, text=True)
    types = dict(re.findall(r"(%\S+) = (\S+)", program))
    calls = re.findall(r'= (.*) custom-call\((.*)\), custom_call_target="cudnn_rnn', program)
    for (results, operands), sequences in zip(calls, (2, 4), strict=True):  # x, y, dy and dx.
        passed = results + " ".join(types[name] for name in re.findall(r"%[\w.-]+", operands))
        assert re.findall(r"f32\[37,64,\d+\]\{(.*?)\}", passed) == ["2,1,0"] * sequences


@pytest.mark.slow
@needs_mosaic_gpu
@needs_plug_in
@pytest.mark.parametrize(
    ("hidden", "batch"),
    [(128, 128), (256, 64), (256, 128), (256, 512), (512, 32), (512, 64), (512, 128)],
)
def test_the_gpu_kernels_compile_for_sm_90_with_their_fences_and_within_its_memory(
    tmp_path, hidden, batch
):
    environment = user_environment(
        MOSAIC_GPU_DUMP_PTX="1",
        MOSAIC_GPU_DUMP_PTXAS="1",
        MOSAIC_GPU_DUMP_RESOURCES="1",
        MOSAIC_GPU_DUMP_TO=str(tmp_path),
    )
    command = [sys.executable, "-m", "tests.kernels.compile_for_h100", str(hidden), str(batch)]
    subprocess.run(command, env=environment, cwd=ROOT, check=True)
    for kernel in ("lstm_forward", "lstm_backward"):
        [assembled], [resources] = (tmp_path.glob(f"{kernel}*.{end}") for end in ("ptxas", "txt"))
        assert "for 'sm_90a'" in assembled.read_text()
        assert " 0 bytes spill stores, 0 bytes spill loads" in assembled.read_text()
        shared = int(re.search(r"smem_scratch_bytes=(\d+)", resources.read_text())[1])
        registers = re.search(r"Used (\d+) registers", assembled.read_text())[1]
        print(f"{kernel}, {hidden}x{batch}: {shared / 2**10:.0f} KiB, {registers} registers")
        assert 2**16 < shared < H100_SHARED_BYTES - 2**10  # The rest is for barriers.
        [ptx] = tmp_path.glob(f"{kernel}*.ptx")
        found = re.findall("|".join(map(re.escape, EXCHANGE)), ptx.read_text())
        assert " ".join(EXCHANGE) in " ".join(found)


@pytest.mark.skipif(jax.__version_info__ < (0, 12, 1), reason="No check of coalescing in this JAX.")
@pytest.mark.parametrize("transfer", ["store_untiled", "load_untiled"], ids=["written", "read"])
def test_the_gpu_kernels_save_for_the_backward_pass_in_whole_sectors(monkeypatch, transfer):
    """JAX refuses an optimized transfer in which a warp touches only part of a 32-byte sector."""
    from jax.experimental.mosaic import gpu as mosaic

    unchecked, checked_bytes = getattr(mosaic.FragmentedArray, transfer), []

    def checked(*operands, **options):
        *stored, memory = operands
        if (stored[0].layout if stored else options["layout"]) == mosaic.WGMMA_LAYOUT:
            options["optimized"] = True
            checked_bytes.append(
                math.prod(memory.type.shape) * mosaic.bytewidth(memory.type.element_type)
            )
        return unchecked(*operands, **options)

    monkeypatch.setattr(mosaic.FragmentedArray, transfer, checked)
    loop, lengths = fused_gpu.time_loop(16, 128), jnp.ones(16, jnp.int32)
    projected, recurrent = (jnp.ones(s, jnp.bfloat16) for s in [(1, 16, 1024), (2, 128, 512)])
    launch = jax.jit(lambda: loop.forward(projected, lengths, recurrent, save=True))
    states, saved = launch.eval_shape()
    if transfer == "store_untiled":
        traced = launch.trace()
    else:
        traced = jax.jit(loop.backward).trace(states, lengths, recurrent, saved)
    traced.lower(lowering_platforms=("cuda",))
    blocks = 4 * len(lengths) // loop.rows  # Two for each direction of a tile.
    assert blocks * sum(checked_bytes) == sum(array.size * array.dtype.itemsize for array in saved)


def equations_in(jaxpr):
    yield from jaxpr.eqns
    for inner in subjaxprs(jaxpr):
        yield from equations_in(inner)


def vmem_bytes(array):
    """VMEM holds whole tiles of 128 lanes by 32 bytes. Take a mask for as large as a float."""
    *others, rows, lanes = 1, 1, *array.shape
    itemsize = 4 if array.dtype == bool else array.dtype.itemsize
    return math.prod(others) * math.ceil(rows * itemsize / 32) * 32 * math.ceil(lanes / 128) * 128


@pytest.mark.parametrize("hidden", [128, 256, 512])
def test_the_tpu_kernels_fit_a_v5es_vmem(hidden):
    inputs, lengths, weights = random_problem(time=2, batch=1024, features=4, hidden=hidden)
    gradient = jax.grad(lambda w: fused_tpu.bilstm(inputs, lengths, w, jnp.bfloat16).sum())
    program = jax.make_jaxpr(gradient)(weights).jaxpr
    kernels = [
        each.params["jaxpr"] for each in equations_in(program) if "grid_mapping" in each.params
    ]
    assert len(kernels) == 2
    for kernel in kernels:
        # An upper bound: two buffers for every block, and all of the body's values alive at once,
        # but for the weights, which the product reads in place.
        weight_bytes, *_ = blocks = [vmem_bytes(block.aval) for block in kernel.invars]
        values = [vmem_bytes(value.aval) for each in equations_in(kernel) for value in each.outvars]
        total = 2 * sum(blocks) + sum(values) - weight_bytes
        print(f"{hidden} units: {total / 2**20:.1f} MiB at most")
        assert weight_bytes == 8 * hidden**2
        assert total < V5E_KERNEL_VMEM_BYTES
