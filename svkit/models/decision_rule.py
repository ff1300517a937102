"""The threshold of one decision, from reference speakers' scores and the acoustic conditions.

docs/thresholds.md explains the rule. A margin is a distance above the trained threshold, in
impostor standard deviations. A deviation is a condition vector that a `ConditionProfile` has
whitened; it is empty for a model without a profile.
"""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Literal, NamedTuple

import numpy as np

from svkit.arrays import Array
from svkit.models.margin_scale import MarginScale

type RuleName = Literal["references", "baseline", "conservative", "fixed"]

MAX_REFERENCE_COUNT = 64
_MAX_MARGIN = 8.0  # Beyond this, a threshold that references do not support cannot hold the FA.

# Selecting references by overlap: the inner product of their deviation and the claimed one.
_OVERLAP_TOLERANCE = 1.2
_RELATIVE_OVERLAP_TOLERANCE = 0.4
_SUBSTANTIAL_OVERLAP_FRACTION = 0.3

# The margin from references.
_SAME_SEX_FRACTION = 0.6
_PRIOR_STD, _MISMATCHED_PRIOR_STD = 0.8, 1.55
_MISMATCHED_DISTANCE = 3.7
_MEASURED_STD_COUNT = 10  # This many references reveal a large spread themselves.
_MAX_MEASURED_PRIOR_STD = 1.05
_UNBOUNDED_STD_GROWTH = 0.1  # For each unit of margin, where scores have no upper bound.
_PRIOR_STD_WEIGHT = 1.0
_SAMPLE_STD_FACTOR = 0.85  # The sample's spread includes the difference between the sexes.
_LOCATION_VARIANCE = 3.6  # Of an estimate from one reference, relative to the impostors'.
_CANDIDATE_EXPONENT = 1.5  # Above 1, because the best of many scores has a heavy tail.

# The minimum margin.
_HALVING_REFERENCE_COUNT = 4  # This many references halve the conservative margin.
_USUAL_DISTANCE = 1.18  # Of an enrollment from the training speech, in typical distances.
_TEST_OVERLAP_ALLOWANCE = 2.0
_CHANCE_OVERLAP_FRACTION = 0.15  # What references in another condition share by chance.
_PSEUDO_IMPOSTOR_SLOPE = 1.5
_SUFFICIENT_ENROLLMENT_SECONDS = 2.0

_compute_normal_quantile = NormalDist().inv_cdf


class ClaimEvidence(NamedTuple):
    """What the threshold of one claim depends on. The claim's own score is not part of it.

    Attributes:
        reference_scores: (R,) scores of the test against the output of `select_references`.
        reference_deviations: (R, D) deviations of those references.
        claimed_deviation: (D,) deviation of the claimed speaker's enrollment.
        test_deviation: (D,) deviation of the test.
        enrollment_seconds: The amount of speech in the claimed speaker's enrollment.
        self_score: The score of the test against itself; None if scores have no upper bound.
        pseudo_impostor_score: For a model without a profile, the claimed speaker's score on the
            test with its voice changed.
    """

    reference_scores: Array
    reference_deviations: Array
    claimed_deviation: Array
    test_deviation: Array
    enrollment_seconds: float
    self_score: float | None = None
    pseudo_impostor_score: float | None = None


class ClaimThreshold(NamedTuple):
    """A threshold and its origin. No claim may be accepted unless `is_reliable`."""

    value: float
    rule: RuleName
    reference_count: int = 0
    is_reliable: bool = True

    def accepts_score(self, score: float) -> bool:
        return self.is_reliable and score > self.value


class _MarginEstimate(NamedTuple):
    margin: float
    rule: RuleName
    is_reliable: bool


