import numpy as np
import pytest
from scipy import stats

from revsum_jax.study.significance import Resampler


@pytest.mark.parametrize("products", [[""] * 1000, ["only one"] * 1000])
def test_without_products_the_interval_is_the_binomials(products):
    correct = np.arange(1000) < 750
    expected = stats.binomtest(750, 1000).proportion_ci(method="wilson")
    assert Resampler(products).interval(correct) == pytest.approx(tuple(expected), abs=0.003)


def test_repeating_each_products_review_adds_no_certainty():
    values = np.random.default_rng(0).random(60)
    repeated = Resampler([f"P{index}" for index in range(60) for _ in range(20)])
    expected = stats.bootstrap([values], np.mean, method="percentile", rng=0).confidence_interval
    assert repeated.interval(values.repeat(20)) == pytest.approx(tuple(expected), abs=0.006)


def test_the_paired_test_is_mcnemars_on_independent_reviews():
    differences = np.repeat([1, -1, 0], [40, 25, 435])
    expected = stats.binomtest(40, 65).pvalue
    assert Resampler([""] * 500).p_value(differences) == pytest.approx(expected, abs=0.012)
    assert Resampler([""] * 500).p_value(np.zeros(500)) == 1


def test_a_gap_that_comes_from_three_products_is_noise():
    differences = np.repeat([1, 1, 1, 0], 50)
    assert Resampler([""] * 200).p_value(differences) < 0.001
    by_product = Resampler(np.repeat(list("abcd"), 50).tolist())
    assert by_product.p_value(differences) == pytest.approx(0.25, abs=0.02)
