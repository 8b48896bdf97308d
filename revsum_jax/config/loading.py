"""Finds a config by name or path, runs it, and applies overrides."""

import os
import runpy
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from revsum_jax.config.fields import flatten, with_overrides
from revsum_jax.config.schema import Config
from revsum_jax.errors import UserError


def load_config(name: str | os.PathLike[str], overrides: Mapping[str, Any] | None = None) -> Config:
    """Loads a config.

    Args:
        name: A built-in config such as "movies", or a Python file that defines `get_config()`.
        overrides: Values by dotted name, such as `{"train.max_steps": 200}`.
    """
    built_in = built_in_configs()
    path = built_in.get(str(name), Path(name))
    if not path.is_file():
        raise UserError(f"No config {name}. Give a Python file or one of: {', '.join(built_in)}.")
    get_config = run_file(path).get("get_config")
    if not callable(get_config):
        raise UserError(f"{path} defines no get_config().")
    try:
        config = get_config()
    except Exception as error:
        raise UserError(
            f"Could not call get_config() in {path}: {type(error).__name__}: {error}"
        ) from error
    if not isinstance(config, Config):
        raise UserError(f"get_config() in {path} must return a revsum_jax.config.Config.")
    # The file's own values go through too, so that "none" means there what it means in a flag.
    return with_overrides(config, flatten(config) | dict(overrides or {}))


def run_file(path: Path) -> dict[str, Any]:
    """Runs a Python file that the user named, and returns what it defines."""
    if not path.is_file():
        raise UserError(f"{path} does not exist.")
    try:
        return runpy.run_path(str(path.absolute()))
    except Exception as error:
        raise UserError(f"Could not run {path}: {type(error).__name__}: {error}") from error


def built_in_configs() -> dict[str, Path]:
    # A wheel carries `configs/` inside the package; a checkout has it alongside.
    package = Path(__file__).parents[1]
    folder = package / "configs" if (package / "configs").is_dir() else package.parent / "configs"
    return {path.stem: path for path in sorted(folder.glob("*.py"))}
