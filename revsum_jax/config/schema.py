"""Every setting, with its default. Sizes and the optimiser default to the paper's."""

import dataclasses
import re
from typing import Annotated, Literal, TypeVar

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from revsum_jax.config.fields import Mark, check_fields, rule
from revsum_jax.errors import UserError

# `Mark` explains these.
Value = TypeVar("Value")
Free = Annotated[Value, Mark.FREE]
Structural = Annotated[Value, Mark.STRUCTURAL]
Shared = Annotated[Value, Mark.SHARED]
Private = Annotated[Value, Mark.PRIVATE]
NeverIgnored = Annotated[Value, Mark.NEVER_IGNORED]
# It finds or reads the data. A resumed run compares the data's content instead.
Access = Free[Shared[Value]]

Seed = Annotated[int, Field(ge=0, lt=2**32)]
Fraction = Annotated[float, Field(ge=0, lt=1)]
Address = Annotated[str, rule("like HOST:PORT", re.compile(r".+:\d+").fullmatch)]
Lstm = Literal["auto", "native", "scan", "cudnn", "fused_gpu", "fused_tpu", "reference"]
Pipeline = Literal["auto", "tf_data", "device"]
Dataset = Literal["toys", "sports", "movies", "music", "marc", "yelp", "synthetic"]

ROLES = ("review", "summary", "rating", "product")  # Those that a flag can give a column.
# The fields of `DataConfig` that every command that reads reviews also has as a flag.
FILE_OPTIONS = (
    *("encoding", "review_column", "summary_column", "rating_column", "product_column"),
    *("rating_scale", "sheet", "quotes"),
)


def _is_text_encoding(name: str) -> bool:
    try:
        "a".encode(name)
    except (LookupError, ValueError):
        return False
    return True


def _is_scale(text: str) -> bool:
    bounds = re.fullmatch(r"(-?\d+(?:\.\d+)?)-(\d+(?:\.\d+)?)", text)
    return bounds is not None and float(bounds[1]) < float(bounds[2])


Encoding = Annotated[str, rule("the name of an encoding, such as cp1252", _is_text_encoding)]
RatingScale = Annotated[str, rule("like LOW-HIGH, such as 1-10", _is_scale)]


@dataclasses.dataclass(frozen=True, kw_only=True)
class DataConfig:
    dataset: Access[Dataset | None] = None  # Where the reviews come from unless `path` is set.
    path: Access[Private[str | None]] = None
    dev_path: Access[Private[str | None]] = None
    test_path: Access[Private[str | None]] = None
    # How to read those files: see `FILE_OPTIONS`. None finds a column by name or content.
    encoding: Access[Encoding] = "utf-8"
    review_column: Access[str | tuple[str, ...] | None] = None  # Several are joined.
    summary_column: Access[str | None] = None
    rating_column: Access[str | None] = None
    product_column: Access[str | None] = None
    rating_scale: Access[RatingScale | None] = None  # None takes whole stars from 1 to 5 alone.
    sheet: Access[Private[str | None]] = None
    quotes: Access[Literal["auto", "csv", "plain", "backslash"]] = "auto"
    # Training sets these two. An earlier run's "role:name"s serve where a file has those names.
    known_columns: Shared[tuple[str, ...]] = ()
    reader_version: Annotated[int, Field(ge=1, le=2)] = 2
    split: Shared[Literal["paper", "random", "folds"]] = "random"
    split_seed: Shared[Seed] = 0  # Apart from `seed`, so that runs over many seeds share a corpus.
    snap_url: Access[str] = "http://snap.stanford.edu/data/amazon/productGraph/categoryFiles"
    summarizer: Access[Private[str | None]] = None  # A run whose summaries replace the real ones.
    # A GloVe file or download name. None selects SentencePiece.
    vectors: Free[Private[NeverIgnored[str | None]]] = None
    vocab_size: PositiveInt = 16_000  # SentencePiece only, as is `lowercase`.
    lowercase: bool = True
    max_review_words: PositiveInt = 256
    max_summary_words: PositiveInt = 16
    long_reviews: Literal["both_ends", "start"] = "both_ends"  # What is read of one over the limit.
    max_tokens: Annotated[int, Field(ge=3)] = 512  # For a pretrained model.
    # Widths in tokens that batches are padded to; the length limit is the last bucket.
    buckets: tuple[PositiveInt, ...] = (16, 24, 32, 48, 64, 96, 128, 160, 208)
    pair_buckets: bool = True  # Whether a transformer's bucket counts the summary's tokens too.
    pipeline: Free[Pipeline] = "auto"
    # The rest are for DecSum's regressors, which take reviews by business or product.
    first_reviews: PositiveInt = 10  # These predict the mean rating of the first `future_reviews`.
    future_reviews: PositiveInt = 50
    join_reviews: bool = False  # Whether a row is all the first reviews, or a single review.
    business_path: Free[Private[str | None]] = None  # Yelp's; None looks beside the reviews.
    category: str | None = "Restaurants"  # Applies where there is a business file.


