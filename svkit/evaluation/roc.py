"""False acceptance (FA) and false rejection (FR) rates at every threshold, and derived metrics.

A trial is accepted when its score is strictly above the threshold, so trials with equal scores
always get the same decision.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from svkit.arrays import Array

# A rate that exceeds its limit only by floating-point rounding still satisfies the limit.
_RATE_TOLERANCE = 1e-9


class ErrorRates(NamedTuple):
    """False acceptance and false rejection rates, as fractions."""

    fa: Array
    fr: Array


@dataclass(frozen=True)
class Cost:
    """The parameters of the detection cost function (DCF).

    Args:
        p_target: The prior probability of a target trial.
        c_miss: The cost of a false rejection.
        c_fa: The cost of a false acceptance.
    """

    p_target: float = 0.01
    c_miss: float = 1
    c_fa: float = 1

    @property
    def bayes_threshold(self) -> float:
        """The threshold that minimizes the expected cost of calibrated log-likelihood ratios."""
        fa_weight, fr_weight = self._compute_weights()
        return float(np.log(fa_weight / fr_weight))

    def compute_dcf(self, fa: Array | float, fr: Array | float) -> Array:
        """Return the DCF, normalized so that the better of the two constant decisions costs 1."""
        fa_weight, fr_weight = self._compute_weights()
        dcf = fa_weight * fa + fr_weight * fr
        return np.asarray(dcf)

    def _compute_weights(self) -> tuple[float, float]:
        accept_all_cost = self.c_fa * (1 - self.p_target)
        reject_all_cost = self.c_miss * self.p_target
        normalizer = min(accept_all_cost, reject_all_cost)
        return accept_all_cost / normalizer, reject_all_cost / normalizer


@dataclass(frozen=True)
class Roc:
    """FA and FR at K ascending thresholds; the first accepts all trials and the last rejects all.

    Args:
        thresholds: (K,).
        fa: (K,), or (R, K) for R bootstrap replicates. Methods that return an array then return
            one value per replicate.
        fr: The same shape as `fa`.
    """

    thresholds: Array
    fa: Array
    fr: Array

    @classmethod
    def from_histograms(
        cls, thresholds: Array, target_weights: Array, nontarget_weights: Array
    ) -> Roc:
        """Build the curve from each class's (..., K - 1) weight between adjacent thresholds."""
        fr = _compute_cumulative_fractions(target_weights)
        fa = _compute_cumulative_fractions(nontarget_weights[..., ::-1])[..., ::-1]
        return cls(thresholds, fa, fr)

    def get_rates(self, threshold: float) -> ErrorRates:
        """Return FA and FR at `threshold`, which need not be one of `thresholds`."""
        index = max(0, int(np.searchsorted(self.thresholds, threshold, side="right")) - 1)
        return ErrorRates(self.fa[..., index], self.fr[..., index])

    def compute_eer(self) -> Array:
        """Return the equal error rate, interpolated linearly between two adjacent points."""
        crossing_index = (self.fr >= self.fa).argmax(axis=-1)
        before = self._take_rates(crossing_index - 1)
        after = self._take_rates(crossing_index)
        gap_before = before.fa - before.fr
        gap_after = after.fr - after.fa
        weight = gap_before / (gap_before + gap_after)
        return np.asarray((1 - weight) * before.fa + weight * after.fa)  # Exact at both ends.

    def compute_min_dcf(self, cost: Cost) -> Array:
        """Return the lowest normalized detection cost over all thresholds."""
        return np.asarray(cost.compute_dcf(self.fa, self.fr).min(axis=-1))

    def compute_fr_at_fa(self, fa: float) -> Array:
        """Return FR at the lowest threshold whose FA is at most `fa`."""
        return self._take_rates(self._find_index_for_fa(fa)).fr

    def compute_fa_at_fr(self, fr: float) -> Array:
        """Return FA at the highest threshold whose FR is at most `fr`."""
        return self._take_rates(self._find_index_for_fr(fr)).fa

    def compute_min_cllr(self) -> float:
        """Return Cllr after the optimal monotone calibration (pool adjacent violators)."""
        from scipy.optimize import isotonic_regression

        # Only the curve's corners affect the result, and there are far fewer corners than scores.
        is_collinear = (self.fr[:-2] == self.fr[2:]) | (self.fa[:-2] == self.fa[2:])
        is_corner = np.r_[True, ~is_collinear, True]
        target_weights = np.diff(self.fr[is_corner])
        nontarget_weights = -np.diff(self.fa[is_corner])
        total_weights = target_weights + nontarget_weights
        posteriors = isotonic_regression(target_weights / total_weights, weights=total_weights).x
        tiny = np.finfo(float).tiny
        target_loss = -(target_weights @ np.log2(posteriors + tiny))
        nontarget_loss = -(nontarget_weights @ np.log2(np.abs(1 - posteriors) + tiny))
        return max(0.0, float((target_loss + nontarget_loss) / 2))

    def find_eer_threshold(self) -> float:
        """Return the midpoint of the two adjacent scores between which FA and FR are closest."""
        index = int(np.abs(self.fa - self.fr).argmin())
        lower, upper = self.thresholds.take([index, index + 1], mode="clip")
        midpoint = lower / 2 + upper / 2
        # The midpoint of two adjacent floats can round to the upper one, which would reject it.
        return float(midpoint if midpoint < upper else lower)

    def find_min_dcf_threshold(self, cost: Cost) -> float:
        """Return the threshold with the lowest detection cost."""
        return float(self.thresholds[cost.compute_dcf(self.fa, self.fr).argmin()])

    def find_threshold_for_fa(self, fa: float) -> float:
        """Return the lowest threshold whose FA is at most `fa`."""
        return float(self.thresholds[self._find_index_for_fa(fa)])

    def find_threshold_for_fr(self, fr: float) -> float:
        """Return the highest threshold whose FR is at most `fr`."""
        return float(self.thresholds[self._find_index_for_fr(fr)])

    def _find_index_for_fa(self, fa: float) -> Array:
        return np.asarray((self.fa <= fa * (1 + _RATE_TOLERANCE)).argmax(axis=-1))

    def _find_index_for_fr(self, fr: float) -> Array:
        return np.asarray((self.fr <= fr * (1 + _RATE_TOLERANCE)).sum(axis=-1) - 1)

    def _take_rates(self, indices: Array) -> ErrorRates:
        """Return the rates at one threshold index per replicate."""
        index_column = indices[..., np.newaxis]
        return ErrorRates(
            fa=np.take_along_axis(self.fa, index_column, axis=-1)[..., 0],
            fr=np.take_along_axis(self.fr, index_column, axis=-1)[..., 0],
        )


