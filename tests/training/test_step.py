import functools

import chex
import jax
import numpy as np
import pytest

from revsum_jax.config import OptimizerConfig
from revsum_jax.corpus.arrays import encode_split
from revsum_jax.corpus.plan import Shapes
from revsum_jax.errors import UserError
from revsum_jax.kernels.compute import compute_for
from revsum_jax.layers.adapter import blank_adapter
from revsum_jax.parallel.sharding import DataParallel
from revsum_jax.reading.records import Review
from revsum_jax.training.optimizer import build_optimizer, learning_rate_schedule
from revsum_jax.training.step import mean_gradients
from revsum_jax.training.trainer import Trainer
from tests import equations
from tests.support import numbered_vocabulary, random_batch, stacked, tiny_config

# With four devices, the last has filler alone and the one before it a single review.
BATCH = random_batch([9, 1, 4, 6, 2], [4, 2, 0, 1, 3], filler=3)


def make_trainer(**overrides):
    exact = {"runtime.precision": "float32", "runtime.lstm": "scan", "model.dropout": 0.3}
    config = tiny_config(exact | {name.replace("__", "."): v for name, v in overrides.items()})
    parallel = DataParallel(config.runtime, 8)
    return Trainer(config, parallel, compute_for(config.runtime), numbered_vocabulary(), 10)


def gradients(trainer, batch, step=0, microbatches=1):
    def per_device(state, constants, batches):
        batch = jax.tree.map(lambda array: array[0], batches)
        return state, mean_gradients(trainer.model, state, constants, batch, microbatches)

    parallel = trainer.parallel
    state = parallel.replicate(trainer.initial_state()._replace(step=np.int32(step)))
    run = parallel.update_function(per_device)
    batches = jax.device_put(stacked(batch), parallel.stacked)
    return jax.device_get(run(state, trainer.constants, batches)[1])


@functools.cache
def one_device_gradients():
    return gradients(make_trainer(), BATCH)


@pytest.mark.parametrize(
    ("parallelism", "devices", "lstm"),
    [
        ("shard_map", 4, "scan"),
        ("shard_map", 8, "native"),
        ("pmap", 4, "native"),
        pytest.param("pmap", 4, "scan", marks=pytest.mark.slow),
        pytest.param("shard_map", 8, "reference", marks=pytest.mark.slow),
        pytest.param("shard_map", 2, "cudnn", marks=pytest.mark.slow),
    ],
)
def test_many_devices_give_one_devices_gradients_with_dropout(parallelism, devices, lstm, cudnn):
    trainer = make_trainer(
        runtime__parallelism=parallelism, runtime__devices=devices, runtime__lstm=lstm
    )
    chex.assert_trees_all_close(
        gradients(trainer, BATCH), one_device_gradients(), rtol=1e-4, atol=1e-5
    )


@pytest.mark.slow
def test_microbatches_give_the_whole_batchs_gradients():
    accumulated = gradients(make_trainer(runtime__devices=2), BATCH, microbatches=2)
    chex.assert_trees_all_close(accumulated, one_device_gradients(), rtol=1e-4, atol=1e-5)


def test_microbatches_must_divide_each_devices_rows():
    with pytest.raises(UserError, match=r"4 devices x train\.microbatches=3; try 60 or 72"):
        DataParallel(tiny_config({"runtime.devices": 4}).runtime, 64, 3)


def test_filler_rows_give_no_gradient():
    without_filler = jax.tree.map(lambda array: array[:5], BATCH)
    chex.assert_trees_all_close(
        gradients(make_trainer(), without_filler), one_device_gradients(), rtol=1e-4, atol=1e-5
    )


def test_each_step_has_its_own_dropout():
    assert gradients(make_trainer(), BATCH, step=1)[1].loss != one_device_gradients()[1].loss


