"""What the trainer asks of any model, and what all classifiers share."""

from collections.abc import Mapping
from typing import ClassVar, Literal, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp

from revsum_jax.batch import STARS, UNRATED, Batch, Tokens
from revsum_jax.config import ModelConfig
from revsum_jax.kernels import Inputs, States
from revsum_jax.kernels.interface import as_array
from revsum_jax.layers.bilstm import BiLSTM, Compute
from revsum_jax.layers.dropout import RowDropout
from revsum_jax.layers.embedding import Embedding
from revsum_jax.layers.transformer import Encoder, with_ends
from revsum_jax.models.losses import rating_loss, student_loss
from revsum_jax.pretrained.architecture import Architecture

Text = Literal["review", "summary", "joint"]


def tokens_of(batch: Batch, text: Text) -> Tokens:
    """The "joint" text is the review followed at once by the summary."""
    return joined(batch.review, batch.summary) if text == "joint" else getattr(batch, text)


def joined(first: Tokens, second: Tokens) -> Tokens:
    """Each row's two texts, with no padding between them."""
    both = jnp.concatenate([first.ids, second.ids], axis=1)
    places, ends = jnp.arange(both.shape[1]), first.lengths[:, None]
    places = jnp.where(places < ends, places, places - ends + first.ids.shape[1])
    ids = jnp.take_along_axis(both, places, axis=1, mode="clip")
    return Tokens(ids, first.lengths + second.lengths)


class Objective(NamedTuple):
    """Per review, so that a batch can be cut anywhere. Each is float32[batch]."""

    loss: jax.Array
    reported: dict[str, jax.Array]  # Averaged into the training log.


class Model(nn.Module):
    config: ModelConfig
    embedding: Embedding
    compute: Compute
    architecture: Architecture | None  # For a `pretrained` model.

    default_layers: ClassVar[int] = 1
    reported: ClassVar[tuple[str, ...]] = ()  # The keys of `Objective.reported`.
    writes_summaries: ClassVar[bool] = False
    needs_summaries: ClassVar[bool] = False  # In training.
    pretrained: ClassVar[bool] = False  # Whether it starts from `model.pretrained`.
    sliding_window: ClassVar[bool] = False

    @property
    def layers(self) -> int:
        if self.architecture:
            return self.architecture.layers
        return self.config.layers or self.default_layers

    @property
    def padding_is_free(self) -> bool:
        """Whether a batch takes as long at any width, so that one compiled program serves all."""
        return False

    def objective(self, batch: Batch, epochs_done: jax.Array) -> Objective:
        """In training mode."""
        raise NotImplementedError

    def predict(self, batch: Batch) -> jax.Array:
        """One row per review, for the model's task to score."""
        raise NotImplementedError

    def summarize(self, batch: Batch) -> jax.Array:
        """int32[batch, tokens], filled up with end tokens. For a model that `writes_summaries`."""
        raise NotImplementedError

    def bilstm(
        self, name: str, inputs: Inputs, lengths: jax.Array, batch: Batch, *, train: bool
    ) -> States:
        """Equation 1, then dropout."""
        states = BiLSTM(self.config.hidden_size, self.compute, name=name)(inputs, lengths)
        dropout = RowDropout(self.config.dropout, name=f"{name}_dropout")
        return dropout(states, jnp.asarray(batch.rows), train=train)

    def encode(self, text: Text, batch: Batch, *, train: bool) -> tuple[jax.Array, jax.Array]:
        """A text's [time, batch, 2 * hidden] states from a stack of BiLSTMs, and its lengths."""
        ids, lengths = map(jnp.asarray, tokens_of(batch, text))
        return self.stacked_bilstms(text, self.embedding(ids), lengths, batch, train=train), lengths

    def stacked_bilstms(
        self, text: Text, inputs: Inputs, lengths: jax.Array, batch: Batch, *, train: bool
    ) -> jax.Array:
        for layer in range(self.layers):
            inputs = self.bilstm(f"{text}_lstm_{layer}", inputs, lengths, batch, train=train)
        return as_array(inputs)

    def transform(
        self, batch: Batch, presence: jax.Array | None = None, *, train: bool
    ) -> tuple[jax.Array, jax.Array]:
        """The pretrained `Encoder` over the review, between a start and an end token."""
        assert self.architecture
        ids, lengths = map(jnp.asarray, with_ends(batch.review, self.architecture))
        embedded = as_array(self.embedding(ids))
        if presence is not None:
            inside = jnp.arange(presence.shape[1]) < batch.review.lengths[:, None]
            scales = jnp.pad(jnp.where(inside, presence, 1), ((0, 0), (1, 1)), constant_values=1)
            embedded *= scales.T[..., None]
        encoder = Encoder(
            self.architecture, self.compute.dtype, self.config.dropout, name="encoder"
        )
        return encoder(embedded, lengths, jnp.asarray(batch.rows), train=train)


class Rating(NamedTuple):
    """What a classifier makes of a batch. Under `jit`, a part that goes unused costs nothing."""

    logits: jax.Array  # float32[batch, stars]
    # float32[time, batch, heads], by a title and the text that it lies over.
    attention: Mapping[tuple[str, Text], jax.Array] = {}
    extra_loss: jax.Array | float = 0.0  # Per review.
    summary: jax.Array | None = None  # As from `Model.summarize`.


class Classifier(Model):
    """A subclass defines `__call__` alone."""

    reported = ("accuracy",)
    rating_loss_weight: ClassVar[float] = 1.0

    def __call__(self, batch: Batch, *, train: bool) -> Rating:
        raise NotImplementedError

    @property
    def reads_summary(self) -> bool:
        """When it predicts. A model that writes summaries goes by its own."""
        return not self.writes_summaries

    @property
    def rates_the_summary(self) -> bool:
        """Whether it pools over the summary alone, and so has nothing to go on without one."""
        return False

    def classify(self, features: jax.Array) -> jax.Array:
        """Equation 5, up to the softmax."""
        return nn.Dense(STARS, name="classifier")(features)

    def objective(self, batch: Batch, epochs_done: jax.Array) -> Objective:
        rating, labels = self(batch, train=True), batch.labels
        if batch.teacher is None:
            loss = rating_loss(rating.logits, labels)
        else:
            has_summary = (batch.summary.lengths[:, None] > 0) & self.reads_summary
            answers = jnp.asarray(batch.teacher, jnp.float32)
            teacher = jnp.where(has_summary, answers[:, 0], answers[:, 1])
            loss = student_loss(self.config, rating.logits, labels, teacher)
            labels = jnp.where(labels == UNRATED, teacher.argmax(axis=-1), labels)
        correct = rating.logits.argmax(axis=-1) == labels
        return Objective(self.rating_loss_weight * loss + rating.extra_loss, {"accuracy": correct})

    def predict(self, batch: Batch) -> jax.Array:
        """float32[batch, stars] log-probabilities."""
        return jax.nn.log_softmax(self(batch, train=False).logits)

    def attention(self, batch: Batch) -> dict[tuple[str, Text], jax.Array]:
        return dict(self(batch, train=False).attention)
