"""The parameters to use: a run's best checkpoint, an export's file or a hub model's."""

import json
from typing import Any

import jax
import numpy as np
import safetensors.numpy
from etils import epath
from flax.traverse_util import flatten_dict, unflatten_dict

from revsum_jax.errors import UserError
from revsum_jax.layers import Tree
from revsum_jax.runs.folder import RunFolder, checksum, write_json
from revsum_jax.runs.hub import HubRun
from revsum_jax.tasks.registry import frozen_parts


def load_params(folder: RunFolder, like: Tree) -> tuple[int, Tree]:
    """Their step, and the parameters as NumPy arrays shaped `like` these.

    `like` may leave out the parts that the model can freeze.
    """
    if folder.failure.exists():
        raise UserError(f"{folder.path} can't be used. {folder.failure.read_text()}")
    if isinstance(folder, HubRun):
        params = folder.read_params(set(like))
        return 0, {name: params[name] for name in like}
    if folder.is_export():
        return _load_sealed(folder.weights, folder.export_seal, like)
    from revsum_jax.runs.checkpoints import load_best  # The others need no Orbax.

    frozen = {x: like[x] for x in frozen_parts(folder.read_manifest().config.model) if x in like}
    step, params = load_best(folder, {name: like[name] for name in like.keys() - frozen.keys()})
    return step, params | (
        _load_sealed(folder.frozen, folder.frozen_seal, frozen)[1] if frozen else {}
    )


def save_params(path: epath.Path, seal: epath.Path, step: int, params: Tree) -> None:
    arrays = {name: np.ascontiguousarray(x) for name, x in flatten_dict(params, sep=".").items()}
    path.write_bytes(safetensors.numpy.save(arrays))
    write_json(seal, {"step": step, "crc32": checksum(params)})


def _load_sealed(path: epath.Path, seal: epath.Path, like: Tree) -> tuple[int, Tree]:
    def shaped(leaf: Any, array: np.ndarray) -> np.ndarray:
        return array.reshape(leaf.shape)

    if missing := [file for file in (path, seal) if not file.exists()]:
        raise UserError(f"The weights in {path.parent} are damaged: {missing[0].name} is missing.")
    try:
        sealed = json.loads(seal.read_bytes())
        params = unflatten_dict(safetensors.numpy.load(path.read_bytes()), sep=".")
        if checksum(params) != sealed["crc32"]:
            raise ValueError("they don't match their checksum")
        return sealed["step"], jax.tree.map(shaped, like, {name: params[name] for name in like})
    except (OSError, ValueError, KeyError, TypeError, safetensors.SafetensorError) as error:
        raise UserError(f"The weights in {path.parent} are damaged: {error!r}.") from error
