import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest
from sklearn.metrics import roc_auc_score

from sightgate.evaluation.metrics import auroc, calibration_error, calibration_floor, rate, reliability


@given(st.lists(st.booleans(), min_size=1, max_size=50))
def test_a_rate_has_the_exact_binomial_interval(happened):
    found = rate(happened)
    assert (found.low, found.high) == pytest.approx(binomtest(sum(happened), len(happened)).proportion_ci(), abs=1e-6)


def test_more_shots_of_the_same_parts_do_not_narrow_an_interval():
    assert rate([False] * 60, parts=10).high == rate([False] * 10).high


def test_auroc_agrees_with_scikit_learn_on_tied_scores():
    rng = np.random.default_rng(0)
    defective = rng.random(300) < 0.3
    scores = (rng.normal(size=300) + defective).round(1)
    found = auroc(scores, defective, [str(n // 3) for n in range(300)])
    assert found.value == pytest.approx(roc_auc_score(defective, scores))
    assert found.low < found.value < found.high


def test_calibration_error_is_the_gap_between_stated_and_found():
    confidence = np.repeat([0.65, 0.95], 100)
    correct = np.r_[np.arange(100) < 65, np.arange(100) < 75]
    assert calibration_error(reliability(confidence, correct)) == pytest.approx(0.1)


def test_the_calibration_floor_is_the_mean_binomial_gap():
    assert calibration_floor(np.full(100, 0.75)) == pytest.approx(np.sqrt(0.75 * 0.25 / 100 * 2 / np.pi), rel=0.1)
