"""The LSTM with its whole time loop in one launch, on NVIDIA's Hopper GPUs."""

import jax
import jax.numpy as jnp
from jax.typing import DTypeLike

from revsum_jax.kernels import fused
from revsum_jax.kernels.interface import Inputs, Lengths, LSTMWeights, States
from revsum_jax.parallel.devices import Chip

# Measured on an H100. A cluster's blocks must be neighbours, so its 132 multiprocessors take fewer.
_BLOCKS_AT_ONCE = 112


def is_available(chip: Chip) -> bool:
    """Neither older nor newer GPUs have Hopper's matrix instruction."""
    return chip.is_nvidia and chip.capability == "9.0"


def unmet_need(hidden: int, precision: str) -> str | None:
    if jax.__version_info__ < (0, 11, 2):
        return f"JAX 0.11.2 or newer (and so Python 3.12), not {jax.__version__}"
    return fused.unmet_need(hidden, precision)


def bilstm(inputs: Inputs, lengths: Lengths, weights: LSTMWeights, dtype: DTypeLike) -> States:
    """See `BiLSTMFunction`."""
    if need := unmet_need(weights.recurrent.shape[1], jnp.dtype(dtype).name):
        raise ValueError(f"The fused GPU LSTM needs {need}.")
    loop = time_loop(len(lengths), weights.recurrent.shape[1])
    return fused.bilstm(loop, inputs, lengths, weights)


def time_loop(batch: int, hidden: int) -> fused.TimeLoop:
    """A cluster is quicker with fewer reviews, as long as no cluster waits for another to end."""
    from revsum_jax.kernels.gpu.loop import UNITS, GpuLoop  # Pallas is slow to import.

    if hidden == 128:  # These blocks are small enough to share a multiprocessor.
        return GpuLoop(rows=8)
    tiles = _BLOCKS_AT_ONCE // (2 * hidden // UNITS)
    return GpuLoop(rows=next((rows for rows in (8, 16) if batch <= tiles * rows), 32))
