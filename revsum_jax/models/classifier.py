"""What all classifiers share: equations 5 and 6, and learning from a teacher."""

from collections.abc import Mapping
from typing import ClassVar, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float, Int, Scalar

from revsum_jax.batch import STARS, UNRATED, AnyArray, Batch
from revsum_jax.config import ModelConfig
from revsum_jax.models.base import Model, Objective, Text


class Rating(NamedTuple):
    """What a classifier makes of a batch. Under `jit`, a part that goes unused costs nothing."""

    logits: Float[Array, "batch stars"]
    # By a title and the text that it lies over.
    attention: Mapping[tuple[str, Text], Float[Array, "_time batch _heads"]] = {}
    extra_loss: Float[Array, " batch"] | float = 0.0
    summary: Int[Array, "batch time"] | None = None  # As from `MultiTask.summarize`.


class Classifier(Model):
    """A subclass defines `__call__` alone."""

    reported = ("accuracy",)
    rating_loss_weight: ClassVar[float] = 1.0

    def __call__(self, batch: Batch, *, train: bool) -> Rating:
        raise NotImplementedError

    @property
    def reads_summary(self) -> bool:
        """The real one, when it predicts."""
        return True

    @property
    def rates_the_summary(self) -> bool:
        """Whether it pools over the summary alone, and so has nothing to go on without one."""
        return False

    def classify(self, features: Float[Array, "*rows features"]) -> Float[Array, "*rows stars"]:
        """Equation 5, up to the softmax."""
        return nn.Dense(STARS, name="classifier")(features)

    def objective(self, batch: Batch, epochs_done: Scalar) -> Objective:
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

    def predict(self, batch: Batch) -> Float[Array, "batch stars"]:
        """Log-probabilities."""
        return jax.nn.log_softmax(self(batch, train=False).logits)

    def attention(self, batch: Batch) -> dict[tuple[str, Text], jax.Array]:
        return dict(self(batch, train=False).attention)


def rating_loss(
    logits: Float[Array, "batch stars"], labels: Int[AnyArray, " batch"]
) -> Float[Array, " batch"]:
    """Equation 6."""
    return optax.softmax_cross_entropy_with_integer_labels(logits, labels)


def student_loss(
    config: ModelConfig,
    logits: Float[Array, "batch stars"],
    labels: Int[AnyArray, " batch"],
    teacher_logits: Float[Array, "batch stars"],
) -> Float[Array, " batch"]:
    """Distillation (Hinton et al. 2015). An UNRATED review has only the teacher's term."""
    temperature = config.teacher_temperature
    softened = jax.nn.softmax(teacher_logits / temperature)
    # The square keeps the gradient's size from depending on the temperature.
    taught = temperature**2 * optax.kl_divergence(
        jax.nn.log_softmax(logits / temperature), softened
    )
    weight = jnp.where(labels == UNRATED, 1, config.teacher_weight)
    return weight * taught + (1 - weight) * rating_loss(logits, jnp.maximum(labels, 0))
