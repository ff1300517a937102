"""Score normalization and calibration, against closed forms."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import scale

from svkit.models.calibration import Calibration, fit_calibration
from svkit.models.score_normalization import (
    CohortStatistics,
    compute_cohort_statistics,
    compute_identification_margins,
    normalize_scores,
)


def test_cohort_statistics_ignore_excluded_members():
    statistics = compute_cohort_statistics(np.array([[1, -np.inf, 5], [2, 2, 8]]))
    np.testing.assert_allclose(statistics.mean, [3, 4])
    np.testing.assert_allclose(statistics.std, [2, np.sqrt(8)])


def test_cohort_statistics_use_only_the_top_scores():
    statistics = compute_cohort_statistics(np.array([7.0, 0, 9, 1]), top_count=2)
    assert (statistics.mean, statistics.std) == (8, 1)


def test_s_norm_averages_z_norm_and_t_norm():
    model_statistics = CohortStatistics(np.array([1.0]), np.array([2.0]))
    test_statistics = CohortStatistics(np.array([3.0]), np.array([0.5]))
    assert normalize_scores(np.array([5.0]), model_statistics, test_statistics).item() == 3


def test_identification_margin_is_positive_only_for_a_unique_best_model():
    margins = compute_identification_margins(np.array([[5.0, 4], [3, 4], [0, 1]]))
    np.testing.assert_array_equal(margins, [[2, 0], [-2, 0], [-5, -3]])


def test_fusion_recovers_the_true_log_likelihood_ratio():
    rng = np.random.default_rng(0)
    is_target = rng.random(40_000) < 0.2
    # For unit-variance classes with means 0 and m, llr = m @ x - m @ m / 2.
    scores = rng.normal(size=(40_000, 2)) + np.where(is_target[:, None], [2, 1], 0)
    calibration = fit_calibration(scores * [10, 1] + 5, is_target)
    np.testing.assert_allclose(calibration.weights, [0.2, 1], rtol=0.05)
    assert calibration.offset == pytest.approx(-8.5, rel=0.05)


@pytest.mark.parametrize("separation", [0.1, 2, 30])
def test_calibration_matches_scikit_learn(separation):
    rng = np.random.default_rng(0)
    is_target = np.arange(1000) < 100
    scores = scale(rng.standard_t(3, size=(1000, 2)) + separation * is_target[:, None])
    class_sizes = np.where(is_target, 100, 900)
    # Label smoothing: each trial also appears with the opposite label, at a small weight.
    weights = np.concatenate([class_sizes + 1, np.ones(1000)]) / np.tile(
        class_sizes * (class_sizes + 2), 2
    )
    regression = LogisticRegression(alpha=1e-5, solver="newton-cholesky", tol=1e-10)
    regression.fit(np.tile(scores, (2, 1)), np.concatenate([is_target, ~is_target]), weights)
    llrs = fit_calibration(scores, is_target).compute_llrs(scores)
    np.testing.assert_allclose(llrs, regression.decision_function(scores), atol=1e-5)


def test_separable_scores_give_the_odds_of_the_rule_of_succession():
    scores = np.array([[0.0], [1]])
    calibration = fit_calibration(scores, np.array([False, True]))
    np.testing.assert_allclose(np.exp(calibration.compute_llrs(scores)), [1 / 2, 2], rtol=1e-3)


def test_single_system_calibration_keeps_the_shape_of_the_scores():
    calibrated = Calibration(weights=(2.0,), offset=-1.0).calibrate_scores(np.eye(2))
    np.testing.assert_array_equal(calibrated, [[1, -1], [-1, 1]])
