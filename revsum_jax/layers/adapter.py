"""A small ordinal head that corrects a star-rating model for a user's reviews."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Scalar

from revsum_jax.batch import STARS, AnyArray
from revsum_jax.layers import Tree

# How far a unit of the kernel moves a logit: for the constant, for one deviation of each of the
# model's logits, and for one of all its states together. The penalty holds the last back most.
_CONSTANT_REACH, _LOGIT_REACH, _STATES_REACH = 2.0, 0.2, 0.5


class Adapter(nn.Module):
    """An encoding is the model's five logits, and then the mean of its states."""

    @nn.compact
    def __call__(
        self, encoding: Float[Array, "batch features"]
    ) -> tuple[Float[Array, "batch stars"], Scalar]:
        """The corrected logits, and half the kernel's squared distance from where it started."""
        params = {
            name: self.param(name, nn.initializers.zeros, zeros.shape)
            for name, zeros in blank_adapter(encoding.shape[1]).items()
        }
        kernel = params.pop("kernel")
        fixed = jax.lax.stop_gradient(params)
        inputs = (encoding - fixed["centre"]) * fixed["scale"]
        # One output for each step up from a rating, so that neighbouring ratings share evidence.
        steps = jnp.dot(inputs, kernel[1:], precision="highest") + _CONSTANT_REACH * kernel[0]
        logits = encoding[:, :STARS] + jnp.pad(steps.cumsum(axis=1), ((0, 0), (1, 0)))
        return logits, jnp.square(kernel - fixed["anchor"]).sum() / 2


def blank_adapter(features: int) -> Tree:
    """It changes nothing."""
    kernel, vector = (1 + features, STARS - 1), (features,)
    shapes = {"kernel": kernel, "anchor": kernel, "centre": vector, "scale": vector}
    return {name: np.zeros(shape, np.float32) for name, shape in shapes.items()}


def anchored(adapter: Tree, encodings: AnyArray | None) -> Tree:
    """The same function, ready to learn from `encodings`. A blank one takes their scale."""
    if encodings is not None and not adapter["scale"].any():
        states = encodings.shape[1] - STARS
        reach = np.repeat([_LOGIT_REACH, _STATES_REACH / states**0.5], [STARS, states])
        # Where the reviews are all alike, the floor keeps others from being far out of range.
        scale = reach / np.maximum(encodings.std(axis=0, dtype=np.float64), 0.05)
        adapter = adapter | {"centre": encodings.mean(axis=0, dtype=np.float64), "scale": scale}
    return jax.tree.map(np.float32, adapter | {"anchor": adapter["kernel"]})


def as_it_started(adapter: Tree) -> Tree:
    return adapter | {"kernel": adapter["anchor"]}