@dataclass(frozen=True, kw_only=True)
class DecisionRule:
    """A model's parameters for the threshold of a decision.

    Attributes:
        trained_threshold: The threshold for `fa` on speech like the training speech.
        impostor_std: The standard deviation of the impostor scores on that speech.
        fa: The target false acceptance rate, as a fraction.
        conservative_margin: The margin when there are no references.
        mismatch_slope: See `ConditionProfile`.
    """

    trained_threshold: float
    impostor_std: float
    fa: float
    conservative_margin: float
    mismatch_slope: float = 0.0

    def compute_threshold(
        self, evidence: ClaimEvidence, candidate_count: int = 1
    ) -> ClaimThreshold:
        """Return the threshold for the best of `candidate_count` claims on one test.

        The best reference is excluded if it would itself be accepted, since it is then probably
        the same person under another name.
        """
        scale = MarginScale(self.trained_threshold, self.impostor_std, evidence.self_score)
        order = np.argsort(-evidence.reference_scores)
        margins = scale.convert_to_margins(evidence.reference_scores[order])
        overlaps = evidence.reference_deviations[order] @ evidence.claimed_deviation
        estimate_margin = functools.partial(self._estimate_margin, evidence, scale, candidate_count)
        estimate = estimate_margin(margins[1:], overlaps[1:])
        reference_count = len(margins)
        if reference_count and estimate.is_reliable and margins[0] > estimate.margin:
            reference_count -= 1
        else:
            estimate = estimate_margin(margins, overlaps)
        value = scale.convert_to_score(estimate.margin)
        return ClaimThreshold(value, estimate.rule, reference_count, estimate.is_reliable)

    def _estimate_margin(
        self,
        evidence: ClaimEvidence,
        scale: MarginScale,
        candidate_count: int,
        margins: Array,
        overlaps: Array,
    ) -> _MarginEstimate:
        """Return the larger of the references' margin and the minimum. `margins` descends."""
        count = len(margins)
        z_score = -_compute_normal_quantile(self.fa / candidate_count**_CANDIDATE_EXPONENT)
        baseline = self.conservative_margin / (1 + count / _HALVING_REFERENCE_COUNT)
        penalty = self._compute_mismatch_penalty(evidence, overlaps)
        if evidence.pseudo_impostor_score is not None:
            pseudo_margin = scale.convert_to_margins(np.array(evidence.pseudo_impostor_score))
            penalty += max(0, _compute_pseudo_impostor_margin(pseudo_margin, margins) - baseline)
        is_reliable = baseline + penalty < _MAX_MARGIN
        seconds = max(evidence.enrollment_seconds, 0.1)
        penalty += max(0, math.log2(_SUFFICIENT_ENROLLMENT_SECONDS / seconds))
        candidate_margin = _compute_normal_quantile(self.fa) - _compute_normal_quantile(
            self.fa / candidate_count
        )
        minimum = baseline + penalty + candidate_margin
        if count:
            prior_std = _choose_prior_std(evidence, margins)
            reference_margin = _extrapolate_impostor_tail(margins, z_score, prior_std)
            if reference_margin > minimum:
                return _MarginEstimate(reference_margin, "references", is_reliable)
        is_conservative = count == 0 or penalty > baseline
        return _MarginEstimate(
            minimum, "conservative" if is_conservative else "baseline", is_reliable
        )

    def _compute_mismatch_penalty(self, evidence: ClaimEvidence, overlaps: Array) -> float:
        """Allow for a condition that the enrollment and the test share, and the references lack."""
        claimed = evidence.claimed_deviation
        test_overlap = evidence.test_deviation @ claimed
        squared_distance = min(claimed @ claimed, 2 * test_overlap + _TEST_OVERLAP_ALLOWANCE)
        if squared_distance <= 0:
            return 0.0
        distance = math.sqrt(squared_distance)
        if len(overlaps):
            closest_overlap = np.sort(overlaps)[-_count_closest(len(overlaps)) :].mean()
            unshared_fraction = 1 - closest_overlap / squared_distance
            # References that share part of a condition also raise the estimate from their scores.
            distance *= np.clip(unshared_fraction / (1 - _CHANCE_OVERLAP_FRACTION), 0, 1) ** 2
        return self.mismatch_slope * max(0, distance - _USUAL_DISTANCE)


