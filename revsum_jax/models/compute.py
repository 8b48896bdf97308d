"""Settles the runtime settings left at "auto" for the device at hand."""

import dataclasses
from pathlib import Path

import jax
import jax.numpy as jnp

from revsum_jax.config import RuntimeConfig
from revsum_jax.kernels import BACKENDS
from revsum_jax.layers.bilstm import Compute


def resolve_runtime(runtime: RuntimeConfig, device: jax.Device) -> RuntimeConfig:
    """A copy that names its precision and LSTM back end."""
    if runtime.precision == "auto":
        fast = _has_bfloat16_products(device)
        runtime = dataclasses.replace(runtime, precision="bfloat16" if fast else "float32")
    return dataclasses.replace(runtime, lstm="scan") if runtime.lstm == "auto" else runtime


def compute_for(resolved: RuntimeConfig) -> Compute:
    return Compute(BACKENDS[resolved.lstm], jnp.dtype(resolved.precision))


def _has_bfloat16_products(device: jax.Device) -> bool:
    if device.platform == "cpu":
        cpuinfo = Path("/proc/cpuinfo")
        return cpuinfo.exists() and "avx512_bf16" in cpuinfo.read_text()
    # NVIDIA's tensor cores take bfloat16 from Ampere (8.0) on; every TPU does.
    return getattr(device, "compute_capability", None) not in ("6.0", "6.1", "7.0", "7.5")
