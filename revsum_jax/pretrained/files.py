"""A checkpoint's files, from a folder or from the hub."""

import json
import logging
import os
from pathlib import Path
from typing import Any

from revsum_jax.errors import UserError

logger = logging.getLogger(__name__)


def model_file(model: str, *names: str) -> Path:
    """The first of `names` that the model has. The hub is asked only if none is cached."""
    folder = Path(model).expanduser()
    if folder.is_dir():
        if found := [folder / name for name in names if (folder / name).is_file()]:
            return found[0]
        raise UserError(f"{model} has no {' or '.join(names)}.")
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    import huggingface_hub as hub
    from huggingface_hub.errors import EntryNotFoundError
    from huggingface_hub.utils import validate_repo_id

    try:
        validate_repo_id(model)
    except ValueError:
        raise UserError(f"{model} is neither a folder nor a Hugging Face model's name.") from None
    for name in names:
        if isinstance(cached := hub.try_to_load_from_cache(model, name), str):
            return Path(cached)
    for name in names:
        logger.info("Downloading %s of %s from Hugging Face.", name, model)
        try:
            return Path(hub.hf_hub_download(model, name))
        except (OSError, EntryNotFoundError) as error:
            failure = error
    raise UserError(
        f"{model} is not a folder, and its {names[0]} can't be downloaded from Hugging Face "
        f"({str(failure).splitlines()[0]}). A folder with its files needs no network."
    ) from failure


def model_json(model: str, name: str) -> Any:
    path = model_file(model, name)
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise UserError(f"{path} is not JSON: {error}.") from error
