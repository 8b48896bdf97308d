"""Weight averaging. The run's parameters are the average, so nothing downstream knows of it."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax

_EARLY_SHARE = 0.1  # Of the steps so far: the longest that the average looks back.


class AveragingState(NamedTuple):
    step: jax.Array
    iterate: optax.Params  # The weights that the inner optimiser moves.
    inner: optax.OptState


def averaged(inner: optax.GradientTransformation, steps: int) -> optax.GradientTransformation:
    """Keeps the parameters at an exponential average of `inner`'s last `steps` iterates.

    Gradients must be taken at `iterate_of` the state.
    """

    def init(params: optax.Params) -> AveragingState:
        iterate = jax.tree.map(jnp.copy, params)  # Both are donated.
        return AveragingState(jnp.zeros((), jnp.int32), iterate, inner.init(params))

    def update(
        gradients: optax.Updates, state: AveragingState, params: optax.Params
    ) -> tuple[optax.Updates, AveragingState]:
        updates, inner_state = inner.update(gradients, state.inner, state.iterate)
        iterate = optax.apply_updates(state.iterate, updates)
        window = jnp.minimum(steps, 1 + _EARLY_SHARE * state.step)
        towards = jax.tree.map(lambda new, mean: (new - mean) / window, iterate, params)
        return towards, AveragingState(state.step + 1, iterate, inner_state)

    return optax.GradientTransformation(init, update)


def iterate_of(params: optax.Params, state: optax.OptState) -> optax.Params:
    return state.iterate if isinstance(state, AveragingState) else params
