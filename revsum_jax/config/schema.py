"""Every setting, with its default. Sizes and the optimiser default to the paper's."""

import dataclasses
import re
from typing import Annotated, Literal

from revsum_jax.config.fields import Fraction, NonNegative, Positive, Rule, Share, check_fields
from revsum_jax.errors import UserError

Seed = Annotated[int, Rule("from 0 to 2**32 - 1", lambda value: 0 <= value < 2**32)]
Count = Annotated[int, Positive]
Even = Annotated[int, Rule("even and above 0", lambda value: value > 0 and value % 2 == 0)]
Address = Annotated[str, Rule("like HOST:PORT", lambda value: bool(re.fullmatch(r".+:\d+", value)))]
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


Encoding = Annotated[str, Rule("that names an encoding, such as cp1252", _is_text_encoding)]
RatingScale = Annotated[str, Rule("like LOW-HIGH, such as 1-10", _is_scale)]


@dataclasses.dataclass(frozen=True, kw_only=True)
class DataConfig:
    dataset: Dataset | None = None  # Where the reviews come from unless `path` is set.
    path: str | None = None
    dev_path: str | None = None
    test_path: str | None = None
    # How to read those files: see `FILE_OPTIONS`. None finds a column by name or content.
    encoding: Encoding = "utf-8"
    review_column: str | tuple[str, ...] | None = None  # Several are joined.
    summary_column: str | None = None
    rating_column: str | None = None
    product_column: str | None = None
    rating_scale: RatingScale | None = None  # None takes whole stars from 1 to 5 alone.
    sheet: str | None = None
    quotes: Literal["auto", "csv", "plain", "backslash"] = "auto"
    # Training sets these two. An earlier run's "role:name"s serve where a file has those names.
    known_columns: tuple[str, ...] = ()
    reader_version: Annotated[int, Rule("1 or 2", lambda value: value in (1, 2))] = 2
    split: Literal["paper", "random"] = "random"
    split_seed: Seed = 0  # Apart from `seed`, so that runs over many seeds share a corpus.
    snap_url: str = "http://snap.stanford.edu/data/amazon/productGraph/categoryFiles"
    summarizer: str | None = None  # A run whose summaries replace the real ones in every split.
    vectors: str | None = None  # A GloVe file or download name; None selects SentencePiece.
    vocab_size: Count = 16_000  # SentencePiece only, as is `lowercase`.
    lowercase: bool = True
    max_review_words: Count = 256
    max_summary_words: Count = 16
    long_reviews: Literal["both_ends", "start"] = "both_ends"  # What is read of one over the limit.
    max_tokens: Annotated[int, Rule("3 or more", lambda value: value >= 3)] = 512  # If pretrained.
    # Widths in tokens that batches are padded to; the length limit is the last bucket.
    buckets: tuple[Count, ...] = (16, 24, 32, 48, 64, 96, 128, 160, 208)
    pipeline: Pipeline = "auto"
    # The rest are for DecSum's regressors, which take reviews by business or product.
    first_reviews: Count = 10  # These predict the mean rating of the first `future_reviews`.
    future_reviews: Count = 50
    join_reviews: bool = False  # Whether a row is all the first reviews, or a single review.
    business_path: str | None = None  # Yelp's; None looks beside the reviews.
    category: str | None = "Restaurants"  # Applies where there is a business file.


@dataclasses.dataclass(frozen=True, kw_only=True)
class ModelConfig:
    name: str = "review_centric"
    embedding_size: Count = 300  # Pretrained vectors bring their own width.
    freeze_vectors: bool = True  # Applies to pretrained vectors only.
    embeddings_from: str | None = None  # A checkpoint whose token vectors start the table.
    hidden_size: Count = 256  # Per direction.
    layers: Count | None = None  # None takes the model's own: 2 for the centric ones, else 1.
    heads: Count = 1
    dropout: Annotated[float, Fraction] = 0.0
    summary_dropout: Annotated[float, Fraction] = 0.0  # The share blanked in training.
    # With a teacher: its share of a rated review's loss, and how far both sides are softened.
    teacher_weight: Annotated[float, Share] = 0.9
    teacher_temperature: Annotated[float, Positive] = 1.0
    # The next two select the published code's form where it departs from the paper.
    residual: Literal["states", "query"] = "states"
    project_between_layers: bool = False
    attention_rows: Count = 4  # Self-attention's r, and the weight of its penalty.
    attention_penalty: Annotated[float, NonNegative] = 0.01
    extractive_weight: Annotated[float, NonNegative] = 1.0  # Of hard attention's extra loss.
    beam_size: Count = 4  # The pointer-generator's, as is the next.
    coverage_after_epochs: Annotated[float, NonNegative] = 0.0
    pretrained: str | None = None  # A transformer's checkpoint: a Hugging Face name or a folder.
    attention_window: Even | None = None  # Longformer's. None takes the checkpoint's, or 512.