class SortedScores:
    """Scores sorted once, so that the curves of several trial weightings share one sort."""

    def __init__(self, scores: Array, is_target: Array) -> None:
        self._order = np.argsort(scores)
        self._is_target = is_target[self._order]
        sorted_scores = scores[self._order]
        is_new_value = np.r_[True, sorted_scores[1:] != sorted_scores[:-1]]
        self._tie_starts = np.flatnonzero(is_new_value)
        accept_all_threshold = np.nextafter(sorted_scores[0], -np.inf)
        self._thresholds = np.r_[accept_all_threshold, sorted_scores[self._tie_starts]]

    def compute_roc(self, weights: Array | None = None) -> Roc:
        """Return the curve in which each trial counts by its weight, or once by default."""
        sorted_weights = np.int32(1) if weights is None else weights[self._order]
        target_weights = np.add.reduceat(sorted_weights * self._is_target, self._tie_starts)
        nontarget_weights = np.add.reduceat(sorted_weights * ~self._is_target, self._tie_starts)
        return Roc.from_histograms(self._thresholds, target_weights, nontarget_weights)


def compute_roc(scores: Array, is_target: Array, weights: Array | None = None) -> Roc:
    """Return the curve of (N,) scores and boolean labels, with optional (N,) trial weights."""
    return SortedScores(scores, is_target).compute_roc(weights)


def compute_speaker_weights(speaker_indices: Array, is_target: Array) -> Array:
    """Return trial weights under which an error rate is the mean of the per-speaker rates."""
    group_codes = 2 * speaker_indices + is_target
    group_weights = 1 / np.maximum(np.bincount(group_codes), 1)
    return np.asarray(group_weights[group_codes])


def compute_log_losses(scores: Array, is_target: Array) -> Array:
    """Return each trial's Cllr term in bits, for scores that are natural-log likelihood ratios."""
    wrong_class_log_odds = np.where(is_target, -scores, scores)
    # log(1 + exp(x)), in a form that cannot overflow.
    softplus = np.maximum(wrong_class_log_odds, 0) + np.log1p(np.exp(-np.abs(wrong_class_log_odds)))
    return np.asarray(softplus / np.log(2))


def _compute_cumulative_fractions(weights: Array) -> Array:
    """Return the cumulative sums along the last axis, scaled to run from 0 to 1."""
    sums = np.cumulative_sum(weights, axis=-1, dtype=np.float64, include_initial=True)
    sums /= sums[..., -1:].copy()
    return sums