def select_references(
    deviations: Array, claimed_index: int, excluded_indices: Sequence[int] = ()
) -> Array:
    """Return the indices of the other rows of `deviations` that share the claimed row's condition.

    If none shares it, these are the closest rows, and the threshold allows for the difference.
    Among equally close rows, the first are selected.
    """
    overlaps = deviations @ deviations[claimed_index]
    squared_distance = overlaps[claimed_index]
    overlaps[[claimed_index, *excluded_indices]] = -np.inf
    tolerance = max(_OVERLAP_TOLERANCE, _RELATIVE_OVERLAP_TOLERANCE * squared_distance)
    best_overlap = min(_find_best_overlap(overlaps, squared_distance), squared_distance)
    indices = np.flatnonzero(overlaps > best_overlap - tolerance)
    if len(indices) <= MAX_REFERENCE_COUNT:
        return indices
    shortfalls = np.maximum(squared_distance - overlaps[indices], 0)
    cutoff = np.partition(shortfalls, MAX_REFERENCE_COUNT - 1)[MAX_REFERENCE_COUNT - 1]
    closer, tied = indices[shortfalls < cutoff], indices[shortfalls == cutoff]
    return np.concatenate([closer, tied])[:MAX_REFERENCE_COUNT]


def _find_best_overlap(overlaps: Array, squared_distance: float) -> float:
    """Return the second best if it is substantial, as the best may be the speaker's other name."""
    if len(overlaps) > 1:
        second_best = float(np.partition(overlaps, -2)[-2])
        if second_best > _SUBSTANTIAL_OVERLAP_FRACTION * squared_distance:
            return second_best
    return float(overlaps.max())


def _count_closest(reference_count: int) -> int:
    return math.ceil(math.sqrt(reference_count))


def _choose_prior_std(evidence: ClaimEvidence, margins: Array) -> float:
    """Return the spread to expect of the impostors' margins, which mismatch can increase."""
    if evidence.self_score is None:
        return _PRIOR_STD * (1 + _UNBOUNDED_STD_GROWTH * max(0, float(margins[0])))
    distance = math.sqrt(evidence.claimed_deviation @ evidence.claimed_deviation)
    distances = _USUAL_DISTANCE, _MISMATCHED_DISTANCE
    std = float(np.interp(distance, distances, (_PRIOR_STD, _MISMATCHED_PRIOR_STD)))
    return min(std, _MAX_MEASURED_PRIOR_STD) if len(margins) >= _MEASURED_STD_COUNT else std


def _compute_pseudo_impostor_margin(pseudo_margin: Array, margins: Array) -> float:
    """Return the margin that a pseudo-impostor calls for, unless the references score as high."""
    if len(margins) and margins[: _count_closest(len(margins))].mean() > pseudo_margin - 1:
        return 0.0
    return float(_PSEUDO_IMPOSTOR_SLOPE * pseudo_margin + 1)


def _extrapolate_impostor_tail(margins: Array, z_score: float, prior_std: float) -> float:
    """Estimate the quantile at `z_score` of same-sex impostors from descending `margins`.

    The location is the mean of the highest margins. The standard deviation is the slope of the
    upper half's normal probability plot, shrunk toward `prior_std`.
    """
    count = len(margins)
    closest_count = _count_closest(count)
    std = prior_std
    if count >= 4:
        quantiles = _compute_normal_order_statistics(count // 2, count)
        centered = quantiles - quantiles.mean()
        weight = centered @ centered
        sample_std = _SAMPLE_STD_FACTOR * (centered @ margins[: count // 2]) / weight
        weighted_variances = _PRIOR_STD_WEIGHT * prior_std**2 + weight * sample_std**2
        std = math.sqrt(weighted_variances / (_PRIOR_STD_WEIGHT + weight))
    same_sex_count = max(_SAME_SEX_FRACTION * count, closest_count)
    closest_z_score = _compute_normal_order_statistics(closest_count, same_sex_count).mean()
    predictive_z_score = z_score * math.sqrt(1 + _LOCATION_VARIANCE / count)
    return float(margins[:closest_count].mean() + std * (predictive_z_score - closest_z_score))


@functools.cache
def _compute_normal_order_statistics(count: int, sample_size: float) -> Array:
    """Return Blom's approximation to the expected `count` largest of standard normal values."""
    probabilities = (np.arange(count) + 0.625) / (sample_size + 0.25)
    return -np.array([_compute_normal_quantile(p) for p in probabilities.tolist()])
