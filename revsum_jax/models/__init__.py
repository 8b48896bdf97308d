"""The table of `model.name`s, and the one way to build and start a model."""

from typing import Any, cast

import flax.linen as nn
import jax
import numpy as np

from revsum_jax.batch import Batch, Tokens
from revsum_jax.config import ModelConfig
from revsum_jax.errors import UserError
from revsum_jax.layers.bilstm import Compute
from revsum_jax.layers.embedding import FROZEN, Embedding
from revsum_jax.models.review_centric import ReviewCentric

Tree = dict[str, Any]

MODELS = {"review_centric": ReviewCentric}


def check_model_name(name: str) -> None:
    if name not in MODELS:
        raise UserError(f"model.name must be one of {', '.join(MODELS)}, not {name!r}.")


def build_model(
    config: ModelConfig, vocab_size: int, vectors: np.ndarray | None, compute: Compute
) -> tuple[nn.Module, Tree]:
    """The model, and the variables it needs besides "params": any frozen table."""
    check_model_name(config.name)
    frozen = vectors is not None and config.freeze_vectors
    features = config.embedding_size if vectors is None else vectors.shape[1]
    model = MODELS[config.name](config, Embedding(vocab_size, features, frozen), compute)
    return model, {FROZEN: {"embedding": {"table": vectors}}} if frozen else {}


def apply_model(
    model: nn.Module, params: Tree, frozen: Tree, batch: Batch, dropout_key: jax.Array | None = None
) -> jax.Array:
    """The float32[batch, stars] logits. A dropout key selects training mode."""
    rngs = {} if dropout_key is None else {"dropout": dropout_key}
    logits = model.apply({"params": params, **frozen}, batch, train=bool(rngs), rngs=rngs)
    return cast(jax.Array, logits)


def initial_params(model: nn.Module, key: jax.Array, vectors: np.ndarray | None = None) -> Tree:
    """Fresh parameters. A trainable table starts from `vectors`, if they are given."""
    one = np.ones(1, np.int32)
    tokens = Tokens(one[None], one)
    batch = Batch(tokens, tokens, labels=one, rows=one)
    params = jax.jit(lambda key: model.init(key, batch, train=False)["params"])(key)
    if vectors is not None and "embedding" in params:
        params["embedding"]["table"] = vectors
    return params
