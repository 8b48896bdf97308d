"""The parameters to use: a run's best checkpoint, or an export's safetensors file."""

import json
from typing import Any

import jax
import numpy as np
import safetensors.numpy

from revsum_jax.errors import UserError
from revsum_jax.layers import Tree
from revsum_jax.runs.folder import RunFolder, checksum, write_json


def load_params(folder: RunFolder, like: Tree) -> tuple[int, Tree]:
    """Their step, and the parameters as NumPy arrays shaped `like` these."""
    if folder.failure.exists():
        raise UserError(f"{folder.path} can't be used. {folder.failure.read_text()}")
    if not folder.is_export():
        from revsum_jax.runs.checkpoints import load_best  # An export needs no Orbax.

        return load_best(folder, like)
    try:
        seal = json.loads(folder.export_seal.read_bytes())
        arrays = safetensors.numpy.load(folder.weights.read_bytes())
        params = jax.tree.map_with_path(
            lambda path, leaf: arrays[_name(path)].reshape(leaf.shape), like
        )
        if checksum(params) != seal["crc32"]:
            raise ValueError("they don't match their checksum")
        return seal["step"], params
    except (OSError, ValueError, KeyError, TypeError, safetensors.SafetensorError) as error:
        raise UserError(f"The weights in {folder.path} are damaged: {error!r}.") from error


def save_params(folder: RunFolder, step: int, params: Tree) -> None:
    arrays = {
        _name(path): np.array(leaf, order="C") for path, leaf in jax.tree.leaves_with_path(params)
    }
    folder.weights.write_bytes(safetensors.numpy.save(arrays))
    write_json(folder.export_seal, {"step": step, "crc32": checksum(params)})


def _name(path: Any) -> str:
    return jax.tree_util.keystr(path, simple=True, separator=".")
