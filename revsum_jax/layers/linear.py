"""A dense layer handed over as plain arrays, which a decoder can use under any `jax.lax` loop."""

from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float


class Linear(NamedTuple):
    kernel: Float[Array, "inputs outputs"]
    bias: jax.Array | float

    def __call__(self, *inputs: jax.Array) -> jax.Array:
        """Maps the inputs, joined along their last axis."""
        return jnp.concatenate(inputs, axis=-1) @ self.kernel + self.bias


def linear(name: str, inputs: int, outputs: int, *, use_bias: bool = True) -> Linear:
    """Declares the weights in the module being run, laid out as `nn.Dense`'s are."""
    return _Weights(name=name)(inputs, outputs, use_bias)


class _Weights(nn.Module):
    @nn.compact
    def __call__(self, inputs: int, outputs: int, use_bias: bool) -> Linear:
        kernel = self.param("kernel", nn.initializers.lecun_normal(), (inputs, outputs))
        bias = self.param("bias", nn.initializers.zeros, (outputs,)) if use_bias else 0.0
        return Linear(kernel, bias)
