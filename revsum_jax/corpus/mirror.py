"""A copy of the token arrays beside a run, for other hosts and for machines that replace them."""

import json
from pathlib import Path

from etils import epath

from revsum_jax.system import storage
from revsum_jax.system.cache import key_of

_SEAL = "complete.json"  # Written last. It names the cache entry that was copied.


def holds(mirror: epath.Path, key: str) -> bool:
    seal = mirror / _SEAL
    return seal.exists() and seal.read_text() == json.dumps(key)


def publish(cached: Path, mirror: epath.Path) -> None:
    if holds(mirror, key_of(cached)):
        return
    withdraw(mirror)
    storage.copy(cached, mirror)
    storage.write_whole(mirror / _SEAL, json.dumps(key_of(cached)))


def withdraw(mirror: epath.Path) -> None:
    (mirror / _SEAL).unlink(missing_ok=True)


def fetch(mirror: epath.Path, folder: Path) -> None:
    for path in mirror.iterdir():
        if path.name != _SEAL:
            storage.copy(path, folder / path.name)
