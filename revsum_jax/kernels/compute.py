"""The LSTM back end and the precision that a model runs in, on the device at hand."""

import dataclasses
import functools
import logging
from pathlib import Path

import jax
import jax.numpy as jnp
from jax.typing import DTypeLike

from revsum_jax.config import RuntimeConfig
from revsum_jax.config.fields import with_overrides
from revsum_jax.errors import UserError
from revsum_jax.kernels import BACKENDS, BiLSTMFunction
from revsum_jax.kernels.cpu import library
from revsum_jax.kernels.cpu import lstm as native
from revsum_jax.kernels.trial import Trial, choose_backend

logger = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Compute:
    """How a model's arithmetic is done. Its parameters are the same under every choice."""

    lstm: BiLSTMFunction
    dtype: DTypeLike
    native_encoder: bool = False  # For a transformer that only predicts.

    @property
    def is_native(self) -> bool:
        return self.lstm is native.bilstm


def compute_for(resolved: RuntimeConfig) -> Compute:
    return Compute(BACKENDS[resolved.lstm].bilstm, jnp.dtype(resolved.precision))


def check_backend(runtime: RuntimeConfig, device: jax.Device, hidden: int | None) -> None:
    name = runtime.lstm
    if name == "auto" or hidden is None:
        return
    if obstacle := BACKENDS[name].obstacle(device, hidden, _precision(runtime, name, device)):
        raise UserError(f"runtime.lstm={name} needs {obstacle}. Choose auto or scan.")


def resolve_runtime(
    runtime: RuntimeConfig, device: jax.Device, hidden: int | None, rows: int
) -> RuntimeConfig:
    """A copy that names its precision and LSTM back end.

    `hidden` is None for a model without an LSTM. `rows` are those of one pass on one device.
    """
    lstm: str = runtime.lstm
    if hidden is None:
        lstm = "scan"
    elif lstm == "auto":
        lstm = _best_backend(device, Trial(_precision(runtime, "scan", device), rows, hidden))
    else:
        check_backend(runtime, device, hidden)
    return with_overrides(runtime, {"precision": _precision(runtime, lstm, device), "lstm": lstm})


def _best_backend(device: jax.Device, trial: Trial) -> str:
    if device.platform == "cpu":
        if not (reason := library.unavailable_because()):
            return "native"
        _warn_of_the_scan(reason)
    return choose_backend(device, trial)


@functools.cache  # Once in a process.
def _warn_of_the_scan(reason: str) -> None:
    logger.warning("Using the slower scan LSTM, since %s.", reason)


def _precision(runtime: RuntimeConfig, lstm: str, device: jax.Device) -> str:
    if runtime.precision != "auto":
        return runtime.precision
    return "bfloat16" if _has_bfloat16_products(lstm, device) else "float32"


def _has_bfloat16_products(lstm: str, device: jax.Device) -> bool:
    if lstm == "native" and not library.unavailable_because():
        return library.instruction_set() in ("avx512_bf16", "amx")
    if device.platform == "cpu":
        cpuinfo = Path("/proc/cpuinfo")
        return cpuinfo.exists() and "avx512_bf16" in cpuinfo.read_text()
    # NVIDIA's tensor cores take bfloat16 from Ampere (8.0) on; every TPU does.
    return getattr(device, "compute_capability", None) not in ("6.0", "6.1", "7.0", "7.5")