@pytest.mark.parametrize("lstm", ["scan", "native"])
def test_loss_and_gradients_match_the_equations(lstm):
    trainer = make_trainer(
        model__dropout=0.0, model__layers=2, runtime__devices=2, runtime__lstm=lstm
    )
    actual, totals = gradients(trainer, BATCH)
    params = jax.tree.map(np.float64, jax.device_get(trainer.initial_state().params))
    loss = functools.partial(equations.summed_loss, config=trainer.model.config, batch=BATCH)
    assert totals.reviews == 5
    assert totals.loss == pytest.approx(loss(params), rel=1e-5)

    # A central difference along a random direction of each parameter in turn.
    rng = np.random.default_rng(0)
    leaves, structure = jax.tree.flatten(params)
    for index, gradient in enumerate(jax.tree.leaves(actual)):
        direction = rng.normal(size=gradient.shape)
        ends = []
        for distance in (1e-6, -1e-6):
            moved = [*leaves[:index], leaves[index] + distance * direction, *leaves[index + 1 :]]
            ends.append(loss(jax.tree.unflatten(structure, moved)) / 5)
        slope = (ends[0] - ends[1]) / 2e-6
        assert (gradient * direction).sum() == pytest.approx(slope, rel=2e-3, abs=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("parallelism", ["shard_map", "pmap"])
def test_step_donates_its_state_and_compiles_once(parallelism, caplog):
    trainer = make_trainer(runtime__parallelism=parallelism, runtime__devices=2)
    batches = jax.device_put(stacked(BATCH, BATCH), trainer.parallel.stacked)
    first = trainer.initial_state()
    state, _ = trainer.steps(first, batches, 1)
    assert all(leaf.is_deleted() for leaf in jax.tree.leaves(first.params))
    with jax.log_compiles():
        state, _ = trainer.steps(state, batches, 2)
    assert "Compiling" not in caplog.text
    assert state.step == 3


@pytest.mark.slow
def test_steps_in_one_dispatch_equal_steps_dispatched_singly():
    trainer, other = make_trainer(runtime__devices=2), random_batch([3] * 8, [2] * 8)

    def dispatch(state, count, *batches):
        batches = jax.device_put(stacked(*batches), trainer.parallel.stacked)
        return trainer.steps(state, batches, count)

    together, totals = dispatch(trainer.initial_state(), 2, BATCH, other, other)
    singly, first = dispatch(trainer.initial_state(), 1, BATCH, BATCH, BATCH)
    singly, second = dispatch(singly, 1, other, BATCH, BATCH)
    chex.assert_trees_all_equal(together, singly)
    assert totals.loss.tolist() == [first.loss[0], second.loss[0], 0]
    assert totals.reviews.tolist() == [5, 8, 0]


def test_schedule_warms_up_then_decays_to_its_floor():
    config = OptimizerConfig(learning_rate=1.0, warmup_steps=3, decay_epochs=1.3)
    rates = [float(learning_rate_schedule(config, 10)(step)) for step in (0, 1, 3, 8, 13, 99)]
    assert rates == pytest.approx([0.25, 0.5, 1.0, 0.51, 0.02, 0.02])
    assert learning_rate_schedule(OptimizerConfig(), 10)(10**6) == 3e-4


def test_cosine_decay_follows_half_a_wave():
    config = OptimizerConfig(
        learning_rate=2.0, warmup_steps=4, decay_epochs=1, decay_shape="cosine"
    )
    rates = [float(learning_rate_schedule(config, 10)(step)) for step in (4, 6, 7, 10, 99)]
    assert rates == pytest.approx([2 * (0.02 + 0.98 * wave) for wave in (1, 0.75, 0.5, 0, 0)])


def test_scoring_on_cpu_devices_queues_no_collective_behind_another():
    trainer, vocabulary = make_trainer(runtime__devices=2), numbered_vocabulary()
    gather, events = trainer.parallel.to_every_device, []

    class Pending:
        def __init__(self, outputs):
            events.append("queued")
            self.outputs = gather(outputs)

        def block_until_ready(self):
            events.append("done")
            return self.outputs.block_until_ready()

    trainer.parallel.to_every_device = Pending
    split = encode_split(vocabulary, [Review("1 2 3", "4", 5)] * 24)
    trainer.predict(trainer.initial_state().params, split, Shapes.of(8, (), vocabulary))
    assert events == ["queued", "done"] * 3


def test_weight_decay_spares_biases_and_scales():
    optimizer = build_optimizer(OptimizerConfig(learning_rate=0.1, weight_decay=0.5), 10)
    params = {"layer": dict.fromkeys(["kernel", "bias", "scale"], np.float32(2))}
    zeros = jax.tree.map(np.zeros_like, params)
    updates, _ = optimizer.update(zeros, optimizer.init(params), params)
    assert jax.tree.map(float, updates["layer"]) == pytest.approx(
        {"kernel": -0.1, "bias": 0, "scale": 0}
    )


def test_weight_decay_moves_nothing_of_an_adapter_but_its_kernel():
    optimizer = build_optimizer(OptimizerConfig(learning_rate=0.1, weight_decay=0.5), 10)
    params = jax.tree.map(np.ones_like, blank_adapter(6))
    updates, _ = optimizer.update(blank_adapter(6), optimizer.init(params), params)
    assert [name for name, update in updates.items() if update.any()] == ["kernel"]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"runtime.platform": "gpu"}, "runtime.platform=gpu, but JAX has no such device"),
        ({"runtime.devices": 9}, "JAX sees 8"),
        ({"runtime.devices": 3}, "doesn't divide among 3 devices; try 63 or 66"),
    ],
)
def test_devices_that_cannot_be_had_are_refused(overrides, message):
    with pytest.raises(UserError, match=message):
        DataParallel(tiny_config(overrides).runtime, 64)
