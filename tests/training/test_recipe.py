import chex
import jax
import numpy as np
import optax
import pytest

from revsum_jax.training.optimizer import averaged, iterate_of
from revsum_jax.training.step import drop_summaries
from tests.support import random_batch


def test_averaging_leaves_the_descent_alone_and_keeps_its_moving_mean():
    optimizer, params = averaged(optax.sgd(0.1), steps=3), np.float32(1)
    state, plain, mean = optimizer.init(params), 1.0, 1.0
    for step in range(30):
        updates, state = optimizer.update(iterate_of(params, state), state, params)  # Of x**2 / 2.
        params, plain = optax.apply_updates(params, updates), 0.9 * plain
        share = max(1 / 3, 10 / (10 + step))
        mean = share * plain + (1 - share) * mean
        assert (iterate_of(params, state), params) == pytest.approx((plain, mean), rel=1e-5)


def test_summaries_are_blanked_at_the_rate_whatever_the_batch_mates():
    batch = random_batch([5] * 2000, [3] * 2000)
    noisy = drop_summaries(0.3, jax.random.key(0), batch)
    assert set(noisy.summary.lengths.tolist()) == {0, 3}
    assert (noisy.summary.lengths == 0).mean() == pytest.approx(0.3, abs=0.03)
    chex.assert_trees_all_equal(noisy.review, batch.review)

    some = drop_summaries(0.3, jax.random.key(0), jax.tree.map(lambda x: x[::-7], batch))
    np.testing.assert_array_equal(some.summary.lengths, noisy.summary.lengths[::-7])
