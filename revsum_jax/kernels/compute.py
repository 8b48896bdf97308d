"""The LSTM back end and the precision that a model runs in, on the device at hand."""

import contextlib
import dataclasses
import functools
import logging
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
from jax.typing import DTypeLike

from revsum_jax.config import RuntimeConfig
from revsum_jax.config.fields import with_overrides
from revsum_jax.errors import UserError
from revsum_jax.kernels import BACKENDS, BiLSTMFunction
from revsum_jax.kernels.cpu import library
from revsum_jax.kernels.cpu import lstm as native
from revsum_jax.kernels.findings import Candidate, Sizes, best_found
from revsum_jax.kernels.xla import scan
from revsum_jax.parallel.devices import Chip

logger = logging.getLogger(__name__)

USUAL_UNROLL = 8  # On an accelerator. It divides every default bucket.
# XLA's defaults and WHILE, since a program's option replaces the whole list.
_CAPTURED = "FUSION,CUBLAS,CUBLASLT,CUDNN,CUSTOM_CALL,DYNAMIC_SLICE_FUSION,CONDITIONAL,WHILE"


@dataclasses.dataclass(frozen=True)
class Compute:
    """How a model's arithmetic is done. Its parameters are the same under every choice."""

    lstm: BiLSTMFunction
    dtype: DTypeLike
    native_encoder: bool = False  # For a transformer that only predicts.
    pairs_fit: bool = False  # Whether a batch's review width would hold each row's summary too.
    captures_loops: bool = False  # Whether a GPU runs them as CUDA graphs, without the host.
    exact_float32: bool = True  # Whether float32 rules out an accelerator's coarser products.

    @property
    def is_native(self) -> bool:
        return self.lstm is native.bilstm

    @property
    def compiler_options(self) -> dict[str, Any]:
        return {"xla_gpu_enable_command_buffer": _CAPTURED} if self.captures_loops else {}

    def products(self) -> contextlib.AbstractContextManager[Any]:
        """Sets the precision of the matrix products that are traced inside it."""
        exact = self.exact_float32 and self.dtype == jnp.float32
        return jax.default_matmul_precision("highest") if exact else contextlib.nullcontext()


def compute_for(resolved: RuntimeConfig) -> Compute:
    lstm = BACKENDS[resolved.lstm].bilstm
    if resolved.unroll:
        lstm = functools.partial(scan.bilstm, unroll=resolved.unroll)
    return Compute(lstm, jnp.dtype(resolved.precision), captures_loops=resolved.capture_loops)


def check_backend(runtime: RuntimeConfig, chip: Chip, hidden: int | None) -> None:
    name = runtime.lstm
    if name == "auto" or hidden is None:
        return
    if obstacle := BACKENDS[name].obstacle(chip, hidden, precision_for(runtime, chip)):
        raise UserError(f"runtime.lstm={name} needs {obstacle}. Choose auto or scan.")


def resolve_runtime(runtime: RuntimeConfig, chip: Chip, sizes: Sizes | None) -> RuntimeConfig:
    """A copy that names its precision and LSTM back end. A model with no LSTM has no `sizes`."""
    chosen = Candidate.of(runtime)
    if sizes is None:
        chosen = Candidate("scan")
    elif runtime.lstm == "auto":
        chosen = _best_backend(runtime, chip, sizes)
    else:
        check_backend(runtime, chip, sizes.hidden)
    if chosen.lstm == "scan" and not chosen.unroll:
        chosen = chosen._replace(unroll=1 if chip.platform == "cpu" else USUAL_UNROLL)
    return taking(chosen, runtime, precision_for(taking(chosen, runtime), chip))


def taking(chosen: Candidate, runtime: RuntimeConfig, precision: str = "") -> RuntimeConfig:
    return with_overrides(runtime, chosen._asdict() | {"precision": precision or runtime.precision})


def precision_for(runtime: RuntimeConfig, chip: Chip) -> str:
    if runtime.precision != "auto":
        return runtime.precision
    return "bfloat16" if _has_bfloat16_products(runtime.lstm, chip) else "float32"


def _best_backend(runtime: RuntimeConfig, chip: Chip, sizes: Sizes) -> Candidate:
    if chip.platform == "cpu":
        if not (reason := library.unavailable_because()):
            return Candidate("native")
        _warn_of_the_scan(reason)
    may_capture = runtime.parallelism != "pmap"
    found = best_found(chip, precision_for(runtime, chip), sizes, may_capture=may_capture)
    return found or Candidate("scan")


@functools.cache  # Once in a process.
def _warn_of_the_scan(reason: str) -> None:
    logger.warning("Using the slower scan LSTM, since %s.", reason)


def _has_bfloat16_products(lstm: str, chip: Chip) -> bool:
    if lstm == "native" and not library.unavailable_because():
        return library.instruction_set() in ("avx512_bf16", "amx")
    if chip.platform == "cpu":
        cpuinfo = Path("/proc/cpuinfo")
        return cpuinfo.exists() and "avx512_bf16" in cpuinfo.read_text()
    # NVIDIA's tensor cores take bfloat16 from Ampere (8.0) on; every TPU does.
    return not chip.is_nvidia or float(chip.capability or 0) >= 8
