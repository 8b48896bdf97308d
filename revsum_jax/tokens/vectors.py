"""Streams GloVe's text or zip file, keeping only the words wanted."""

import contextlib
import io
import itertools
import logging
import statistics
import zipfile
import zlib
from collections.abc import Container, Iterator
from pathlib import Path
from typing import TextIO

import numpy as np

from revsum_jax.errors import UserError
from revsum_jax.reading.downloads import download_path, fetch
from revsum_jax.system.progress import progress
from revsum_jax.system.storage import existing_file

logger = logging.getLogger(__name__)

# Name: (address, size).
DOWNLOADS = {"glove.840B.300d": ("https://nlp.stanford.edu/data/glove.840B.300d.zip", "2.2 GB")}


def vectors_file(name: str) -> Path:
    """The file that `data.vectors` means, downloaded if it is a known name."""
    if name not in DOWNLOADS:
        return existing_file(name)
    url, size = DOWNLOADS[name]
    if not download_path(url).exists():
        logger.info("%s is a %s download. --config.data.vectors=none does without it.", name, size)
    return fetch(url, "--config.data.vectors")


def read_vectors(path: Path, wanted: Container[str], first_lines: int = 0) -> dict[str, np.ndarray]:
    """The float32 vector of each wanted word, and of those on the first lines, in file order."""
    found: dict[str, np.ndarray] = {}
    try:
        with _open_text(path) as file:
            lines = ((n, line.rstrip()) for n, line in enumerate(file, 1) if not line.isspace())
            head = list(itertools.islice(lines, 100))
            # Some of GloVe 840B's tokens have spaces in them, so go by the usual line.
            features = statistics.mode([line.count(" ") for _, line in head] or [0])
            if not features:
                raise UserError(f"{path} is not a GloVe file: a line is a word and its numbers.")
            for number, line in progress(itertools.chain(head, lines), "Reading vectors", "words"):
                if number <= first_lines or line.partition(" ")[0] in wanted:
                    word, vector = _parse(line, features, f"{path}, line {number}")
                    if number <= first_lines or word in wanted:
                        found.setdefault(word, vector)
    except (UnicodeDecodeError, zipfile.BadZipFile, zlib.error) as error:
        raise UserError(f"{path} is damaged, or not GloVe's UTF-8 text or zip: {error}.") from error
    return found


@contextlib.contextmanager
def _open_text(path: Path) -> Iterator[TextIO]:
    if path.suffix.lower() != ".zip":
        with path.open(encoding="utf-8-sig") as file:
            yield file
        return
    with zipfile.ZipFile(path) as archive:
        members = archive.namelist()
        if len(members) != 1:
            raise UserError(f"{path} holds {', '.join(members)}. Unzip it and name one of them.")
        with io.TextIOWrapper(archive.open(members[0]), encoding="utf-8-sig") as file:
            yield file


def _parse(line: str, features: int, place: str) -> tuple[str, np.ndarray]:
    word, *numbers = line.rsplit(" ", features)
    with contextlib.suppress(ValueError):
        vector = np.array(numbers, np.float32)
        if len(vector) == features and np.isfinite(vector).all():
            return word, vector
    raise UserError(f"{place}: expected a word and {features} finite numbers.")
