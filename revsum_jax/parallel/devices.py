"""Finds a host's devices and describes them. A CPU never stands in for an accelerator unasked."""

import contextlib
import importlib.util
import logging
import os
import re
from collections.abc import Iterator
from typing import NamedTuple

import jax

from revsum_jax.config import RuntimeConfig
from revsum_jax.errors import UserError
from revsum_jax.system.host import has_accelerator_plugin


class Chip(NamedTuple):
    """A kind of device, in plain values that can pass between processes."""

    platform: str
    kind: str
    software: str  # The runtime and its version, such as "PJRT C API cuda 13000".
    capability: str | None  # NVIDIA's, such as "9.0".
    memory: int  # The bytes that JAX may use on one device.

    @classmethod
    def of(cls, device: jax.Device) -> "Chip":
        memory = (device.memory_stats() or {}).get("bytes_limit")
        if not memory:  # A CPU's devices share the host's.
            host = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
            memory = host // device.client.local_device_count()
        capability = getattr(device, "compute_capability", None)
        software = device.client.platform_version
        return cls(device.platform, device.device_kind, software, capability, memory)

    @property
    def is_nvidia(self) -> bool:
        """AMD's GPUs have the platform "gpu" too."""
        return self.platform == "gpu" and "cuda" in self.software.lower()


def expects_accelerator(runtime: RuntimeConfig) -> bool:
    """Found without opening a device."""
    asked_for_cpu = runtime.platform == "cpu" or jax.config.values["jax_platforms"] == "cpu"
    return not asked_for_cpu and has_accelerator_plugin()


def open_devices(runtime: RuntimeConfig) -> list[list[jax.Device]]:
    """Those that each host will use, by JAX's process index. A TPU is then closed to others."""
    platform = None if runtime.platform == "auto" else runtime.platform
    _start_jax(runtime)
    try:
        by_host = [jax.local_devices(host, platform) for host in range(jax.process_count(platform))]
    except RuntimeError as error:
        raise UserError(
            f"runtime.platform={runtime.platform}, but JAX has no such device here. The cuda, "
            f"cuda12 and tpu extras install its plug-ins. ({error})"
        ) from error
    fewest, most = min(map(len, by_host)), max(map(len, by_host))
    if runtime.devices and runtime.devices > fewest:
        raise UserError(f"runtime.devices={runtime.devices}, but JAX sees {fewest}.")
    if not runtime.devices and fewest < most:
        raise UserError(
            f"The hosts have from {fewest} to {most} devices each, and must be alike. Set "
            f"runtime.devices={fewest}."
        )
    return [devices[: runtime.devices] for devices in by_host]


def _start_jax(runtime: RuntimeConfig) -> None:
    with _plugin_complaints() as causes:
        try:
            if jax.default_backend() != "cpu":
                return
        except RuntimeError as error:
            causes.append(str(error))
            if runtime.platform == "cpu":  # Or JAX would raise it again.
                jax.config.update("jax_platforms", "cpu")
    if expects_accelerator(runtime):
        raise UserError(
            "An accelerator's JAX plug-in is installed, and didn't start: "
            f"{' '.join(causes) or 'It found no device.'}\n"
            "To use the CPU instead, pass --config.runtime.platform=cpu or set JAX_PLATFORMS=cpu. "
            "An NVIDIA driver before 580, or a GPU before the T4, needs the cuda12 extra in place "
            "of cuda."
        )


@contextlib.contextmanager
def _plugin_complaints() -> Iterator[list[str]]:
    """JAX only logs why a plug-in failed, and for a TPU's at a level that isn't shown."""
    causes: list[str] = []
    # JAX tries these on every machine.
    irrelevant = {"proxy"} if importlib.util.find_spec("libtpu") else {"proxy", "tpu"}

    def keep(record: logging.LogRecord) -> bool:
        failed = re.match(r"Unable to initialize backend '(\w+)'", record.getMessage())
        if record.exc_info or (failed and failed[1] not in irrelevant):
            causes.append(str(record.exc_info[1]) if record.exc_info else record.getMessage())
        return not record.exc_info and record.levelno >= logging.WARNING

    logger = logging.getLogger("jax._src.xla_bridge")
    level = logger.level
    logger.setLevel(logging.INFO)
    logger.addFilter(keep)
    try:
        yield causes
    finally:
        logger.removeFilter(keep)
        logger.setLevel(level)
