"""A checkpoint's files, from a folder or from the hub."""

import contextlib
import functools
import json
import logging
import os
from pathlib import Path
from typing import Any

from revsum_jax.errors import UserError
from revsum_jax.system.cache import file_digest

logger = logging.getLogger(__name__)

WEIGHTS = ("model.safetensors", "pytorch_model.bin")
FOLDER_REVISION = "sha256:"  # Starts the revision of a checkpoint that isn't from the hub.


class MissingFileError(UserError):
    """The folder or the hub has no such file."""


class UnreachableError(UserError):
    """The hub didn't hand the model over."""


def model_file(model: str, *names: str) -> Path:
    """The first of `names` that the model has. The hub is asked only if none is cached."""
    folder = Path(model).expanduser()
    found = (folder / name for name in names) if folder.is_dir() else _from_hub(model, names)
    if path := next(filter(Path.is_file, found), None):
        return path
    doubt = "" if folder.is_dir() else ", or there is no such folder or Hugging Face model"
    raise MissingFileError(f"{model} has no {' or '.join(names)}{doubt}.")


def model_json(model: str, name: str) -> Any:
    path = model_file(model, name)
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise UserError(f"{path} is not JSON: {error}.") from error


def revision_of(model: str) -> str:
    """The hub's commit, or for a folder the digest of its weights."""
    weights = model_file(model, *WEIGHTS)
    if not Path(model).expanduser().is_dir():
        return weights.parent.name
    return FOLDER_REVISION + _digest(weights.resolve(), weights.stat().st_ctime_ns)


@functools.cache  # A command opens its model several times.
def _digest(path: Path, changed_at: int) -> str:
    return file_digest(path)


def _from_hub(model: str, names: tuple[str, ...]) -> list[Path]:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    import huggingface_hub as hub
    from huggingface_hub.errors import HfHubHTTPError, LocalEntryNotFoundError
    from huggingface_hub.utils import validate_repo_id

    try:
        validate_repo_id(model)
    except ValueError:
        raise UserError(f"{model} is neither a folder nor a Hugging Face model's name.") from None
    # None for a file that was never asked for, and a marker for one that the model lacks.
    cached = {name: hub.try_to_load_from_cache(model, name) for name in names}
    if paths := [Path(path) for path in cached.values() if isinstance(path, str)]:
        return paths
    for name in (name for name in names if cached[name] is None):
        try:
            if name in WEIGHTS:
                _announce(model, name)
            return [Path(hub.hf_hub_download(model, name))]
        except Exception as error:  # The hub passes on whatever its HTTP library raises.
            cause = (
                (error.__cause__ or error) if isinstance(error, LocalEntryNotFoundError) else error
            )
            # A mirror's answer for a missing file has the status, and not the hub's error code.
            if isinstance(cause, HfHubHTTPError) and cause.response.status_code == 404:
                continue
            first_line = str(cause).partition("\n")[0]
            raise UnreachableError(
                f"{model} is not a folder, and its {name} can't be downloaded from Hugging Face "
                f"({first_line}). A folder with its files needs no network: on a "
                f"connected machine, `hf download {model} --local-dir DIR` makes one."
            ) from error
    return []


def _announce(model: str, name: str) -> None:
    import huggingface_hub as hub

    size = hub.get_hf_file_metadata(hub.hf_hub_url(model, name)).size
    card = None
    with contextlib.suppress(OSError):  # A mirror may serve files alone.
        card = hub.model_info(model).card_data
    logger.warning(  # So that a notebook shows it too.
        "Downloading %s from Hugging Face into %s: %s, licence %s.",
        model,
        hub.constants.HF_HUB_CACHE,
        f"{size / 1e6:,.0f} MB" if size else "size unknown",
        ((card and card.get("license")) or "unknown").upper(),
    )
