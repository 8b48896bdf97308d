"""A classifier's loss for each review, from its rating alone or with a teacher."""

import jax
import jax.numpy as jnp
import optax

from revsum_jax.batch import UNRATED, Array
from revsum_jax.config import ModelConfig


def rating_loss(logits: jax.Array, labels: Array) -> jax.Array:
    """Equation 6."""
    return optax.softmax_cross_entropy_with_integer_labels(logits, labels)


def student_loss(
    config: ModelConfig, logits: jax.Array, labels: Array, teacher_logits: jax.Array
) -> jax.Array:
    """Distillation (Hinton et al. 2015). An UNRATED review has only the teacher's term."""
    temperature = config.teacher_temperature
    softened = jax.nn.softmax(teacher_logits / temperature)
    # The square keeps the gradient's size from depending on the temperature.
    taught = temperature**2 * optax.kl_divergence(
        jax.nn.log_softmax(logits / temperature), softened
    )
    weight = jnp.where(labels == UNRATED, 1, config.teacher_weight)
    return weight * taught + (1 - weight) * rating_loss(logits, jnp.maximum(labels, 0))
