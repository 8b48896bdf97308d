import chex
import jax
import numpy as np
import optax
import pytest

from revsum_jax.batch import Tokens
from revsum_jax.config import ModelConfig
from revsum_jax.data import synthetic
from revsum_jax.data.tokenizers import SubwordTokenizer
from revsum_jax.training.averaging import averaged, iterate_of
from revsum_jax.training.noise import cut_in_two, with_noise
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
    config, batch = ModelConfig(summary_dropout=0.3), random_batch([5] * 2000, [3] * 2000)
    noisy = with_noise(config, None, jax.random.key(0), batch)
    assert set(noisy.summary.lengths.tolist()) == {0, 3}
    assert (noisy.summary.lengths == 0).mean() == pytest.approx(0.3, abs=0.03)
    chex.assert_trees_all_equal(noisy.review, batch.review)

    some = with_noise(config, None, jax.random.key(0), jax.tree.map(lambda x: x[::-7], batch))
    np.testing.assert_array_equal(some.summary.lengths, noisy.summary.lengths[::-7])


def test_cut_subwords_spell_the_same_text_and_fit_their_row():
    texts = [" ".join(each.review.split()[:8]) for each in synthetic.reviews(300, 0)]
    tokenizer = SubwordTokenizer.train(texts, 500, lowercase=True)
    rows = tokenizer.encode(["", *texts])
    lengths = np.array([len(row) for row in rows], np.int32)
    width = lengths.max()
    ids = np.array([row + [300] * (width - len(row)) for row in rows], np.int32)
    chosen = np.random.default_rng(0).random(ids.shape) < 0.5

    cut = jax.device_get(cut_in_two(Tokens(ids, lengths), chosen, tokenizer.halves()))
    assert cut.lengths.max() == width
    assert cut.lengths.sum() > 1.2 * lengths.sum()
    after = [row[:length].tolist() for row, length in zip(*cut, strict=True)]
    assert tokenizer.decode(after) == tokenizer.decode(rows)
