"""The threshold of one decision, on simulated scores, and the condition vectors behind it."""

import numpy as np
import pytest
import soundfile
import soxr
from scipy.spatial.distance import mahalanobis

from svkit.features.acoustic_condition import compute_condition_vector
from svkit.features.pseudo_impostor import create_pseudo_impostor
from svkit.models.condition_profile import fit_condition_profile
from svkit.models.decision_rule import (
    MAX_REFERENCE_COUNT,
    ClaimEvidence,
    DecisionRule,
    select_references,
)
from svkit.models.margin_scale import MarginScale

# Matched impostor scores are standard normal.
RULE = DecisionRule(
    trained_threshold=2.326, impostor_std=1, fa=0.01, conservative_margin=1, mismatch_slope=4
)
MATCHED, TELEPHONE, NOISY = np.array([[0.0, 0.0], [6.0, 0.0], [0.0, 6.0]])


def create_evidence(reference_scores=(), claimed=MATCHED, references=MATCHED, **changes):
    scores = np.array(reference_scores, float)
    deviations = np.broadcast_to(references, (len(scores), 2))
    return ClaimEvidence(scores, deviations, claimed, claimed, 10.0)._replace(**changes)


@pytest.mark.parametrize("reference_count", [2, 9, MAX_REFERENCE_COUNT])
@pytest.mark.parametrize("std", [0.5, 1.0, 1.2])
def test_references_hold_the_fa_when_a_shared_condition_shifts_the_scores(reference_count, std):
    draws = np.random.default_rng(0).normal(20, std, (400, reference_count + 1))
    is_accepted = [
        RULE.compute_threshold(create_evidence(row[1:], TELEPHONE, TELEPHONE)).accepts_score(row[0])
        for row in draws
    ]
    assert np.mean(is_accepted) <= 0.03


def test_many_references_put_the_threshold_near_the_impostors_quantile():
    draws = np.random.default_rng(0).normal(2, 1, (50, MAX_REFERENCE_COUNT))
    thresholds = [RULE.compute_threshold(create_evidence(row)).value for row in draws]
    assert np.mean(thresholds) == pytest.approx(2 + 2.326, abs=0.3)


def test_threshold_is_never_below_the_trained_one():
    threshold = RULE.compute_threshold(create_evidence(np.linspace(-50, -49, 60)))
    assert threshold.rule == "baseline"
    assert 0 < threshold.value - RULE.trained_threshold < 0.2


def test_threshold_without_references_adds_the_conservative_margin():
    threshold = RULE.compute_threshold(create_evidence())
    assert threshold == (pytest.approx(3.326), "conservative", 0, True)


def test_condition_that_no_reference_shares_accepts_no_score():
    threshold = RULE.compute_threshold(create_evidence([0, 0, 0], TELEPHONE, references=NOISY))
    assert not threshold.accepts_score(1e9)


def test_condition_that_the_test_does_not_share_leaves_a_decision():
    evidence = create_evidence(claimed=TELEPHONE, test_deviation=MATCHED)
    assert RULE.compute_threshold(evidence).accepts_score(6)


def test_high_pseudo_impostor_score_accepts_no_score():
    assert not RULE.compute_threshold(create_evidence(pseudo_impostor_score=9)).accepts_score(1e9)


def test_short_enrollment_raises_the_threshold():
    short = RULE.compute_threshold(create_evidence(enrollment_seconds=0.5))
    assert short.value > RULE.compute_threshold(create_evidence()).value + 1


def test_second_name_of_the_speaker_is_not_a_reference():
    scores = [-1.0, 0.0, 0.5, 1.0]
    expected = RULE.compute_threshold(create_evidence(scores))
    assert RULE.compute_threshold(create_evidence([*scores, 12])) == expected


def test_margin_shrinks_with_the_distance_to_the_self_score():
    def compute_margin(location):
        evidence = create_evidence([location] * 9, self_score=12.0)
        return RULE.compute_threshold(evidence).value - location

    assert 0 < compute_margin(11) < compute_margin(3) / 2


@pytest.mark.parametrize("self_score", [None, 2.0, 30.0])
def test_margins_increase_and_convert_back_to_scores_beyond_the_self_score(self_score):
    scale, scores = MarginScale(1.0, 2.0, self_score), np.linspace(-50, 50, 41)
    margins = scale.convert_to_margins(scores)
    assert (np.diff(margins) > 0).all()
    assert list(map(scale.convert_to_score, margins)) == pytest.approx(scores.tolist())


def test_second_name_does_not_displace_references_that_share_part_of_the_condition():
    deviations = np.array([[2.0, 2.0], [2.0, 2.0], [2.0, 0.0], [2.0, -0.2]])
    assert select_references(deviations, 0).tolist() == [1, 2, 3]


def test_references_in_other_conditions_are_not_selected():
    deviations = np.array([TELEPHONE, MATCHED, TELEPHONE, NOISY, TELEPHONE])
    assert select_references(deviations, 0).tolist() == [2, 4]
    assert select_references(deviations, 0, excluded_indices=[2]).tolist() == [4]


def test_selection_is_bounded_and_keeps_the_closest_references():
    deviations = np.zeros((10_000, 2))
    deviations[[0, 9000]] = 1, 0
    selected = select_references(deviations, 0)
    assert len(selected) == MAX_REFERENCE_COUNT
    assert 9000 in selected


def test_whitened_length_is_the_mahalanobis_distance():
    rng = np.random.default_rng(0)
    profile = fit_condition_profile(list(rng.normal(0, 5, (12, 6, 3)) @ rng.normal(size=(3, 3))))
    condition = np.array([9.0, -4.0, 2.0])
    expected = mahalanobis(condition, profile.mean, np.linalg.inv(profile.covariance))
    length = np.linalg.norm(profile.whiten_conditions(condition))
    assert length * profile.typical_distance == pytest.approx(expected)


def test_condition_vector_does_not_depend_on_the_gain(voices_directory):
    samples = soundfile.read(voices_directory / "s00/0.wav", dtype="int16")[0].astype(np.float32)
    np.testing.assert_allclose(
        compute_condition_vector(samples * 4, 16000),
        compute_condition_vector(samples, 16000),
        atol=0.1,
    )


def test_pseudo_impostor_keeps_the_bandwidth_and_the_samples_around_the_speech():
    noise = np.random.default_rng(0).normal(0, 1000, 16000).astype(np.float32)
    samples = np.rint(soxr.resample(noise, 8000, 16000))
    changed = create_pseudo_impostor(samples, np.array([[4000, len(samples)]]))
    np.testing.assert_array_equal(changed[:4000], samples[:4000])
    powers = np.abs(np.fft.rfft(changed[4000:] * np.hanning(len(changed) - 4000))) ** 2
    assert powers[int(0.52 * len(powers)) :].sum() < 1e-3 * powers.sum()
