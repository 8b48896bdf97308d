"""Files by name, on a local disk or in Cloud Storage, which has no rename, append or lock."""

import glob
import os
import re
import shutil
from pathlib import Path

from etils import epath

from revsum_jax.errors import UserError
from revsum_jax.system.cache import cached_folder

Name = str | os.PathLike[str]

STANDARD_INPUT = "-"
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


def at_home(name: str) -> Path:
    """`Path.expanduser` would raise for a file whose name merely starts with a tilde."""
    return Path(os.path.expanduser(name))  # noqa: PTH111


def existing_file(name: str) -> Path:
    if is_remote(name):
        return local_copy(name)
    path = at_home(name)
    if path.is_dir():
        raise UserError(f"{name} is a folder. Name its files, as in '{path / '*.csv'}'.")
    if not path.is_file():
        raise UserError(f"{name} {'is not a regular file' if path.exists() else 'does not exist'}.")
    return path


def shards(name: str) -> list[str]:
    """The files that a glob matches, with part-2 before part-10. Any other name is one file."""
    remote, local = is_remote(name), at_home(name)
    if not re.search(r"[*?[]", name) or name.startswith("tfds:") or (not remote and local.exists()):
        return [name]
    if remote:
        folder, _, pattern = name.rpartition("/")
        found = list(map(str, locate(folder).glob(pattern)))
    else:
        matches = glob.glob(str(local), recursive=True)  # noqa: PTH207  Path's can't be absolute.
        files = (Path(match) for match in matches)  # Excel keeps a ~$ file beside an open one.
        found = [str(file) for file in files if file.is_file() and not file.name.startswith("~$")]
    if not found:
        raise UserError(f"No file matches {name}.")
    return sorted(found, key=lambda path: re.sub(r"\d+", lambda digits: digits[0].zfill(30), path))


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
    from etils.epath import gpath

    os.environ.setdefault("EPATH_USE_TF", "false")  # gcsfs, with or without TensorFlow installed.
    # epath remembers its choice from the first path it met, even one in JAX's compilation cache.
    gpath._is_tf_installed.cache_clear()
    os.environ.setdefault("NO_GCE_CHECK", "false")  # A cloud VM's login is on its metadata server.
    # TensorStore and other hosts write behind gcsfs's back.
    fsspec.config.conf.setdefault("gcs", {}).setdefault("use_listings_cache", False)
