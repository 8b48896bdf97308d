"""Tries the LSTM back ends on this host's accelerator, each in a process of its own.

A TPU serves one process at a time, as some clusters' GPUs do, so nothing here opens a device.
"""

import functools
import logging
import statistics
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from revsum_jax.config import RuntimeConfig
from revsum_jax.kernels import BACKENDS
from revsum_jax.kernels.check import TOLERANCES, both_passes, random_problem, relative_errors
from revsum_jax.kernels.compute import USUAL_UNROLL, Compute, compute_for, precision_for, taking
from revsum_jax.kernels.findings import (
    CHALLENGERS,
    Candidate,
    Finding,
    Sizes,
    read_findings,
    shelf,
    write_findings,
)
from revsum_jax.parallel import cluster
from revsum_jax.parallel.devices import Chip, expects_accelerator, open_devices
from revsum_jax.system.cache import cached_folder
from revsum_jax.system.child import ChildFailure, Result, call_in_child
from revsum_jax.system.progress import progress

logger = logging.getLogger(__name__)

_CANDIDATE_SECONDS = 60
_PREPARATION_SECONDS = 180  # To find the devices, or to run the reference.
_UNROLLS = (4, USUAL_UNROLL, 16)
_DEVICE_OPTIONS = ("jax_platforms", "jax_cuda_visible_devices", "jax_rocm_visible_devices")
# Without these, a slice's worker waits for all the others to start too. Each has four chips.
_ONE_TPU_WORKER = {
    "TPU_PROCESS_BOUNDS": "1,1,1",
    "TPU_CHIPS_PER_PROCESS_BOUNDS": "2,2,1",
    "TPU_VISIBLE_CHIPS": "0,1,2,3",
}


class _Measurement(NamedTuple):
    arrays: dict[str, np.ndarray]
    seconds: float
    bytes_used: int


def hold_trial(runtime: RuntimeConfig, sizes_on: Callable[[int], Sizes]) -> None:
    """Stores findings for `runtime.lstm=auto`, unless they are there or the CPU will be used.

    `sizes_on` takes the job's count of devices. It is called only if there is an accelerator.
    """
    if runtime.lstm != "auto" or not expects_accelerator(runtime):
        return
    try:
        chip, count = _apart(functools.partial(_survey, runtime), _PREPARATION_SECONDS)
        sizes, precision = sizes_on(count * cluster.host_count()), precision_for(runtime, chip)
        build = functools.partial(_try_all, chip, precision, sizes)
        folder = cached_folder(shelf(chip, precision, sizes.hidden), sizes[:2], build)
    except ChildFailure as failure:  # If the devices are at fault, opening them will say so.
        logger.info("The LSTM back ends weren't compared, since the trial %s.", failure)
        return
    lines = (f"  {x.candidate}: {_outcome(x, chip, sizes)}" for x in read_findings(folder)[1])
    logger.info("LSTM back ends (delete %s to try again):\n%s", folder, "\n".join(lines))


def candidates(chip: Chip, precision: str, hidden: int) -> list[Candidate]:
    scans = [Candidate("scan", unroll) for unroll in _UNROLLS]
    scans += [Candidate("scan", USUAL_UNROLL, capture_loops=True)] * chip.is_nvidia
    suited = (name for name in CHALLENGERS if not BACKENDS[name].obstacle(chip, hidden, precision))
    return [*scans, *map(Candidate, suited)]


def _try_all(chip: Chip, precision: str, sizes: Sizes, folder: Path) -> None:
    def measured(candidate: Candidate, precision: str, seconds: int) -> _Measurement:
        compute = compute_for(taking(candidate, RuntimeConfig(), precision))
        return _apart(functools.partial(_measure, compute, chip, sizes), seconds)

    def tried(candidate: Candidate) -> Finding:
        try:
            arrays, seconds, bytes_used = measured(candidate, precision, _CANDIDATE_SECONDS)
        except ChildFailure as failure:
            return Finding(candidate, failure=str(failure))
        for name, error in relative_errors(arrays, expected).items():
            if not error <= TOLERANCES[precision]:
                return Finding(candidate, failure=f"is wrong ({name} off by {error:.2%})")
        return Finding(candidate, seconds, bytes_used / (sizes.time * sizes.batch))

    entered = candidates(chip, precision, sizes.hidden)
    logger.info("Trying %d LSTM back ends on the %s, once.", len(entered), chip.kind)
    expected = measured(Candidate("reference"), "float32", _PREPARATION_SECONDS).arrays
    findings = [tried(candidate) for candidate in progress(entered, "Trying", "back ends")]
    if all(finding.failure for finding in findings):  # Then the machine is the likelier cause.
        raise ChildFailure(f"of even the scan {findings[0].failure}")
    write_findings(folder, sizes, findings)


def _outcome(finding: Finding, chip: Chip, sizes: Sizes) -> str:
    memory = f"{finding.needs(sizes) / 1e9:.1f} GB" + ", too much" * (not finding.fits(chip, sizes))
    return finding.failure or f"{1000 * finding.seconds:.1f} ms a layer, {memory}"


def _apart(call: Callable[[], Result], seconds: int) -> Result:
    """On the devices that this process would get."""
    options = {name: jax.config.values[name] for name in _DEVICE_OPTIONS}
    env = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}  # This process may have most of a GPU.
    env |= _ONE_TPU_WORKER if cluster.host_count() > 1 else {}
    return call_in_child(functools.partial(_with_options, options, call), seconds, env)


def _with_options(options: dict[str, Any], call: Callable[[], Result]) -> Result:
    for name, value in options.items():
        jax.config.update(name, value)
    return call()


def _survey(runtime: RuntimeConfig) -> tuple[Chip, int]:
    [devices] = open_devices(runtime)
    return Chip.of(devices[0]), len(devices)


def _measure(compute: Compute, chip: Chip, sizes: Sizes) -> _Measurement:
    inputs, ragged, weights = random_problem(
        sizes.time, sizes.batch, 2 * sizes.hidden, sizes.hidden
    )
    passes = functools.partial(both_passes, compute.lstm, compute.dtype)

    def dispatch(count: jax.Array, inputs: jax.Array, lengths: jax.Array, weights: Any) -> Any:
        """In a loop of unknown length, as the training step is."""
        start = jax.tree.map(jnp.zeros_like, jax.eval_shape(passes, inputs, lengths[0], weights))
        return jax.lax.fori_loop(0, count, lambda n, _: passes(inputs, lengths[n], weights), start)

    lowered = jax.jit(dispatch).lower(np.int32(1), inputs, ragged[None], weights)
    program = lowered.compile(compute.compiler_options)
    memory: Any = program.memory_analysis()
    used = memory.argument_size_in_bytes + memory.temp_size_in_bytes + memory.output_size_in_bytes
    if used > chip.memory:
        raise MemoryError(f"it needs {used / 1e9:.1f} GB of {chip.memory / 1e9:.1f}")

    def run(lengths: jax.Array) -> dict[str, jax.Array]:
        return jax.block_until_ready(program(np.int32(1), inputs, lengths, weights))

    nearly_full = sizes.time - ragged[None] // 4  # As a bucket's rows are.
    seconds = statistics.median(timeit.repeat(lambda: run(nearly_full), number=1, repeat=7))
    # Last, so that a fault shows which only a repeated launch has.
    return _Measurement(jax.device_get(run(ragged[None])), seconds, used)
