"""What one device does in a training step, with its collectives over the data axis."""

from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax

from revsum_jax.batch import FILLER_ROW, Array, Batch
from revsum_jax.models import Tree, apply_model
from revsum_jax.training.sharding import AXIS


class TrainState(NamedTuple):
    step: Array  # int32[], the updates made so far.
    params: Tree
    opt_state: optax.OptState


class Constants(NamedTuple):
    """Passed as arguments, since a closure would bake them into each compiled program."""

    dropout_key: jax.Array
    frozen: Tree  # The model's variables besides "params".


class Totals(NamedTuple):
    """Sums over a batch's real rows, to be divided when they are reported."""

    loss: jax.Array
    correct: jax.Array
    reviews: jax.Array


def train_step(
    model: nn.Module,
    optimizer: optax.GradientTransformation,
    state: TrainState,
    constants: Constants,
    batch: Batch,
) -> tuple[TrainState, Totals]:
    gradients, totals = mean_gradients(model, state, constants, batch)
    updates, opt_state = optimizer.update(gradients, state.opt_state, state.params)
    return TrainState(state.step + 1, optax.apply_updates(state.params, updates), opt_state), totals


def mean_gradients(
    model: nn.Module, state: TrainState, constants: Constants, batch: Batch
) -> tuple[Tree, Totals]:
    """The gradient of the mean loss over all devices' real rows."""
    real = jnp.not_equal(batch.rows, FILLER_ROW)
    dropout_key = jax.random.fold_in(constants.dropout_key, state.step)

    def summed_loss(params: Tree) -> tuple[jax.Array, Totals]:  # Equation 6.
        logits = apply_model(model, params, constants.frozen, batch, dropout_key)
        losses = optax.softmax_cross_entropy_with_integer_labels(logits, batch.labels)
        loss = losses.sum(where=real)
        return loss, Totals(
            loss, (jnp.argmax(logits, -1) == batch.labels).sum(where=real), real.sum()
        )

    # `shard_map` would sum a replicated parameter's gradient by itself, and `pmap` would not.
    # Marked as this device's own, the parameters get one explicit sum under both.
    own_params = jax.lax.pcast(state.params, AXIS, to="varying")
    gradients, totals = jax.lax.psum(jax.grad(summed_loss, has_aux=True)(own_params), AXIS)
    return jax.tree.map(lambda gradient: gradient / totals.reviews, gradients), totals


def log_probabilities(
    model: nn.Module, params: Tree, constants: Constants, batch: Batch
) -> jax.Array:
    return jax.nn.log_softmax(apply_model(model, params, constants.frozen, batch))
