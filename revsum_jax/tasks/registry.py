"""Each `model.name` with its model and its task, and the one way to check and build a model."""

import inspect
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from revsum_jax.config import Config, ModelConfig, RuntimeConfig
from revsum_jax.config.fields import Mark, flatten
from revsum_jax.errors import UserError
from revsum_jax.kernels.compute import Compute, resolve_runtime
from revsum_jax.kernels.findings import Sizes
from revsum_jax.layers import Tree
from revsum_jax.layers.embedding import FROZEN
from revsum_jax.models.base import Model, Pretrained, Recurrent
from revsum_jax.models.co_attention import CoAttention
from revsum_jax.models.encoder import CentricEncoder, EncoderClassifier
from revsum_jax.models.extractor import Extractor
from revsum_jax.models.hard_attention import HardAttention
from revsum_jax.models.hssc import HSSC
from revsum_jax.models.pointer_generator import PointerGenerator
from revsum_jax.models.pooling import AveragePooling, SelfAttention
from revsum_jax.models.regressors import BiLSTMRegressor, Longformer
from revsum_jax.models.review_centric import ReviewCentric
from revsum_jax.models.sahssc import SAHSSC
from revsum_jax.models.stars import StarClassifier
from revsum_jax.parallel.devices import Chip
from revsum_jax.parallel.sharding import check_batch_size
from revsum_jax.tasks.extracting import ExtractingTask
from revsum_jax.tasks.forecasting import ForecastingTask
from revsum_jax.tasks.rating import RatingTask
from revsum_jax.tasks.summarizing import JointTask, SummarizingTask
from revsum_jax.tasks.task import Task
from revsum_jax.tokens.vocabulary import Vocabulary


class Registered(NamedTuple):
    model: type[Model]
    task: type[Task] = RatingTask
    fields: Mapping[str, Any] = {}  # Of the Flax module.

    @property
    def options(self) -> frozenset[str]:
        return self.model.options | self.task.options


BUILT_IN = {
    "review_centric": Registered(ReviewCentric),
    "summary_centric": Registered(ReviewCentric, fields={"centre": "summary", "guide": "review"}),
    "summary_pool": Registered(AveragePooling, fields={"texts": ("summary",)}),
    "summary_selfattn": Registered(SelfAttention, fields={"texts": ("summary",)}),
    "review_pool": Registered(AveragePooling, fields={"texts": ("review",)}),
    "review_selfattn": Registered(SelfAttention, fields={"texts": ("review",)}),
    "separate_pool": Registered(AveragePooling, fields={"texts": ("review", "summary")}),
    "separate_selfattn": Registered(SelfAttention, fields={"texts": ("review", "summary")}),
    "joint_pool": Registered(AveragePooling, fields={"texts": ("joint",)}),
    "joint_selfattn": Registered(SelfAttention, fields={"texts": ("joint",)}),
    "joint_hardattn": Registered(HardAttention),
    "coattn_review": Registered(CoAttention, fields={"pooled": ("review",)}),
    "coattn_summary": Registered(CoAttention, fields={"pooled": ("summary",)}),
    "coattn_concat": Registered(CoAttention, fields={"pooled": ("review", "summary")}),
    "hssc": Registered(HSSC, JointTask),
    "sahssc": Registered(SAHSSC, JointTask),
    "encoder": Registered(EncoderClassifier),
    "encoder_centric": Registered(CentricEncoder),
    "stars": Registered(StarClassifier),
    "pointer_generator": Registered(PointerGenerator, SummarizingTask),
    "bilstm_regressor": Registered(BiLSTMRegressor, ForecastingTask),
    "longformer": Registered(Longformer, ForecastingTask),
    "extractor": Registered(Extractor, ExtractingTask),
}
MODELS = dict(BUILT_IN)
MODEL_FILES: dict[str, Path] = {}  # Where users' models were registered. A notebook's has none.


def register_model(name: str, model: type[Model], **fields: Any) -> None:
    """Makes a model of your own a `model.name`, for as long as this process lasts.

    Args:
        name: Letters, digits and underscores. A run stores this name, and none of the code.
        model: It derives from `Recurrent` or `Pretrained`, and from `Classifier` or `Regressor`.
        **fields: Values for any fields that the module adds.
    """
    if name in BUILT_IN or not re.fullmatch(r"\w+", name):
        raise UserError(f"A model needs a new name of letters, digits and _, not {name!r}.")
    ancestors = getattr(model, "__mro__", ())
    tasks = [task for task in (RatingTask, ForecastingTask) if task.base in ancestors]
    if not tasks or not {Recurrent, Pretrained} & set(ancestors):
        raise UserError(
            f"{name} must derive from Recurrent or Pretrained, and from Classifier or Regressor."
        )
    if caller := inspect.stack(0)[1].frame.f_globals.get("__file__"):
        file = Path(caller).resolve()
        if MODEL_FILES.setdefault(name, file) != file:
            raise UserError(f"{MODEL_FILES[name]} and {file} both register {name}. Rename one.")
    MODELS[name] = Registered(model, tasks[0], fields)


def registered(name: str) -> Registered:
    if name not in MODELS:
        raise UserError(
            f"There is no model {name!r}. If it is your own, name the file that registers it with "
            f"--model-file, or import it. Otherwise model.name must be one of {', '.join(MODELS)}."
        )
    return MODELS[name]


def task_for(config: Config) -> Task:
    entry = registered(config.model.name)
    return entry.task(config, entry.model)


def check_model(config: Config) -> None:
    name, defaults = config.model.name, flatten(Config())
    for field, value in flatten(config, Mark.NEVER_IGNORED).items():
        if value and field not in registered(name).options:
            undo = f"--config.{field}={str(defaults[field]).lower()}"
            raise UserError(f"{name} has no use for {field}. Pass {undo}.")
    registered(name).model.check(config)
    if config.data.split == "folds" and (config.teacher or not frozen_parts(config.model)):
        raise UserError(
            "data.split=folds is for stars with a frozen encoder and no teacher. Pass "
            "--config.data.split=random."
        )


def frozen_parts(config: ModelConfig) -> tuple[str, ...]:
    return registered(config.name).model.frozen_parts(config)


def runtime_for(
    config: Config, vocabulary: Vocabulary, chip: Chip, devices: int = 1
) -> RuntimeConfig:
    """`config.runtime`, with its precision and LSTM back end named."""
    sizes = lstm_sizes(config, vocabulary, devices) if lstm_units(config.model) else None
    return resolve_runtime(config.runtime, chip, sizes)


def lstm_sizes(config: Config, vocabulary: Vocabulary, devices: int) -> Sizes:
    model, train = config.model, config.train
    check_batch_size(train.batch_size, devices, train.microbatches)
    rows = train.batch_size // train.microbatches // devices
    layers = model.layers or getattr(registered(model.name).model, "default_layers", 1)
    return Sizes(vocabulary.review_limit, rows, model.hidden_size, layers)


def lstm_units(config: ModelConfig) -> int | None:
    return config.hidden_size if "model.hidden_size" in registered(config.name).options else None


def build_model(
    config: ModelConfig, vocabulary: Vocabulary, compute: Compute
) -> tuple[Model, Tree]:
    """The model, and the variables it needs besides "params": any frozen table."""
    kind, _, fields = registered(config.name)
    model = kind(config=config, compute=compute, **kind.sized_for(config, vocabulary), **fields)
    frozen = {FROZEN: {"embedding": {"table": vocabulary.vectors}}}
    return model, frozen if model.embedding.frozen else {}
