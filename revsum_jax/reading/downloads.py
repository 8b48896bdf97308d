"""Fetches a file once into the cache, through TFDS's download manager."""

import logging
import tempfile
from pathlib import Path
from typing import Any

from revsum_jax.errors import UserError
from revsum_jax.system.cache import cache_root

logger = logging.getLogger(__name__)

SNAP_CATEGORIES = {
    "toys": "Toys_and_Games",
    "sports": "Sports_and_Outdoors",
    "movies": "Movies_and_TV",
    "music": "Musical_Instruments",
}


def fetch_snap(category: str, base_url: str) -> Path:
    name = f"reviews_{SNAP_CATEGORIES[category]}_5.json.gz"
    return fetch(f"{base_url.rstrip('/')}/{name}", "--config.data.path")


def download_path(url: str) -> Path:
    """Where a download is kept, and where a copy fetched by hand goes."""
    return cache_root() / "downloads" / url.rpartition("/")[2]


def fetch(url: str, flag: str) -> Path:
    """The local copy of `url`. `flag` is the option through which a user can name their own."""
    path = download_path(url)
    if path.exists():
        return path
    logger.info("Downloading %s", url)
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        try:
            Path(_download_manager(scratch).download(url)).replace(path)
        except Exception as error:  # TFDS passes on whatever its HTTP stack raises.
            raise UserError(
                f"Could not download {url} ({type(error).__name__}: {error}).\n"
                f"Fetch that file yourself and put it at {path}, or pass it as {flag}=FILE."
            ) from error
    return path


def _download_manager(folder: str) -> Any:
    import tensorflow_datasets as tfds

    return tfds.download.DownloadManager(download_dir=folder)
