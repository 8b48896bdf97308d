"""A checkpoint's tensors, renamed and laid out as `layers.transformer` has them."""

import importlib.util
import pickle
import re
from collections.abc import Sequence

import jax
import numpy as np

from revsum_jax.errors import UserError
from revsum_jax.layers import Tree
from revsum_jax.layers.transformer import Architecture
from revsum_jax.pretrained.architecture import first_position
from revsum_jax.pretrained.files import WEIGHTS, MissingFileError, model_file, model_json

_TABLE = "embeddings.word_embeddings.weight"
_DENSE = {
    "query": "attention.self.query",
    "key": "attention.self.key",
    "value": "attention.self.value",
    "merge": "attention.output.dense",
    "widen": "intermediate.dense",
    "narrow": "output.dense",
}
_NORMS = {"attention_norm": "attention.output.LayerNorm", "output_norm": "output.LayerNorm"}
_BERT_HEAD = ("pooler.dense", "classifier")
_ROBERTA_HEAD = ("classifier.dense", "classifier.out_proj")


def read_weights(model: str, architecture: Architecture, outputs: Sequence[int] = ()) -> Tree:
    """A model's "embedding" and "encoder". With `outputs`, its "pooler" and "classifier" for them.

    Where `architecture` has more than the checkpoint, it is filled as in Beltagy et al. 2020:
    positions are tiled, and global attention starts as a copy of the local one.
    """
    tensors = _tensors(model)

    def dense(name: str) -> Tree:
        return {"kernel": tensors[f"{name}.weight"].T, "bias": tensors[f"{name}.bias"]}

    def norm(name: str) -> Tree:
        return {"scale": tensors[f"{name}.weight"], "bias": tensors[f"{name}.bias"]}

    def block(prefix: str) -> Tree:
        weights = {ours: dense(prefix + theirs) for ours, theirs in _DENSE.items()}
        for name in ("query", "key", "value") if architecture.reach else ():
            own = f"{prefix}{_DENSE[name]}_global"
            weights[f"global_{name}"] = dense(own) if f"{own}.bias" in tensors else weights[name]
        return weights | {ours: norm(prefix + theirs) for ours, theirs in _NORMS.items()}

    try:
        first = first_position(model_json(model, "config.json"))
        positions = tensors["embeddings.position_embeddings.weight"][first:]
        blocks = [block(f"encoder.layer.{index}.") for index in range(architecture.layers)]
        encoder = {
            "positions": np.resize(positions, (architecture.positions, positions.shape[1])),
            "token_types": tensors["embeddings.token_type_embeddings.weight"],
            "input_norm": norm("embeddings.LayerNorm"),
            "blocks": jax.tree.map(lambda *layers: np.stack(layers), *blocks),
        }
        table, head = tensors[_TABLE], {}
        if outputs:
            pooler, classifier = _ROBERTA_HEAD if "classifier.dense.bias" in tensors else _BERT_HEAD
            head["pooler"] = dense(pooler)
            head["classifier"] = jax.tree.map(lambda x: x[..., list(outputs)], dense(classifier))
    except (KeyError, IndexError) as error:
        raise UserError(f"The weights of {model} lack {error}.") from error
    if table.shape != (architecture.vocab_size, architecture.features):
        raise UserError(f"The weights of {model} don't have the sizes in its config.json.")
    return {"embedding": {"table": table}, "encoder": encoder, **head}


def read_table(model: str) -> np.ndarray:
    """The token vectors alone, float32[vocabulary, features]."""
    try:
        return _tensors(model)[_TABLE]
    except KeyError as error:
        raise UserError(f"The weights of {model} lack {error}.") from error


def check_readable(model: str) -> None:
    """Refuses weights that need PyTorch where there is none, without downloading them."""
    if importlib.util.find_spec("torch"):
        return
    model_file(model, "config.json")  # Says so if there is no such model.
    try:
        model_file(model, WEIGHTS[0])
    except MissingFileError:
        raise UserError(
            f"{model} has no {WEIGHTS[0]}. Install torch to read a {WEIGHTS[1]}."
        ) from None


def _tensors(model: str) -> dict[str, np.ndarray]:
    import safetensors.flax

    check_readable(model)
    path = model_file(model, *WEIGHTS)
    try:
        if path.suffix == ".bin":
            import torch

            saved = torch.load(path, map_location="cpu", weights_only=True)
            tensors = {name: tensor.float().numpy() for name, tensor in saved.items()}
        else:
            # A mapped file would count towards the peak beside its copy.
            tensors = safetensors.flax.load_file(path, backend="pread")
    except (safetensors.SafetensorError, pickle.UnpicklingError, RuntimeError, EOFError) as error:
        raise UserError(f"{path} is damaged: {error}") from error
    return {_plain(name): np.asarray(tensor, np.float32) for name, tensor in tensors.items()}


def _plain(name: str) -> str:
    """Without the prefix that a task's head adds, or the first BERTs' names for LayerNorm's."""
    name = re.sub(r"^(bert|roberta|longformer)\.", "", name)
    return name.replace("Norm.gamma", "Norm.weight").replace("Norm.beta", "Norm.bias")
