"""A classifier's loss for each review: equation 6, and the optional terms beside it."""

import jax
import jax.numpy as jnp
import optax

from revsum_jax.batch import STARS, UNRATED, Array
from revsum_jax.config import ModelConfig


def rating_loss(config: ModelConfig, logits: jax.Array, labels: Array) -> jax.Array:
    loss = optax.softmax_cross_entropy_with_integer_labels(logits, labels)  # Equation 6.
    return loss + _ordinal_loss(config, logits, jax.nn.one_hot(labels, STARS))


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
    taught += _ordinal_loss(config, logits, jax.nn.softmax(teacher_logits))
    rated = rating_loss(config, logits, jnp.maximum(labels, 0))
    weight = jnp.where(labels == UNRATED, 1, config.teacher_weight)
    return weight * taught + (1 - weight) * rated


def _ordinal_loss(config: ModelConfig, logits: jax.Array, target: jax.Array) -> jax.Array | float:
    """The ranked probability score, which is least at the true probabilities too."""
    if not config.ordinal_weight:
        return 0.0
    gaps = jnp.cumsum(jax.nn.softmax(logits) - target, axis=-1)
    return config.ordinal_weight * jnp.square(gaps).sum(axis=-1)