@dataclasses.dataclass(frozen=True, kw_only=True)
class ModelConfig:
    name: Structural[str] = "review_centric"
    embedding_size: Structural[PositiveInt] = 300  # Pretrained vectors bring their own.
    freeze_vectors: Structural[bool] = True  # Applies to pretrained vectors only.
    embeddings_from: NeverIgnored[str | None] = None  # A checkpoint whose vectors start the table.
    hidden_size: Structural[PositiveInt] = 256  # Per direction.
    layers: Structural[PositiveInt | None] = None  # None is 2 for the centric models, else 1.
    heads: Structural[PositiveInt] = 1
    dropout: Fraction = 0.0
    summary_dropout: NeverIgnored[Fraction] = 0.0  # The share blanked in training.
    # With a teacher: its share of a rated review's loss, and how far both sides are softened.
    teacher_weight: Annotated[float, Field(ge=0, le=1)] = 0.9
    teacher_temperature: PositiveFloat = 1.0
    # The next two select the published code's form where it departs from the paper.
    residual: Structural[Literal["states", "query"]] = "states"
    project_between_layers: Structural[bool] = False
    attention_rows: Structural[PositiveInt] = 4  # Self-attention's r, and its penalty's weight.
    attention_penalty: NonNegativeFloat = 0.01
    extractive_weight: NonNegativeFloat = 1.0  # Of hard attention's extra loss.
    beam_size: PositiveInt = 4  # The pointer-generator's, as is the next.
    coverage_after_epochs: NonNegativeFloat = 0.0
    pretrained: NeverIgnored[str | None] = None  # A transformer: a Hugging Face name or a folder.
    # The next two are for `stars`. A penalty of 1 over the training reviews' count suits most.
    freeze_encoder: bool = True
    adapter_penalty: NonNegativeFloat = 1e-3
    # Longformer's. None takes the checkpoint's, or 512.
    attention_window: Structural[Annotated[int, Field(gt=0, multiple_of=2)] | None] = None


@dataclasses.dataclass(frozen=True, kw_only=True)
class TeacherConfig:
    # Finished classifiers to learn from.
    run: Private[NeverIgnored[str | tuple[str, ...] | None]] = None
    # Without `run`, one or two configs or hub names that are trained first.
    config: Private[NeverIgnored[str | tuple[str, str] | None]] = None
    # More text for the teacher to rate: a file of reviews, and copies pieced together at random.
    unlabelled_path: Free[Private[str | None]] = None
    unrated_rows: bool = False  # Those of `data.path`.
    augmented_copies: NonNegativeInt = 0  # Of each review.
    short_copies: NonNegativeInt = 0  # In all, so that a slow teacher's time is known.

    def __bool__(self) -> bool:
        return bool(self.run or self.config)

    @property
    def runs(self) -> tuple[str, ...]:
        return (self.run,) if isinstance(self.run, str) else self.run or ()

    @property
    def configs(self) -> tuple[str, ...]:
        """Those that are trained."""
        names = (self.config,) if isinstance(self.config, str) else self.config or ()
        return () if self.run else names


@dataclasses.dataclass(frozen=True, kw_only=True)
class OptimizerConfig:
    learning_rate: PositiveFloat = 3e-4
    warmup_steps: NonNegativeInt = 0
    # Apart from the length of training, so that extending a run leaves its past as it was.
    decay_epochs: PositiveFloat | None = None
    decay_shape: Literal["linear", "cosine"] = "linear"
    final_rate_fraction: Fraction = 0.02
    weight_decay: NonNegativeFloat = 0.0
    max_gradient_norm: PositiveFloat | None = None
    average_steps: PositiveInt | None = None  # Keep the weights' mean over about this many.


