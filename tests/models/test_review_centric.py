import dataclasses

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from revsum_jax.batch import Tokens
from revsum_jax.config import ModelConfig
from revsum_jax.errors import UserError
from revsum_jax.kernels import BACKENDS
from revsum_jax.kernels.compute import Compute
from revsum_jax.kernels.xla import scan
from revsum_jax.layers.dropout import RowDropout
from revsum_jax.models.base import initial_params, param_shapes
from revsum_jax.tasks.registry import build_model
from tests import equations
from tests.models.support import FLOAT32, SMALL, randomized
from tests.support import numbered_vocabulary, random_batch

BATCH = random_batch([9, 1, 4, 6], [4, 2, 0, 1])


def model_with_random_params(config, compute=FLOAT32):
    model, params = randomized(config, compute)

    @jax.jit
    def logits(batch, key=None):
        variables, rngs = {"params": jax.device_put(params)}, {"dropout": key}
        return model.apply(
            variables, batch, train=key is not None, rngs=None if key is None else rngs
        ).logits

    return logits, params


@pytest.mark.parametrize(
    "options",
    [{}, {"heads": 1, "layers": 3}, {"residual": "query"}, {"project_between_layers": True}],
    ids=str,
)
@pytest.mark.parametrize("lstm", ["scan", "native"])
def test_matches_the_equations(options, lstm):
    config = dataclasses.replace(SMALL, **options)
    logits, params = model_with_random_params(config, Compute(BACKENDS[lstm].bilstm, jnp.float32))
    expected = equations.batch_probabilities(params, config, BATCH)
    np.testing.assert_allclose(jax.nn.softmax(logits(BATCH)), expected, atol=1e-5)


def test_mixed_precision_stays_close_to_the_equations():
    logits, params = model_with_random_params(SMALL, Compute(scan.bilstm, jnp.bfloat16))
    assert logits(BATCH).dtype == jnp.float32
    expected = equations.batch_probabilities(params, SMALL, BATCH)
    np.testing.assert_allclose(jax.nn.softmax(logits(BATCH)), expected, atol=2e-2)


def test_batch_mates_and_padding_change_nothing_even_under_dropout():
    logits, _ = model_with_random_params(dataclasses.replace(SMALL, dropout=0.3))
    alone = jax.tree.map(lambda array: array[2:3], BATCH)
    alone = alone._replace(review=Tokens(alone.review.ids[:, :4], alone.review.lengths))
    key = jax.random.key(1)
    np.testing.assert_allclose(logits(alone, key)[0], logits(BATCH, key)[2], atol=1e-5)
    assert abs(logits(BATCH, key) - logits(BATCH, jax.random.key(2))).max() > 0.01


def test_every_back_end_starts_from_the_same_parameters():
    def start(compute):
        return initial_params(
            build_model(SMALL, numbered_vocabulary(), compute)[0], jax.random.key(0)
        )

    native = Compute(BACKENDS["native"].bilstm, jnp.float32)
    chex.assert_trees_all_equal(start(native), start(FLOAT32))


def test_empty_texts_are_finite_but_an_id_past_the_table_is_not():
    logits, _ = model_with_random_params(SMALL)
    batch = random_batch([0, 0, 3, 3], [0, 2, 0, 2])
    batch.review.ids[3, 1] = 30
    assert np.isfinite(logits(batch)).all(axis=1).tolist() == [True, True, True, False]


def test_dropout_has_its_rate_and_a_mask_per_row():
    dropped = RowDropout(0.2).apply(
        {}, jnp.ones((200, 3, 51)), jnp.array([5, 6, 5]), train=True, rngs=jax.random.key(0)
    )
    assert set(np.unique(dropped)) == {0, 1.25}
    kept = np.asarray(dropped > 0)
    assert kept[:, :2].mean() == pytest.approx(0.8, abs=0.01)
    np.testing.assert_array_equal(kept[:, 0], kept[:, 2])
    # Independent: between rows, and between features, and between positions.
    assert (kept[:, 0] & kept[:, 1]).mean() == pytest.approx(0.64, abs=0.02)
    assert (kept[:, :2, :25] & kept[:, :2, 26:]).mean() == pytest.approx(0.64, abs=0.02)
    assert (kept[..., :-1] & kept[..., 1:]).mean() == pytest.approx(0.64, abs=0.02)
    assert (kept[:-1] & kept[1:]).mean() == pytest.approx(0.64, abs=0.02)


def test_the_papers_sizes_give_the_expected_parameter_count():
    vocabulary = dataclasses.replace(numbered_vocabulary(10), vectors=np.zeros((10, 300)))
    model, _ = build_model(ModelConfig(), vocabulary, FLOAT32)
    shapes = param_shapes(model)
    lstms = sum(2 * 1024 * (features + 256 + 1) for features in (300, 300, 512))
    attentions = 2 * (3 * 512 * 512 + 2 * 512)
    assert sum(leaf.size for leaf in jax.tree.leaves(shapes)) == lstms + attentions + 513 * 5


def test_unknown_name_lists_the_known_ones():
    with pytest.raises(UserError, match=r"model\.name must be one of review_centric"):
        build_model(ModelConfig(name="bert"), numbered_vocabulary(), FLOAT32)
