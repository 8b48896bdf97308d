"""The LSTM with its whole time loop in one launch, on TPUs."""

import jax.numpy as jnp
from jax.typing import DTypeLike

from revsum_jax.kernels import fused
from revsum_jax.kernels.interface import Inputs, Lengths, LSTMWeights, States
from revsum_jax.parallel.devices import Chip


def is_available(chip: Chip) -> bool:
    """Mosaic can't multiply bfloat16 matrices on the first two generations."""
    return chip.platform == "tpu" and chip.kind not in ("TPU v2", "TPU v3")


def bilstm(inputs: Inputs, lengths: Lengths, weights: LSTMWeights, dtype: DTypeLike) -> States:
    """See `BiLSTMFunction`."""
    if need := fused.unmet_need(weights.recurrent.shape[1], jnp.dtype(dtype).name):
        raise ValueError(f"The fused TPU LSTM needs {need}.")
    from revsum_jax.kernels.tpu.loop import TpuLoop  # Pallas is slow to import.

    return fused.bilstm(TpuLoop(), inputs, lengths, weights)
