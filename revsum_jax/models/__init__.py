"""The table of `model.name`s, and the one way to build and start a model."""

from functools import partial
from typing import Any, cast

import jax
import numpy as np

from revsum_jax.batch import Batch, Tokens
from revsum_jax.config import Config, ModelConfig
from revsum_jax.config.fields import flatten
from revsum_jax.errors import UserError
from revsum_jax.layers.bilstm import Compute
from revsum_jax.layers.embedding import FROZEN, Embedding
from revsum_jax.models.base import Classifier, Model
from revsum_jax.models.co_attention import CoAttention
from revsum_jax.models.encoder import EncoderClassifier
from revsum_jax.models.extractor import Extractor
from revsum_jax.models.hard_attention import HardAttention
from revsum_jax.models.hssc import HSSC
from revsum_jax.models.pointer_generator import PointerGenerator
from revsum_jax.models.pooling import AveragePooling, SelfAttention
from revsum_jax.models.regressors import BiLSTMRegressor, Longformer
from revsum_jax.models.review_centric import ReviewCentric
from revsum_jax.models.sahssc import SAHSSC
from revsum_jax.pretrained.architecture import Architecture

Tree = dict[str, Any]

MODELS: dict[str, partial[Any]] = {
    "review_centric": partial(ReviewCentric),
    "summary_centric": partial(ReviewCentric, centre="summary", guide="review"),
    "summary_pool": partial(AveragePooling, texts=("summary",)),
    "summary_selfattn": partial(SelfAttention, texts=("summary",)),
    "review_pool": partial(AveragePooling, texts=("review",)),
    "review_selfattn": partial(SelfAttention, texts=("review",)),
    "separate_pool": partial(AveragePooling, texts=("review", "summary")),
    "separate_selfattn": partial(SelfAttention, texts=("review", "summary")),
    "joint_pool": partial(AveragePooling, texts=("joint",)),
    "joint_selfattn": partial(SelfAttention, texts=("joint",)),
    "joint_hardattn": partial(HardAttention),
    "coattn_review": partial(CoAttention, pooled=("review",)),
    "coattn_summary": partial(CoAttention, pooled=("summary",)),
    "coattn_concat": partial(CoAttention, pooled=("review", "summary")),
    "hssc": partial(HSSC),
    "sahssc": partial(SAHSSC),
    "encoder": partial(EncoderClassifier),
    "encoder_centric": partial(EncoderClassifier, centric=True),
    "pointer_generator": partial(PointerGenerator),
    "bilstm_regressor": partial(BiLSTMRegressor),
    "longformer": partial(Longformer),
    "extractor": partial(Extractor),
}
_FOR_CLASSIFIERS = ("model.summary_dropout", "train.calibrate", "teacher.run", "teacher.config")


def model_class(name: str) -> type[Model]:
    if name not in MODELS:
        raise UserError(f"model.name must be one of {', '.join(MODELS)}, not {name!r}.")
    return cast(type[Model], MODELS[name].func)


def layers_of(config: ModelConfig) -> int:
    return config.layers or model_class(config.name).default_layers


def check_model(config: Config) -> None:
    name, kind = config.model.name, model_class(config.model.name)
    if config.data.vectors and (kind.writes_summaries or kind.pretrained):
        raise UserError(f"{name} works on subwords, not GloVe. Pass --config.data.vectors=none.")
    if kind.pretrained and not config.model.pretrained:
        raise UserError(f"{name} needs a checkpoint. Pass --config.model.pretrained=NAME.")
    if config.model.pretrained and not kind.pretrained:
        raise UserError(f"{name} takes no checkpoint. Pass --config.model.pretrained=none.")
    if config.model.embeddings_from and kind.pretrained:
        raise UserError(f"{name} has its own vectors. Pass --config.model.embeddings_from=none.")
    if config.model.embeddings_from and config.data.vectors and config.model.freeze_vectors:
        raise UserError(
            "model.embeddings_from can't replace frozen vectors. Pass --config.data.vectors=none, "
            "or --config.model.freeze_vectors=false to keep their words."
        )
    if config.model.summary_dropout and kind.needs_summaries:
        raise UserError(f"{name} learns from summaries. Pass --config.model.summary_dropout=0.")
    settings = flatten(config)
    for field in _FOR_CLASSIFIERS:
        if settings[field] and not issubclass(kind, Classifier):
            raise UserError(f"{field} is for classifiers, and {name} is not one.")


def build_model(
    config: ModelConfig,
    vocab_size: int,
    vectors: np.ndarray | None,
    compute: Compute,
    architecture: Architecture | None = None,
) -> tuple[Model, Tree]:
    """The model, and the variables it needs besides "params": any frozen table."""
    model_class(config.name)
    frozen = vectors is not None and config.freeze_vectors
    features = config.embedding_size if vectors is None else vectors.shape[1]
    if architecture:
        vocab_size, features = architecture.vocab_size, architecture.width
        if features % config.heads:
            raise UserError(
                f"model.heads ({config.heads}) must divide the encoder's width ({features})."
            )
    embedding = Embedding(vocab_size, features, frozen)
    model = MODELS[config.name](config, embedding, compute, architecture)
    return model, {FROZEN: {"embedding": {"table": vectors}}} if frozen else {}


def initial_params(model: Model, key: jax.Array, vectors: np.ndarray | None = None) -> Tree:
    """Fresh parameters. A trainable table starts from `vectors`, if they are given."""
    one = np.ones(1, np.int32)
    tokens = Tokens(one[None], one)
    batch = Batch(tokens, tokens, labels=one, rows=one)
    params = jax.jit(lambda key: model.init(key, batch, method="predict")["params"])(key)
    if vectors is not None and "embedding" in params:
        params["embedding"]["table"] = vectors
    return params
