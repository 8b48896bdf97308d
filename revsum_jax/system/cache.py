"""The folder for what can be made again: downloads, token arrays and compiled programs."""

import hashlib
import json
import logging
import os
import shutil
from collections.abc import Callable
from pathlib import Path

import filelock

logger = logging.getLogger(__name__)

_CHECKSUMS = ".checksums.json"
_VERSION = 6  # Raise it when the reader, the cleaner or a cached layout changes.


def cache_root() -> Path:
    """`$REVSUM_CACHE`, or else `revsum-jax` in the user's cache folder."""
    default = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "revsum-jax"
    return Path(os.environ.get("REVSUM_CACHE") or default).expanduser()


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def cache_key(inputs: object) -> str:
    """Run folders store keys, so a key is the same in every version of the cache."""
    return hashlib.sha256(json.dumps(inputs).encode()).hexdigest()[:32]


def key_of(folder: Path) -> str:
    return folder.name.partition("-")[0]


def cached_folder(kind: str, inputs: object, build: Callable[[Path], None]) -> Path:
    """The folder that `build` fills for these JSON-like `inputs`, built on first use.

    It appears whole or not at all. A job that wants it meanwhile waits for the one building it.
    One whose files have changed since is built again.
    """
    folder = cache_root() / kind / f"{cache_key(inputs)}-{_VERSION}"
    if is_intact(folder):
        return folder
    folder.parent.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(folder.with_suffix(".lock")):
        if not is_intact(folder):
            if folder.exists():
                logger.warning("%s is damaged, and is being made again.", folder)
                shutil.rmtree(folder)
            partial = folder.with_suffix(".partial")
            shutil.rmtree(partial, ignore_errors=True)  # Left by a job that was killed.
            partial.mkdir()
            try:
                build(partial)
                names = (str(x.relative_to(partial)) for x in partial.rglob("*") if x.is_file())
                digests = {name: file_digest(partial / name) for name in set(names) - {_CHECKSUMS}}
                (partial / _CHECKSUMS).write_text(json.dumps(digests))
                partial.rename(folder)
            finally:
                shutil.rmtree(partial, ignore_errors=True)
    return folder


def is_intact(folder: Path) -> bool:
    """Whether a cached folder, or a copy of one, has the files that it was built with."""
    try:
        digests = json.loads((folder / _CHECKSUMS).read_bytes())
        return all(file_digest(folder / name) == digest for name, digest in digests.items())
    except (OSError, ValueError, AttributeError):
        return False


def enable_compilation_cache() -> None:
    """Keeps compiled programs between processes, in JAX's own folder if the user set one."""
    import jax

    if jax.config.values["jax_compilation_cache_dir"] is None:
        jax.config.update("jax_compilation_cache_dir", str(cache_root() / "xla"))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.2)
