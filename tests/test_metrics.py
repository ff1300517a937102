"""`svkit.evaluate` against scikit-learn, closed forms and simulation."""

import math
from statistics import NormalDist

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.isotonic import IsotonicRegression
from sklearn.metrics import roc_curve

from benchmarks.coverage import simulate_intervals
from svkit import Cost, InputError, Points, evaluate
from svkit.evaluation.resampling import SpeakerResampler

# The narrow range makes ties frequent.
SCORE_LISTS = st.lists(st.integers(-4, 4), min_size=1, max_size=12)


def build_labels(target_scores, nontarget_scores):
    return np.array([1] * len(target_scores) + [0] * len(nontarget_scores))


def compute_pooled_values(target_scores, nontarget_scores, points=None):
    labels = build_labels(target_scores, nontarget_scores)
    evaluation = evaluate([*target_scores, *nontarget_scores], labels, points=points)
    return {name: estimate.value for name, estimate in evaluation.pooled.items()}


def build_trial_speakers(speaker_count, tests_per_speaker):
    """Return the model and test speaker of every model paired with every test."""
    shape = (speaker_count, speaker_count * tests_per_speaker)
    model_speakers, test_indices = np.indices(shape).reshape(2, -1)
    return model_speakers, test_indices // tests_per_speaker


@pytest.mark.parametrize(
    ("target_scores", "nontarget_scores", "expected_eer"),
    [([1, 1], [1, 1, 1], 0.5), ([0], [1, 2], 1), ([2], [1], 0), ([1, 3], [0, 2], 0.5)],
)
def test_eer_of_tiny_lists(target_scores, nontarget_scores, expected_eer):
    assert compute_pooled_values(target_scores, nontarget_scores)["eer"] == expected_eer


@given(SCORE_LISTS, SCORE_LISTS)
def test_roc_metrics_match_scikit_learn(target_scores, nontarget_scores):
    labels = build_labels(target_scores, nontarget_scores)
    fa, hit_rate, _ = roc_curve(labels, target_scores + nontarget_scores, drop_intermediate=False)
    fr = 1 - hit_rate
    points = Points(Cost(p_target=0.2, c_miss=3, c_fa=2), fa=[0.25], fr=[0.25])
    metrics = compute_pooled_values(target_scores, nontarget_scores, points)
    assert metrics["eer"] == pytest.approx(np.interp(0, fa - fr, fa))
    assert metrics["min_dcf"] == pytest.approx((0.6 * fr + 1.6 * fa).min() / 0.6)
    assert metrics["fr_at_fa_25"] == pytest.approx(fr[fa <= 0.25].min())
    assert metrics["fa_at_fr_25"] == pytest.approx(fa[hit_rate >= 0.75].min())


@given(SCORE_LISTS, SCORE_LISTS, st.randoms())
def test_metrics_are_invariant_to_order_and_monotone_transforms(
    target_scores, nontarget_scores, random
):
    expected = compute_pooled_values(target_scores, nontarget_scores)
    random.shuffle(target_scores)
    random.shuffle(nontarget_scores)
    actual = compute_pooled_values(np.exp(target_scores) - 7, np.exp(nontarget_scores) - 7)
    for name in ("eer", "min_dcf", "min_cllr", "fa_at_fr_10"):
        assert actual[name] == pytest.approx(expected[name])


@given(SCORE_LISTS, SCORE_LISTS, st.integers(-5, 5))
def test_score_equal_to_threshold_is_rejected(target_scores, nontarget_scores, threshold):
    points = Points(thresholds={"fixed": threshold})
    metrics = compute_pooled_values(target_scores, nontarget_scores, points)
    assert metrics["fa_at_fixed"] == pytest.approx(np.mean(np.array(nontarget_scores) > threshold))
    assert metrics["fr_at_fixed"] == pytest.approx(np.mean(np.array(target_scores) <= threshold))


