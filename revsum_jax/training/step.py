"""What one device does in a training step, with its collectives over the data axis."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax

from revsum_jax.batch import FILLER_ROW, AnyArray, Batch
from revsum_jax.layers import Tree
from revsum_jax.models.base import Model
from revsum_jax.parallel.sharding import AXIS
from revsum_jax.training.optimizer import iterate_of


class TrainState(NamedTuple):
    step: AnyArray  # int32[], the updates made so far.
    params: Tree
    opt_state: optax.OptState


class Constants(NamedTuple):
    """Passed as arguments, since a closure would bake them into each compiled program."""

    dropout_key: jax.Array  # Its raw data: across hosts, `pmap` takes a typed key via the host.
    frozen: Tree  # The model's variables besides "params".
    steps_per_epoch: AnyArray


class Totals(NamedTuple):
    """Sums over a batch's real rows, to be divided when they are reported."""

    loss: jax.Array
    reviews: jax.Array
    reported: dict[str, jax.Array]


def train_steps(
    model: Model,
    optimizer: optax.GradientTransformation,
    microbatches: int,
    state: TrainState,
    constants_and_count: tuple[Constants, jax.Array],
    batches: Batch,
) -> tuple[TrainState, Totals]:
    """Trains on the first `count` of the stacked batches, and returns each step's totals.

    The count is not static, so a bucket compiles once, and a step's arithmetic is the same
    however the steps are grouped: resuming depends on that.
    """
    constants, count = constants_and_count

    def step(index: jax.Array, carry: tuple[TrainState, Totals]) -> tuple[TrainState, Totals]:
        state, history = carry
        batch = jax.tree.map(lambda stacked: stacked[index], batches)
        gradients, totals = mean_gradients(model, state, constants, batch, microbatches)
        updates, opt_state = optimizer.update(gradients, state.opt_state, state.params)
        state = TrainState(state.step + 1, optax.apply_updates(state.params, updates), opt_state)
        return state, jax.tree.map(lambda past, new: past.at[index].set(new), history, totals)

    zeros = jnp.zeros(len(batches.rows))
    history = Totals(zeros, zeros, dict.fromkeys(model.reported, zeros))
    return jax.lax.fori_loop(0, count, step, (state, history))


def mean_gradients(
    model: Model, state: TrainState, constants: Constants, batch: Batch, microbatches: int = 1
) -> tuple[Tree, Totals]:
    """The gradient of the mean loss over all devices' real rows."""
    dropout_key = jax.random.fold_in(jax.random.wrap_key_data(constants.dropout_key), state.step)
    batch = drop_summaries(model.config.summary_dropout, dropout_key, batch)
    epochs_done = state.step / constants.steps_per_epoch

    def summed_loss(params: Tree, batch: Batch) -> tuple[jax.Array, Totals]:
        variables, rngs = {"params": params, **constants.frozen}, {"dropout": dropout_key}
        per_review = model.apply(variables, batch, epochs_done, method="objective", rngs=rngs)
        real = jnp.not_equal(batch.rows, FILLER_ROW)
        loss, reported = jax.tree.map(lambda values: values.sum(where=real), per_review)
        return loss, Totals(loss, real.sum(), reported)

    params = iterate_of(state.params, state.opt_state)
    # In parts, so that one part's activations are held at once.
    part = len(batch.rows) // microbatches if microbatches > 1 else None
    sums = optax.microbatch(jax.grad(summed_loss, has_aux=True), argnums=1, microbatch_size=part)
    gradients, totals = _sum_over_devices(*sums(params, batch))
    return jax.tree.map(lambda gradient: gradient / totals.reviews, gradients), totals


def _sum_over_devices(gradients: Tree, totals: Totals) -> tuple[Tree, Totals]:
    """In one all-reduce, which XLA makes only of arrays of one type."""
    tree = gradients, totals
    sums = jax.lax.psum(optax.tree.cast(tree, jnp.float32), AXIS)
    return optax.tree.cast_like(sums, tree)


def predict_batch(model: Model, variables: Tree, constants: Constants, batch: Batch) -> Any:
    return model.apply(variables | constants.frozen, batch, method="predict")


def drop_summaries(rate: float, key: jax.Array, batch: Batch) -> Batch:
    """Blanks them at random. As in dropout, a row's draw follows from its own index."""
    if not rate:
        return batch
    key = jax.random.fold_in(key, 0)  # Apart from the draws of the model's dropout.
    blank = jax.vmap(lambda row: jax.random.bernoulli(jax.random.fold_in(key, row), rate))
    lengths = jnp.where(blank(jnp.asarray(batch.rows)), 0, batch.summary.lengths)
    return batch._replace(summary=batch.summary._replace(lengths=lengths))
