"""Estimating a calibration and a decision threshold from held-out trials."""

from statistics import NormalDist

import numpy as np

from svkit.arrays import Array
from svkit.errors import InputError
from svkit.evaluation.bootstrap import SpeakerBootstrap
from svkit.evaluation.roc import compute_roc
from svkit.models.calibration import Calibration, fit_calibration
from svkit.systems.trained_model import DecisionThreshold
from svkit.workflows.held_out_trials import HeldOutTrials

_NORMAL_QUANTILE_975 = 1.96
_MIN_IMPOSTOR_STD = 1e-6
# Without references, the threshold rises until this share of the held-out targets is rejected.
_CONSERVATIVE_FR = 0.25
_MIN_CONSERVATIVE_MARGIN, _MAX_CONSERVATIVE_MARGIN = 0.5, 1.5


def select_calibration_trials(trials: HeldOutTrials, sexes: Array) -> HeldOutTrials:
    """Keep the target trials and the hard impostors. `sexes` is indexed by speaker index."""
    is_target = trials.model_speakers == trials.test_speakers
    is_hard_impostor = _select_hard_impostors(trials, sexes)
    if not is_target.any() or not is_hard_impostor.any():
        raise InputError(
            "setting a threshold needs speakers with two utterances, or with one of 5 seconds"
        )
    return HeldOutTrials(*(column[is_target | is_hard_impostor] for column in trials))


def estimate_calibration(trials: HeldOutTrials) -> Calibration:
    is_target = trials.model_speakers == trials.test_speakers
    calibration = fit_calibration(trials.scores[:, None], is_target)
    if calibration.weights[0] <= 0:
        raise InputError("held-out speakers score no higher than impostors; check utt2spk")
    return calibration


def estimate_threshold(
    trials: HeldOutTrials, fa_percent: float, fixed_threshold: float | None
) -> DecisionThreshold:
    """Set the threshold for `fa_percent` on calibrated trials, and measure its error rates."""
    scores, fa = trials.scores, fa_percent / 100
    is_target = trials.model_speakers == trials.test_speakers
    impostor_median, impostor_upper = np.quantile(scores[~is_target], [0.5, 0.975])
    impostor_spread = float(impostor_upper - impostor_median) / _NORMAL_QUANTILE_975
    impostor_std = max(impostor_spread, _MIN_IMPOSTOR_STD)
    _, speaker_codes = np.unique([trials.model_speakers, trials.test_speakers], return_inverse=True)
    bootstrap = SpeakerBootstrap.from_indices(*speaker_codes.reshape(2, -1))
    # The rate is measurable only if at least one pair of speakers is expected to exceed it.
    has_enough_speakers = bootstrap.count_speaker_pairs(~is_target) * fa >= 1

    threshold = compute_roc(scores, is_target).find_threshold_for_fa(fa)
    if fixed_threshold is not None:
        threshold = fixed_threshold
    elif not has_enough_speakers:
        # With too few impostor pairs, use the larger of the empirical and Gaussian thresholds.
        threshold = max(threshold, float(impostor_median) - impostor_std * NormalDist().inv_cdf(fa))
    is_accepted = scores > threshold
    margin = (float(np.quantile(scores[is_target], _CONSERVATIVE_FR)) - threshold) / impostor_std
    return DecisionThreshold(
        value=threshold,
        target_fa_percent=fa_percent,
        impostor_std=impostor_std,
        conservative_margin=min(max(margin, _MIN_CONSERVATIVE_MARGIN), _MAX_CONSERVATIVE_MARGIN),
        fa=bootstrap.select_trials(~is_target).estimate_error_rate(is_accepted[~is_target]),
        fr=bootstrap.select_trials(is_target).estimate_error_rate(~is_accepted[is_target]),
        speaker_count=len(np.unique(trials.test_speakers)),
        has_enough_speakers=has_enough_speakers,
    )


def _select_hard_impostors(trials: HeldOutTrials, sexes: Array) -> Array:
    """Select same-sex impostors or, if there are none, the more similar half of speaker pairs."""
    model_speakers, test_speakers = trials.model_speakers, trials.test_speakers
    is_impostor: Array = model_speakers != test_speakers
    is_same_sex: Array = is_impostor & (sexes[model_speakers] == sexes[test_speakers])
    are_sexes_known = bool(sexes[0])
    if (are_sexes_known and is_same_sex.any()) or not is_impostor.any():
        return is_same_sex
    first_speakers = np.minimum(model_speakers, test_speakers)
    pair_keys = first_speakers * len(sexes) + np.maximum(model_speakers, test_speakers)
    _, pair_indices = np.unique(pair_keys, return_inverse=True)
    pair_means = np.bincount(pair_indices, trials.scores) / np.bincount(pair_indices)
    median_mean = np.median(pair_means[np.unique(pair_indices[is_impostor])])
    return np.asarray(is_impostor & (pair_means[pair_indices] >= median_mean))