@given(SCORE_LISTS, SCORE_LISTS)
def test_min_cllr_matches_isotonic_regression(target_scores, nontarget_scores):
    labels = build_labels(target_scores, nontarget_scores)
    weights = np.where(labels, 1 / len(target_scores), 1 / len(nontarget_scores))
    posteriors = IsotonicRegression().fit_transform(
        target_scores + nontarget_scores, labels, sample_weight=weights
    )
    expected = -weights @ np.log2(np.where(labels, posteriors, 1 - posteriors)) / 2
    actual = compute_pooled_values(target_scores, nontarget_scores)["min_cllr"]
    assert actual == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(("llr", "expected_cllr"), [(0, 1), (math.log(3), math.log2(4 / 3))])
def test_cllr_matches_closed_form(llr, expected_cllr):
    assert compute_pooled_values([llr], [-llr])["cllr"] == pytest.approx(expected_cllr)


def test_calibrated_scores_reach_minimum_costs():
    # Scores from N(2, 4) and N(-2, 4) are their own log-likelihood ratios.
    probabilities = (np.arange(20_000) + 0.5) / 20_000
    target_scores = np.array([NormalDist(2, 2).inv_cdf(value) for value in probabilities])
    metrics = compute_pooled_values(target_scores, -target_scores)
    assert metrics["eer"] == pytest.approx(NormalDist().cdf(-1), abs=1e-4)
    assert metrics["cllr"] == pytest.approx(metrics["min_cllr"], abs=1e-3)
    assert metrics["act_dcf"] == pytest.approx(metrics["min_dcf"], abs=1e-2)


def test_speaker_mean_weights_speakers_equally():
    evaluation = evaluate(
        [1, 1, 1, -1, -1, -1],
        [1, 1, 1, 1, 0, 0],
        model_speakers=list("aaabab"),
        points=Points(thresholds={"zero": 0}),
    )
    assert evaluation.pooled["fr_at_zero"].value == 0.25
    assert evaluation.speaker_mean["fr_at_zero"].value == 0.5


@pytest.mark.parametrize(("metric_name", "sample_count"), [("eer", 10), ("fa_at_eer", 45)])
def test_zero_rate_is_bounded_by_count_of_speakers_or_pairs(metric_name, sample_count):
    model_speakers, test_speakers = build_trial_speakers(10, 1)
    is_target = model_speakers == test_speakers
    evaluation = evaluate(
        is_target, is_target, model_speakers=model_speakers, test_speakers=test_speakers
    )
    estimate = evaluation.pooled[metric_name]
    assert (estimate.value, estimate.low) == (0, 0)
    assert estimate.high == pytest.approx(1 - 0.05 ** (1 / sample_count))


def test_nontarget_weight_is_product_of_speaker_draw_counts():
    # Three trials, each in its own bin: the targets of speakers 0 and 1, and their nontarget.
    (weights,) = SpeakerResampler(speaker_count=2).resample_histograms(
        np.array([0, 1, 0]), np.array([0, 1, 1]), np.arange(3), bin_count=3, trial_values=[None]
    )
    assert set(map(tuple, weights.tolist())) == {(2, 0, 0), (1, 1, 1), (0, 2, 0)}


@pytest.fixture(scope="module")
def interval_simulation():
    return simulate_intervals(speaker_count=40, run_count=500)


def test_intervals_cover_true_eer(interval_simulation):
    assert 0.92 <= interval_simulation.coverage <= 0.98


def test_equal_systems_are_rarely_called_different(interval_simulation):
    assert interval_simulation.false_positive_rate <= 0.08


@pytest.mark.parametrize(
    ("scores", "labels", "expected_message"),
    [
        ([1, np.nan], [1, 0], r"scores\[1\] must be finite"),
        ([1, 2], [1, 1], "targets must contain both"),
        ([1], [1, 0], "equal length"),
        ([], [], "targets must contain both"),
    ],
)
def test_invalid_arrays_are_rejected(scores, labels, expected_message):
    with pytest.raises(InputError, match=expected_message):
        evaluate(scores, labels)


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ({"cost": Cost(p_target=1)}, "p_target must be in"),
        ({"cost": Cost(c_fa=0)}, "c_fa must be positive"),
        ({"fr": [1.5]}, "fr must be between 0 and 100 %, got 150 %"),
        ({"thresholds": {"fixed": math.inf}}, "threshold must be finite"),
    ],
)
def test_invalid_points_are_rejected(arguments, expected_message):
    with pytest.raises(InputError, match=expected_message):
        Points(**arguments)
