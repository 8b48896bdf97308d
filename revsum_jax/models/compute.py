"""Settles the runtime settings left at "auto" for the device at hand."""

from pathlib import Path

import jax
import jax.numpy as jnp

from revsum_jax.config import Config, RuntimeConfig
from revsum_jax.config.fields import with_overrides
from revsum_jax.errors import UserError
from revsum_jax.kernels import BACKENDS
from revsum_jax.layers.bilstm import Compute
from revsum_jax.models.backend_choice import Trial, choose_backend


def check_backend(config: Config, device: jax.Device) -> None:
    name = config.runtime.lstm
    if name == "auto":
        return
    precision = _precision(config.runtime, device)
    if obstacle := BACKENDS[name].obstacle(device, config.model.hidden_size, precision):
        raise UserError(f"runtime.lstm={name} needs {obstacle}. Choose auto or scan.")


def resolve_runtime(config: Config, device: jax.Device, device_count: int = 1) -> RuntimeConfig:
    """A copy of `config.runtime` that names its precision and LSTM back end."""
    check_backend(config, device)
    precision = _precision(config.runtime, device)
    lstm: str = config.runtime.lstm
    if lstm == "auto" and config.model.pretrained:  # It has no LSTM to hold a trial for.
        lstm = "scan"
    elif lstm == "auto":
        rows = config.train.batch_size // config.train.microbatches // device_count
        lstm = choose_backend(device, Trial(precision, rows, config.model.hidden_size))
    return with_overrides(config, {"runtime.precision": precision, "runtime.lstm": lstm}).runtime


def compute_for(resolved: RuntimeConfig) -> Compute:
    return Compute(BACKENDS[resolved.lstm].bilstm, jnp.dtype(resolved.precision))


def _precision(runtime: RuntimeConfig, device: jax.Device) -> str:
    if runtime.precision != "auto":
        return runtime.precision
    return "bfloat16" if _has_bfloat16_products(device) else "float32"


def _has_bfloat16_products(device: jax.Device) -> bool:
    if device.platform == "cpu":
        cpuinfo = Path("/proc/cpuinfo")
        return cpuinfo.exists() and "avx512_bf16" in cpuinfo.read_text()
    # NVIDIA's tensor cores take bfloat16 from Ampere (8.0) on; every TPU does.
    return getattr(device, "compute_capability", None) not in ("6.0", "6.1", "7.0", "7.5")
