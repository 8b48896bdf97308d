import dataclasses

import jax
import jax.numpy as jnp

from revsum_jax.layers.transformer import Architecture
from revsum_jax.models.base import initial_params
from revsum_jax.tasks.registry import build_model
from tests.models.support import FLOAT32
from tests.support import numbered_vocabulary, random_batch

SIZES = Architecture(
    **{"vocab_size": 30, "features": 6, "inner_features": 7, "layers": 2, "heads": 2},
    **{"positions": 40, "token_types": 2, "epsilon": 1e-12, "start_id": 0, "end_id": 2},
)


def trace(config, compute=FLOAT32):
    """The shapes that each of a model's methods gives. Nothing is compiled."""
    sizes = SIZES.as_longformer(40, 4) if config.name == "longformer" else SIZES
    vocabulary = dataclasses.replace(numbered_vocabulary(), architecture=sizes)
    model, _ = build_model(config, vocabulary, compute)

    def outputs(batch, key):
        variables, rngs = {"params": initial_params(model, key)}, {"dropout": key}
        methods = [name for name in ("predict", "summarize", "attention") if hasattr(model, name)]
        loss = model.apply(variables, batch, jnp.zeros(()), method="objective", rngs=rngs)
        return {"loss": loss} | {x: model.apply(variables, batch, method=x) for x in methods}

    batch = random_batch([9, 1, 4], [4, 2, 0])._replace(rating_shares=jnp.ones((3, 5)))
    return jax.eval_shape(outputs, batch, jax.random.key(0))
