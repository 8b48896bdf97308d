import dataclasses

import jax
import numpy as np
import pytest

from revsum_jax.tasks.registry import MODELS
from tests.models import baseline_equations
from tests.models.support import SMALL, randomized, texts_of
from tests.support import random_batch

# The padding holds real ids, which the equations never see. The last three rows lack a text.
BATCH = random_batch([9, 1, 4, 6, 3, 0], [4, 2, 1, 3, 0, 2], filler=1)
BATCH.summary.ids[0, :2] = BATCH.review.ids[0, [1, 7]]  # Words in common, for hard attention,
BATCH.summary.ids[2, 3], BATCH.review.ids[2, 8] = BATCH.review.ids[2, 0], BATCH.summary.ids[2, 0]
WHOLE_ROWS = 4  # and two matches with padding, which must not count.

OPTIONS = {"attention_rows": 3, "attention_penalty": 0.3, "extractive_weight": 0.7}


def test_every_name_has_its_equations():
    decoders = {"hssc", "sahssc", "pointer_generator"}
    decsum = {"bilstm_regressor", "longformer", "extractor"}
    assert set(MODELS) == {
        *baseline_equations.BY_NAME,
        *decoders,
        *decsum,
        "stars",
        "encoder",
        "encoder_centric",
    }


@pytest.mark.parametrize(
    ("name", "layers"),
    [
        *((name, None) for name in baseline_equations.BY_NAME),
        ("joint_pool", 2),
        ("coattn_concat", 2),
    ],
)
def test_padded_rows_match_the_equations_on_their_own(name, layers):
    config = dataclasses.replace(SMALL, name=name, layers=layers, **OPTIONS)
    model, params = randomized(config)

    @jax.jit
    def run(variables, batch):
        losses = model.apply(variables, batch, 0, method="objective").loss
        return model.apply(variables, batch, method="predict"), losses

    log_probabilities, losses = run({"params": params}, BATCH)
    for row, texts in enumerate(texts_of(BATCH)[:WHOLE_ROWS]):
        expected, extra_loss = baseline_equations.BY_NAME[name](params, config, *texts)
        np.testing.assert_allclose(np.exp(log_probabilities[row]), expected, atol=1e-5)
        assert losses[row] == pytest.approx(extra_loss - np.log(expected[BATCH.labels[row]]), 1e-4)
    assert np.isfinite(losses).all()
    np.testing.assert_allclose(np.exp(log_probabilities).sum(axis=1), 1, atol=1e-5)