@dataclasses.dataclass(frozen=True, kw_only=True)
class TrainConfig:
    start_from: Private[str | None] = None  # A run whose tokenizer and best weights start this one.
    batch_size: PositiveInt = 128  # Per update, over all devices and hosts.
    microbatches: Free[PositiveInt] = 1  # Passes that a batch is cut into, to save memory.
    epochs: Free[PositiveInt] = 10
    max_steps: Free[PositiveInt | None] = None  # Takes the place of `epochs`.
    bucket_run: PositiveInt = 4  # Consecutive steps that share a bucket, and so a dispatch.
    select_by: Literal["accuracy", "macro_f1", "mae"] = "accuracy"
    calibrate: NeverIgnored[bool] = False  # Whether the probabilities take a temperature from dev.
    eval_every: Free[NonNegativeInt | None] = None  # None is about four an epoch; 0, only the end.
    checkpoint_every: Free[PositiveInt | None] = None  # None is about once a minute.
    log_every: Free[PositiveInt] = 20


@dataclasses.dataclass(frozen=True, kw_only=True)
class RuntimeConfig:
    platform: Free[Literal["auto", "cpu", "gpu", "tpu"]] = "auto"
    devices: Free[PositiveInt | None] = None  # Per host. None takes all.
    parallelism: Free[Literal["shard_map", "pmap"]] = "shard_map"
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    lstm: Free[Lstm] = "auto"
    # The next two are for `scan`, and `auto` sets them itself.
    unroll: Free[PositiveInt | None] = None  # Tokens per iteration. None is 1 on a CPU, else 8.
    capture_loops: Free[bool] = False  # Whether an NVIDIA GPU runs loops without the host.


@dataclasses.dataclass(frozen=True, kw_only=True)
class ClusterConfig:
    kind: Literal["none", "manual", "slurm", "tpu_vm"] = "none"
    # "manual" needs the next three. The other kinds find them out.
    coordinator: Address | None = None  # Where host 0 listens.
    hosts: PositiveInt | None = None
    host_index: NonNegativeInt | None = None
    join_seconds: PositiveInt = 300
    heartbeat_seconds: PositiveInt = 60  # A host that is silent for this long is taken for dead.


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config:
    seed: Seed = 0
    data: DataConfig = DataConfig()
    model: ModelConfig = ModelConfig()
    teacher: TeacherConfig = TeacherConfig()
    optimizer: OptimizerConfig = OptimizerConfig()
    train: TrainConfig = TrainConfig()
    runtime: Shared[RuntimeConfig] = RuntimeConfig()
    cluster: Free[Shared[ClusterConfig]] = ClusterConfig()

    def __post_init__(self) -> None:
        check_fields(self)
        _check_cluster(self.cluster)
        _check_runtime(self.runtime)
        data = self.data
        more_text = ("unlabelled_path", "unrated_rows", "augmented_copies", "short_copies")
        for name in more_text if not self.teacher else ():
            if getattr(self.teacher, name):
                raise UserError(
                    f"teacher.{name} gives reviews for a teacher to rate. Pass --teacher RUN."
                )
        if data.first_reviews > data.future_reviews:
            raise UserError(
                f"data.first_reviews ({data.first_reviews}) can't exceed data.future_reviews "
                f"({data.future_reviews}), which counts them too."
            )
        if data.split == "folds" and (data.dev_path or not data.path):
            raise UserError("data.split=folds divides one file. Set data.path alone.")
        if (data.dev_path or data.test_path) and not all(
            (data.path, data.dev_path, data.test_path)
        ):
            raise UserError(
                "Ready-made splits need all three of data.path, data.dev_path and "
                "data.test_path. Set data.path alone to have it split."
            )


def _check_runtime(runtime: RuntimeConfig) -> None:
    if (runtime.unroll or runtime.capture_loops) and runtime.lstm != "scan":
        raise UserError("runtime.unroll and runtime.capture_loops need runtime.lstm=scan.")
    if runtime.capture_loops and runtime.parallelism == "pmap":
        raise UserError("runtime.capture_loops needs runtime.parallelism=shard_map.")


def _check_cluster(cluster: ClusterConfig) -> None:
    fields = "cluster.coordinator, cluster.hosts and cluster.host_index"
    given = [each is not None for each in (cluster.coordinator, cluster.hosts, cluster.host_index)]
    if cluster.kind == "manual" and not all(given):
        raise UserError(f"cluster.kind=manual needs all of {fields}.")
    if cluster.kind == "none" and any(given):
        raise UserError(f"{fields} need a cluster.kind, such as manual.")
    if cluster.hosts and (cluster.host_index or 0) >= cluster.hosts:
        raise UserError(f"cluster.host_index must be from 0 to {cluster.hosts - 1}.")