@dataclasses.dataclass(frozen=True, kw_only=True)
class TeacherConfig:
    run: str | None = None  # A finished classifier, whose probabilities the model learns.
    config: str | None = None  # Without `run`, this config is trained first, on the same reviews.
    # More text for the teacher to rate: a file of reviews, and copies pieced together at random.
    unlabelled_path: str | None = None
    augmented_copies: Annotated[int, NonNegative] = 0

    def __bool__(self) -> bool:
        return bool(self.run or self.config)


@dataclasses.dataclass(frozen=True, kw_only=True)
class OptimizerConfig:
    learning_rate: Annotated[float, Positive] = 3e-4
    warmup_steps: Annotated[int, NonNegative] = 0
    # Apart from the length of training, so that extending a run leaves its past as it was.
    decay_epochs: Annotated[float, Positive] | None = None
    decay_shape: Literal["linear", "cosine"] = "linear"
    final_rate_fraction: Annotated[float, Fraction] = 0.02
    weight_decay: Annotated[float, NonNegative] = 0.0
    max_gradient_norm: Annotated[float, Positive] | None = None
    average_steps: Count | None = None  # Score and keep the weights' mean over about this many.


@dataclasses.dataclass(frozen=True, kw_only=True)
class TrainConfig:
    start_from: str | None = None  # A run whose tokenizer and best weights this one starts with.
    batch_size: Count = 128  # Per update, over all devices and hosts.
    microbatches: Count = 1  # Passes that a batch is cut into, to save memory.
    epochs: Count = 10
    max_steps: Count | None = None  # Takes the place of `epochs`.
    bucket_run: Count = 4  # Consecutive steps that share a bucket, and so a dispatch.
    select_by: Literal["accuracy", "macro_f1", "mae"] = "accuracy"
    calibrate: bool = False  # Whether a classifier's probabilities take a temperature from dev.
    eval_every: Count = 100
    checkpoint_every: Count = 500
    log_every: Count = 20


@dataclasses.dataclass(frozen=True, kw_only=True)
class RuntimeConfig:
    platform: Literal["auto", "cpu", "gpu", "tpu"] = "auto"
    devices: Count | None = None  # Per host. None takes all.
    parallelism: Literal["shard_map", "pmap"] = "shard_map"
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    lstm: Literal["auto", "native", "scan", "cudnn", "fused_gpu", "fused_tpu", "reference"] = "auto"


@dataclasses.dataclass(frozen=True, kw_only=True)
class ClusterConfig:
    kind: Literal["none", "manual", "slurm", "tpu_vm"] = "none"
    # "manual" needs the next three. The other kinds find them out.
    coordinator: Address | None = None  # Where host 0 listens.
    hosts: Count | None = None
    host_index: Annotated[int, NonNegative] | None = None
    join_seconds: Count = 300
    heartbeat_seconds: Count = 60  # A host that is silent for this long is taken for dead.


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config:
    seed: Seed = 0
    data: DataConfig = DataConfig()
    model: ModelConfig = ModelConfig()
    teacher: TeacherConfig = TeacherConfig()
    optimizer: OptimizerConfig = OptimizerConfig()
    train: TrainConfig = TrainConfig()
    runtime: RuntimeConfig = RuntimeConfig()
    cluster: ClusterConfig = ClusterConfig()

    def __post_init__(self) -> None:
        check_fields(self)
        _check_cluster(self.cluster)
        data, model = self.data, self.model
        if 2 * model.hidden_size % model.heads:
            raise UserError(
                f"model.heads ({model.heads}) must divide the states' width, "
                f"twice model.hidden_size ({2 * model.hidden_size})."
            )
        if not self.teacher and (self.teacher.unlabelled_path or self.teacher.augmented_copies):
            raise UserError(
                "teacher.unlabelled_path and teacher.augmented_copies give reviews that only a "
                "teacher can rate. Pass --teacher RUN."
            )
        if data.first_reviews > data.future_reviews:
            raise UserError(
                f"data.first_reviews ({data.first_reviews}) can't exceed data.future_reviews "
                f"({data.future_reviews}), which counts them too."
            )
        if (data.dev_path or data.test_path) and not all(
            (data.path, data.dev_path, data.test_path)
        ):
            raise UserError(
                "Ready-made splits need all three of data.path, data.dev_path and "
                "data.test_path. Set data.path alone to have it split."
            )


def _check_cluster(cluster: ClusterConfig) -> None:
    fields = "cluster.coordinator, cluster.hosts and cluster.host_index"
    given = [each is not None for each in (cluster.coordinator, cluster.hosts, cluster.host_index)]
    if cluster.kind == "manual" and not all(given):
        raise UserError(f"cluster.kind=manual needs all of {fields}.")
    if cluster.kind == "none" and any(given):
        raise UserError(f"{fields} need a cluster.kind, such as manual.")
    if cluster.hosts and (cluster.host_index or 0) >= cluster.hosts:
        raise UserError(f"cluster.host_index must be from 0 to {cluster.hosts - 1}.")
