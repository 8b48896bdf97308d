import numpy as np
import pytest
from scipy.special import log_softmax
from sklearn.calibration import calibration_curve

from revsum_jax.scoring.calibration import CalibrationError, fit_temperature, with_temperature
from revsum_jax.scoring.metrics import predictions


def honest_answers(count):
    """Log-probabilities, and labels that are drawn from them."""
    rng = np.random.default_rng(0)
    truth = log_softmax(2 * rng.normal(size=(count, 5)), axis=1)
    return truth, (truth + rng.gumbel(size=truth.shape)).argmax(axis=1)


@pytest.mark.parametrize("overconfidence", [0.5, 1.0, 3.0])
def test_the_fitted_temperature_undoes_a_known_one(overconfidence):
    truth, labels = honest_answers(50_000)
    outputs = log_softmax(overconfidence * truth, axis=1)
    temperature = fit_temperature(outputs, labels)
    assert temperature == pytest.approx(overconfidence, rel=0.02)
    np.testing.assert_allclose(
        np.exp(with_temperature(outputs, temperature)), np.exp(truth), atol=0.01
    )


def test_a_faultless_dev_set_gives_a_usable_temperature():
    truth, _ = honest_answers(50)
    assert 0.1 <= fit_temperature(truth, truth.argmax(axis=1)) < 1


def test_the_error_matches_scikit_learns_curve_however_the_rows_arrive():
    truth, labels = honest_answers(3000)
    probabilities = np.exp(log_softmax(2 * truth, axis=1))
    confidence, correct = probabilities.max(axis=1), probabilities.argmax(axis=1) == labels
    accuracies, confidences = calibration_curve(correct, confidence, n_bins=15)
    counts, _ = np.histogram(confidence, 15, (0, 1))
    expected = np.average(abs(accuracies - confidences), weights=counts[counts > 0])

    error = CalibrationError().add(probabilities[:700], labels[:700])
    assert error.add(probabilities[700:], labels[700:]).value() == pytest.approx(expected)


def test_the_expected_rating_can_differ_from_the_likeliest():
    [prediction] = predictions(np.array([[0.4, 0, 0, 0.3, 0.3]], np.float32))
    assert (prediction["rating"], prediction["expected_rating"]) == (1, 3.1)
