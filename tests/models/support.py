import jax
import jax.numpy as jnp
import numpy as np

from revsum_jax.config import ModelConfig
from revsum_jax.kernels.compute import Compute
from revsum_jax.kernels.xla import scan
from revsum_jax.models.base import param_shapes
from revsum_jax.tasks.registry import build_model
from tests.support import numbered_vocabulary

SMALL = ModelConfig(embedding_size=5, hidden_size=4, heads=2)
FLOAT32 = Compute(scan.bilstm, jnp.float32)


def randomized(config, compute=FLOAT32, vocab_size=30, seed=0):
    """Every parameter is random, so that a forgotten bias or scale would show."""
    model, _ = build_model(config, numbered_vocabulary(vocab_size), compute)
    rng = np.random.default_rng(seed)
    shapes = param_shapes(model)
    return model, jax.tree.map(lambda leaf: rng.normal(0, 0.7, leaf.shape), shapes)


def texts_of(batch):
    """Each row's review and summary, without padding."""
    review, summary = batch.review, batch.summary
    return [
        (review.ids[row, : review.lengths[row]], summary.ids[row, : summary.lengths[row]])
        for row in range(len(batch.rows))
    ]
