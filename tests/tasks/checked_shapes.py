"""A program that traces every model with each annotation checked. The hook must come first."""

import jaxtyping
import pytest

packages = [f"revsum_jax.{name}" for name in ("layers", "models", "kernels.dropout")]
with jaxtyping.install_import_hook(packages, "beartype.beartype"):
    import jax.numpy as jnp

    from revsum_jax.config import ModelConfig
    from revsum_jax.kernels import BACKENDS
    from revsum_jax.kernels.compute import Compute
    from revsum_jax.layers.masking import max_pool
    from revsum_jax.tasks.registry import BUILT_IN
    from tests.tasks.every_model import trace

sizes = {"embedding_size": 7, "hidden_size": 11, "heads": 2, "dropout": 0.1}
for name in BUILT_IN:
    trace(ModelConfig(name=name, **sizes))
trace(ModelConfig(**sizes), Compute(BACKENDS["native"].bilstm, jnp.float32))
with pytest.raises(jaxtyping.TypeCheckError):
    max_pool(jnp.ones((3, 9, 4)), jnp.ones(3, int))  # Batch-major.
