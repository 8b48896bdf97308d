"""Finds the compiled kernels, takes the best instruction set that the CPU has, and calls them."""

import ctypes
import functools
import hashlib
import os
import sys
from collections.abc import Sequence
from pathlib import Path

import jax
from jax.typing import DTypeLike

from revsum_jax.errors import UserError

# Each needs the last.
INSTRUCTION_SETS = ("portable", "avx2", "avx512", "avx512_vnni", "avx512_bf16", "amx")
CHOICE = "REVSUM_INSTRUCTION_SET"
_DEEPEST_TILE, _WIDEST_TILE = 32, 64


def unavailable_because() -> str | None:
    folder = _folder()
    if folder is None:
        return (
            "this copy of the package has no compiled kernels. Either there was no working C++20 "
            "compiler when it was installed, or its C++ files have changed since. With one, such "
            "as GCC 12, run `pip install` again, or `make -B install` in a checkout"
        )
    try:
        _library(folder / "portable.so")
    except OSError as error:
        return f"its compiled kernels don't load: {error}"
    return None


def instruction_sets() -> list[str]:
    """Those that this CPU can run, the best last. A build for CI adds ones that run anywhere."""
    folder = _folder()
    if folder is None or unavailable_because():
        return []
    level = _library(folder / "portable.so").revsum_x86_level()
    others = sorted({path.stem for path in folder.glob("*.so")} - set(INSTRUCTION_SETS))
    return [*others, *INSTRUCTION_SETS[: level + 1]]


@functools.cache  # Weights that were laid out for one can't be read by another.
def instruction_set() -> str:
    """The best, unless the environment names another."""
    usable = instruction_sets()
    if not usable:
        raise UserError(f"The native kernels can't run: {unavailable_because()}.")
    chosen = os.environ.get(CHOICE) or usable[-1]
    if chosen not in usable:
        raise UserError(f"{CHOICE} is {chosen}, and this CPU can run {', '.join(usable)}.")
    return chosen


def call(
    kernel: str,
    arguments: Sequence[jax.Array],
    results: Sequence[jax.ShapeDtypeStruct],
    overwrites: dict[int, int] | None = None,
) -> Sequence[jax.Array]:
    """`overwrites` maps an argument's index to that of a result which may take its memory."""
    target = _registered(kernel, instruction_set())
    function = jax.ffi.ffi_call(
        target, results, vmap_method="sequential", input_output_aliases=overwrites
    )
    return function(*arguments)


def floats(*shape: int) -> jax.ShapeDtypeStruct:
    return jax.ShapeDtypeStruct(shape, "float32")


def room_for_panels(matrices: jax.Array, dtype: DTypeLike) -> jax.ShapeDtypeStruct:
    count, depth, columns = matrices.shape
    shape = count, depth + -depth % _DEEPEST_TILE, columns + -columns % _WIDEST_TILE
    return jax.ShapeDtypeStruct(shape, dtype)


@functools.cache
def _registered(kernel: str, instructions: str) -> str:
    folder, target = _folder(), f"revsum_{kernel}_{instructions}"
    assert folder
    handler = getattr(_library(folder / f"{instructions}.so"), f"revsum_{kernel}")
    jax.ffi.register_ffi_target(target, jax.ffi.pycapsule(handler), platform="cpu")
    return target


@functools.cache
def _library(path: Path) -> ctypes.CDLL:
    return ctypes.CDLL(str(path))


@functools.cache
def _folder() -> Path | None:
    """Where `CMakeLists.txt` installs the libraries that were built from this very source."""
    source = Path(__file__).with_name("cpp")
    files = sorted(path for path in source.iterdir() if path.suffix in (".cc", ".h"))
    digests = "".join(hashlib.sha256(path.read_bytes()).hexdigest() for path in files)
    name = hashlib.sha256(digests.encode()).hexdigest()[:16]
    folders = (Path(entry, "revsum_jax_native", name) for entry in sys.path)
    return next(filter(Path.is_dir, folders), None)
