"""The bidirectional LSTM as pure functions: one signature, one file per back end."""

from revsum_jax.kernels import reference, scan
from revsum_jax.kernels.interface import BiLSTMFunction, LSTMWeights

BACKENDS: dict[str, BiLSTMFunction] = {"scan": scan.bilstm, "reference": reference.bilstm}

__all__ = ["BACKENDS", "BiLSTMFunction", "LSTMWeights"]
