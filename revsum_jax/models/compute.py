"""Settles the runtime settings left at "auto" for the device at hand."""

import functools
import logging
from pathlib import Path

import jax
import jax.numpy as jnp

from revsum_jax.config import Config, RuntimeConfig
from revsum_jax.config.fields import with_overrides
from revsum_jax.errors import UserError
from revsum_jax.kernels import BACKENDS
from revsum_jax.kernels.cpu import library
from revsum_jax.layers.bilstm import Compute
from revsum_jax.models.backend_choice import Trial, choose_backend

logger = logging.getLogger(__name__)


def check_backend(config: Config, device: jax.Device) -> None:
    name = config.runtime.lstm
    if name == "auto":
        return
    precision = _precision(config, name, device)
    if obstacle := BACKENDS[name].obstacle(device, config.model.hidden_size, precision):
        raise UserError(f"runtime.lstm={name} needs {obstacle}. Choose auto or scan.")


def resolve_runtime(config: Config, device: jax.Device, device_count: int = 1) -> RuntimeConfig:
    """A copy of `config.runtime` that names its precision and LSTM back end."""
    check_backend(config, device)
    lstm: str = config.runtime.lstm
    if lstm == "auto":
        lstm = _best_backend(config, device, device_count)
    found = {"runtime.precision": _precision(config, lstm, device), "runtime.lstm": lstm}
    return with_overrides(config, found).runtime


def compute_for(resolved: RuntimeConfig) -> Compute:
    return Compute(BACKENDS[resolved.lstm].bilstm, jnp.dtype(resolved.precision))


def _best_backend(config: Config, device: jax.Device, device_count: int) -> str:
    if config.model.pretrained:  # It has no LSTM to choose for.
        return "scan"
    if device.platform == "cpu":
        if not (reason := library.unavailable_because()):
            return "native"
        _warn_of_the_scan(reason)
    rows = config.train.batch_size // config.train.microbatches // device_count
    trial = Trial(_precision(config, "scan", device), rows, config.model.hidden_size)
    return choose_backend(device, trial)


@functools.cache  # Once in a process.
def _warn_of_the_scan(reason: str) -> None:
    logger.warning("Using the slower scan LSTM, since %s.", reason)


def _precision(config: Config, lstm: str, device: jax.Device) -> str:
    if config.runtime.precision != "auto":
        return config.runtime.precision
    return "bfloat16" if _has_bfloat16_products(lstm, device) else "float32"


def _has_bfloat16_products(lstm: str, device: jax.Device) -> bool:
    if lstm == "native" and not library.unavailable_because():
        return library.instruction_set() in ("avx512_bf16", "amx")
    if device.platform == "cpu":
        cpuinfo = Path("/proc/cpuinfo")
        return cpuinfo.exists() and "avx512_bf16" in cpuinfo.read_text()
    # NVIDIA's tensor cores take bfloat16 from Ampere (8.0) on; every TPU does.
    return getattr(device, "compute_capability", None) not in ("6.0", "6.1", "7.0", "7.5")
