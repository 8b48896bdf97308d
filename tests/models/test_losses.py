import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import entropy

from revsum_jax.batch import UNRATED
from revsum_jax.config import ModelConfig, RuntimeConfig
from revsum_jax.kernels.compute import compute_for
from revsum_jax.models.base import initial_params
from revsum_jax.models.classifier import student_loss
from revsum_jax.tasks.registry import build_model
from tests.support import numbered_vocabulary, random_batch

LOGITS, TEACHER = np.random.default_rng(0).normal(size=(2, 3, 5)).astype(np.float32)


def test_a_student_mixes_teacher_and_label_unless_it_is_unrated():
    config = ModelConfig(teacher_weight=0.75, teacher_temperature=2.0)
    taught = 4 * entropy(softmax(TEACHER / 2, axis=1), softmax(LOGITS / 2, axis=1), axis=1)
    rated = -np.log(softmax(LOGITS, axis=1))
    expected = [0.75 * taught[0] + rated[0, 3] / 4, taught[1], 0.75 * taught[2] + rated[2, 0] / 4]
    actual = student_loss(config, LOGITS, np.array([3, UNRATED, 0]), TEACHER)
    np.testing.assert_allclose(actual, expected, rtol=1e-5)


@pytest.mark.parametrize(
    ("name", "answers"), [("review_centric", [0, 1, 0]), ("review_pool", [1, 1, 1])]
)
def test_a_student_learns_the_answer_to_what_it_reads(name, answers):
    config = ModelConfig(name=name, embedding_size=4, hidden_size=4, layers=1, teacher_weight=1.0)
    compute = compute_for(RuntimeConfig(precision="float32", lstm="reference"))
    model, _ = build_model(config, numbered_vocabulary(), compute)
    variables = {"params": initial_params(model, jax.random.key(0))}
    both = np.stack([TEACHER, LOGITS], axis=1)
    batch = random_batch([5, 9, 2], [3, 0, 1])._replace(teacher=both)

    student = np.exp(model.apply(variables, batch, method="predict"))
    expected = entropy(softmax(both[range(3), answers], axis=1), student, axis=1)
    actual = model.apply(variables, batch, jnp.zeros(()), method="objective").loss
    np.testing.assert_allclose(actual, expected, rtol=1e-4)
