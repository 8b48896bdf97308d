"""What this host has, and the process-wide settings with which the commands speed a CPU up."""

import ctypes
import importlib.metadata
import importlib.util
import platform

# From glibc's malloc.h.
_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8


def prepare_host() -> None:
    """Has glibc keep freed memory, which it otherwise unmaps and faults in again on every step."""
    if platform.libc_ver()[0] == "glibc" and not has_accelerator_plugin():
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_MAX, 0)
        mallopt(_M_TRIM_THRESHOLD, -1)
        mallopt(_M_ARENA_MAX, 1)  # The other arenas map anything large whatever is set.


def has_accelerator_plugin() -> bool:
    # Asking JAX for its devices would start threads, and with them arenas.
    plugins = importlib.metadata.entry_points(group="jax_plugins")
    return bool(plugins or any(map(importlib.util.find_spec, ["jax_plugins", "libtpu"])))
