"""The bidirectional LSTM as pure functions: one signature, and a folder for each platform."""

from collections.abc import Callable
from typing import NamedTuple

from revsum_jax.kernels import fused, reference
from revsum_jax.kernels.cpu import library
from revsum_jax.kernels.cpu import lstm as native
from revsum_jax.kernels.cpu.packed import Packed
from revsum_jax.kernels.gpu import cudnn
from revsum_jax.kernels.gpu import lstm as fused_gpu
from revsum_jax.kernels.interface import (
    BiLSTMFunction,
    Inputs,
    Lengths,
    Lookup,
    LSTMWeights,
    Rows,
    States,
)
from revsum_jax.kernels.tpu import lstm as fused_tpu
from revsum_jax.kernels.xla import scan
from revsum_jax.parallel.devices import Chip


class Backend(NamedTuple):
    bilstm: BiLSTMFunction
    runs_on: Callable[[Chip], bool] = lambda chip: True
    hardware: str = "any device"
    # Given the hidden size and the precision: what it would need instead, if anything.
    unmet_need: Callable[[int, str], str | None] = lambda hidden, precision: None

    def obstacle(self, chip: Chip, hidden: int, precision: str) -> str | None:
        """What it needs and doesn't have here, or None if it can run."""
        if not self.runs_on(chip):
            return f"{self.hardware}, and JAX is on {chip.kind}"
        return self.unmet_need(hidden, precision)


def _native_need(hidden: int, precision: str) -> str | None:
    reason = library.unavailable_because()
    return reason and f"its C++ library, but {reason}"


BACKENDS = {
    "native": Backend(native.bilstm, lambda chip: chip.platform == "cpu", "a CPU", _native_need),
    "scan": Backend(scan.bilstm),
    "cudnn": Backend(cudnn.bilstm, lambda chip: chip.is_nvidia, "an NVIDIA GPU"),
    "fused_gpu": Backend(
        fused_gpu.bilstm, fused_gpu.is_available, "an H100 or H200", fused_gpu.unmet_need
    ),
    "fused_tpu": Backend(
        fused_tpu.bilstm, fused_tpu.is_available, "a TPU v4 or later", fused.unmet_need
    ),
    "reference": Backend(reference.bilstm),
}

__all__ = [
    "BACKENDS",
    "Backend",
    "BiLSTMFunction",
    "Inputs",
    "LSTMWeights",
    "Lengths",
    "Lookup",
    "Packed",
    "Rows",
    "States",
]
