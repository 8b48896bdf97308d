"""Files on a local disk or in Cloud Storage, which has no rename, no append and no lock."""

import os
import re
import shutil
from pathlib import Path

from etils import epath
from etils.epath import gpath

from revsum_jax.cache import cached_folder
from revsum_jax.errors import UserError

Name = str | os.PathLike[str]

_COPY_BYTES = 16 * 2**20


def is_remote(name: Name) -> bool:
    return re.match(r"\w+://", os.fspath(name)) is not None


def locate(name: Name) -> epath.Path:
    """An absolute path, or a `gs://` one in a bucket that answers."""
    if not is_remote(name):
        return epath.Path(Path(name).expanduser().absolute())
    if not (bucket := re.match(r"gs://[^/]+", os.fspath(name))):
        raise UserError(f"{name} is neither a local path nor gs://BUCKET/PATH.")
    _configure_libraries()
    try:
        found = epath.Path(bucket[0]).exists()
    except Exception as error:  # gcsfs passes on whatever its HTTP and login libraries raise.
        raise UserError(f"Can't reach {bucket[0]}: {error!r}.") from error
    if not found:
        raise UserError(f"{bucket[0]} doesn't exist, or your credentials can't read it.")
    return epath.Path(name)


def local_copy(name: Name) -> Path:
    """A remote file, staged in the cache until it changes."""
    remote = locate(name)
    if not remote.exists() or remote.is_dir():
        raise UserError(f"{name} {'is a folder' if remote.exists() else 'does not exist'}.")
    stat = remote.stat()
    version = [str(remote), stat.length, stat.mtime]
    return cached_folder("staged", version, lambda to: copy(remote, to / remote.name)) / remote.name


def write_whole(path: epath.Path, content: str | bytes) -> None:
    """A kill at any moment leaves the old file or the new one."""
    encoded = content.encode() if isinstance(content, str) else content
    if is_remote(path):  # An object appears only once it is complete.
        path.write_bytes(encoded)
        return
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        partial.write_bytes(encoded)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def copy(source: Name, destination: Name) -> None:
    """Copies a file, or a folder's content."""
    origin, target = epath.Path(source), epath.Path(destination)
    if origin.is_dir():
        target.mkdir(parents=True, exist_ok=True)
        for child in origin.iterdir():
            copy(child, target / child.name)
        return
    with origin.open("rb") as reader, target.open("wb") as writer:
        shutil.copyfileobj(reader, writer, _COPY_BYTES)


def move_folder(source: epath.Path, destination: epath.Path) -> None:
    if is_remote(source):
        copy(source, destination)
        source.rmtree()
    else:
        destination.parent.mkdir(parents=True, exist_ok=True)
        source.rename(destination)


def _configure_libraries() -> None:
    import fsspec

    os.environ.setdefault("EPATH_USE_TF", "false")  # gcsfs, with or without TensorFlow installed.
    # epath remembers its choice from the first path it met, even one in JAX's compilation cache.
    gpath._is_tf_installed.cache_clear()
    os.environ.setdefault("NO_GCE_CHECK", "false")  # A cloud VM's login is on its metadata server.
    # TensorStore and other hosts write behind gcsfs's back.
    fsspec.config.conf.setdefault("gcs", {}).setdefault("use_listings_cache", False)
