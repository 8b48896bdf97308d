"""The bidirectional LSTM as pure functions: one signature, one file per back end."""

from collections.abc import Callable
from typing import NamedTuple

import jax

from revsum_jax.kernels import cudnn, reference, scan
from revsum_jax.kernels.interface import BiLSTMFunction, Inputs, Lookup, LSTMWeights


class Backend(NamedTuple):
    bilstm: BiLSTMFunction
    runs_on: Callable[[jax.Device], bool] = lambda device: True
    hardware: str = "any device"


BACKENDS = {
    "scan": Backend(scan.bilstm),
    "cudnn": Backend(cudnn.bilstm, cudnn.is_available, "an NVIDIA GPU"),
    "reference": Backend(reference.bilstm),
}

__all__ = ["BACKENDS", "Backend", "BiLSTMFunction", "Inputs", "LSTMWeights", "Lookup"]
