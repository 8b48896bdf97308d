"""What a config file needs to define a model of its own."""

from revsum_jax.batch import Batch
from revsum_jax.layers.masking import average_pool, max_pool, softmax_over_time
from revsum_jax.models.base import Pretrained, Recurrent
from revsum_jax.models.classifier import Classifier, Rating
from revsum_jax.models.regressors import Estimate, Regressor
from revsum_jax.tasks.registry import register_model

__all__ = [
    "Batch",
    "Classifier",
    "Estimate",
    "Pretrained",
    "Rating",
    "Recurrent",
    "Regressor",
    "average_pool",
    "max_pool",
    "register_model",
    "softmax_over_time",
]
