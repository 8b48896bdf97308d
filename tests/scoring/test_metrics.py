import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn import metrics as sklearn_metrics

from revsum_jax.scoring.metrics import confusion_matrix, scores


def reference_scores(labels, predicted):
    return {
        "accuracy": sklearn_metrics.accuracy_score(labels, predicted),
        "macro_f1": sklearn_metrics.f1_score(labels, predicted, average="macro"),
        "mae": sklearn_metrics.mean_absolute_error(labels, predicted),
    }


@pytest.mark.parametrize(("count", "lowest"), [(500, 0), (40, 2), (3, 4)])
def test_scores_match_scikit_learn_and_scipy(count, lowest):
    labels, predicted = np.random.default_rng(0).integers(lowest, 5, (2, count))
    actual = scores(confusion_matrix(labels, predicted))
    expected = reference_scores(labels, predicted)
    assert {name: actual[name] for name in expected} == pytest.approx(expected)

    interval = binomtest(int((labels == predicted).sum()), count).proportion_ci(method="wilson")
    assert actual["accuracy_interval"] == pytest.approx(list(interval))
    commonest = np.bincount(labels).argmax()
    constant = reference_scores(labels, np.full(count, commonest))
    assert actual["majority"] == pytest.approx(constant | {"rating": commonest + 1})
