"""Error rates with 95 % confidence intervals, from a bootstrap over the trials' speakers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from svkit.arrays import Array
from svkit.estimate import Estimate
from svkit.evaluation.resampling import REPLICATE_COUNT, SpeakerResampler
from svkit.evaluation.roc import Roc, compute_roc

MIN_BOOTSTRAP_SPEAKERS = 3

_GRID_POINTS_PER_CLASS = 150


class ResampledValue(NamedTuple):
    """A statistic and its (REPLICATE_COUNT,) bootstrap replicates."""

    value: float
    replicates: Array


@dataclass(frozen=True)
class SpeakerBootstrap:
    """The speakers of each trial, and the draws that resample them.

    Args:
        model_speakers: (N,) index of each trial's claimed speaker.
        test_speakers: (N,) index of each trial's test speaker, or UNKNOWN_SPEAKER.
        resampler: None if intervals are disabled or there are too few claimed speakers.
            Estimates then have no interval.
    """

    model_speakers: Array
    test_speakers: Array
    resampler: SpeakerResampler | None

    @classmethod
    def from_indices(
        cls, model_speakers: Array, test_speakers: Array, *, intervals: bool = True
    ) -> SpeakerBootstrap:
        """Create the draws for speakers that are numbered from 0."""
        resampler = None
        if intervals and _has_enough_speakers(model_speakers):
            speaker_count = int(max(model_speakers.max(), test_speakers.max())) + 1
            resampler = SpeakerResampler(speaker_count)
        return cls(model_speakers, test_speakers, resampler)

    def select_trials(self, rows: Array) -> SpeakerBootstrap:
        """Return the bootstrap of the trials that `rows` indexes or masks, with the same draws."""
        model_speakers = self.model_speakers[rows]
        resampler = self.resampler if _has_enough_speakers(model_speakers) else None
        return SpeakerBootstrap(model_speakers, self.test_speakers[rows], resampler)

    def count_speaker_pairs(self, rows: Array | slice = slice(None)) -> int:
        """Count the distinct unordered speaker pairs in `rows`; for targets, the speakers."""
        model_speakers = self.model_speakers[rows].astype(np.int64)
        test_speakers = self.test_speakers[rows]
        higher_indices = np.maximum(model_speakers, test_speakers)
        lower_indices = np.minimum(model_speakers, test_speakers) + 1  # UNKNOWN_SPEAKER becomes 0.
        return len(np.unique((higher_indices << 32) | lower_indices))

    def resample_score_histograms(
        self,
        scores: Array,
        is_target: Array,
        thresholds: Array,
        trial_values: Sequence[Array | None] = (None,),
    ) -> Array:
        """Sum each class's per-trial values between adjacent thresholds, in every replicate.

        Args:
            scores: (N,).
            is_target: (N,) boolean labels.
            thresholds: (K,) from `select_threshold_grid`.
            trial_values: V arrays of shape (N,) to sum. None counts the trials.

        Returns:
            (V, 2, REPLICATE_COUNT, K - 1) sums; the second axis is targets, then nontargets.
        """
        assert self.resampler is not None
        bins_per_class = len(thresholds) - 1
        class_offsets = np.where(is_target, 0, bins_per_class)
        bin_indices = np.searchsorted(thresholds, scores) - 1 + class_offsets
        sums = self.resampler.resample_histograms(
            self.model_speakers, self.test_speakers, bin_indices, 2 * bins_per_class, trial_values
        )
        return sums.reshape(len(trial_values), REPLICATE_COUNT, 2, bins_per_class).swapaxes(1, 2)

    def resample_eer(self, scores: Array, is_target: Array) -> ResampledValue:
        """Return the EER and its replicates, which are NaN if there is no resampler."""
        roc = compute_roc(scores, is_target)
        eer = float(roc.compute_eer())
        if self.resampler is None:
            return ResampledValue(eer, np.full(REPLICATE_COUNT, np.nan))
        thresholds = select_threshold_grid(roc, [roc.find_eer_threshold()])
        (histograms,) = self.resample_score_histograms(scores, is_target, thresholds)
        return ResampledValue(eer, build_replicate_rocs(thresholds, histograms).compute_eer())

    def estimate_interval(self, value: float | Array, replicates: Array) -> Estimate:
        """Return `value` with the interval of its `replicates`."""
        if self.resampler is None:
            return Estimate(float(value))
        return self.resampler.estimate_interval(value, replicates)

    def estimate_eer_interval(self, value: float, replicates: Array) -> Estimate:
        """Return an EER with the interval of its `replicates`, or an upper bound if it is zero."""
        if self.resampler is not None and value == 0:
            speaker_count = len(np.unique(self.model_speakers))
            return Estimate(0.0, 0.0, compute_zero_error_bound(speaker_count))
        return self.estimate_interval(value, replicates)

    def estimate_eer(self, scores: Array, is_target: Array) -> Estimate:
        """Return the EER with its interval."""
        eer = self.resample_eer(scores, is_target)
        return self.estimate_eer_interval(eer.value, eer.replicates)

    def estimate_error_rate(self, is_error: Array, weights: Array | None = None) -> Estimate:
        """Return the weighted fraction of trials that are errors, with its interval."""
        rate, replicates = self.resample_error_rate(is_error, weights)
        if self.resampler is None:
            return Estimate(rate)
        if rate == 0:
            return Estimate(0.0, 0.0, compute_zero_error_bound(self.count_speaker_pairs()))
        if rate == 1:
            return Estimate(1.0, 1 - compute_zero_error_bound(self.count_speaker_pairs()), 1.0)
        return self.estimate_interval(rate, replicates)

    def resample_error_rate(self, is_error: Array, weights: Array | None = None) -> ResampledValue:
        """Return the weighted error rate and its replicates, which are NaN without a resampler."""
        rate = float(np.average(is_error, weights=weights))
        if self.resampler is None:
            return ResampledValue(rate, np.full(REPLICATE_COUNT, np.nan))
        (histograms,) = self.resampler.resample_histograms(
            self.model_speakers, self.test_speakers, is_error, bin_count=2, trial_values=[weights]
        )
        correct_weights, error_weights = histograms.T
        return ResampledValue(rate, divide_or_nan(error_weights, correct_weights + error_weights))


def select_threshold_grid(roc: Roc, required_thresholds: Sequence[float] = ()) -> Array:
    """Return a few hundred of `roc.thresholds`, spaced to resolve the tails of both rates.

    The grid includes both ends of the curve and the points of `required_thresholds`.
    """
    if len(roc.thresholds) <= 2 * _GRID_POINTS_PER_CLASS:
        return roc.thresholds
    logits = np.sinh(np.linspace(-3.3, 3.3, _GRID_POINTS_PER_CLASS))
    rates = 1 / (1 + np.exp(-logits))
    last_index = len(roc.thresholds) - 1
    fr_indices = np.searchsorted(roc.fr, rates)
    fa_indices = last_index - np.searchsorted(roc.fa[::-1], rates)
    required_indices = np.searchsorted(roc.thresholds, required_thresholds, side="right") - 1
    indices = np.r_[0, fr_indices, fa_indices, np.maximum(required_indices, 0), last_index]
    return roc.thresholds.take(np.unique(indices))


def build_replicate_rocs(thresholds: Array, histograms: Array) -> Roc:
    """Convert (2, R, K - 1) histograms to R curves; a replicate that lacks a class is all NaN."""
    has_both_classes = histograms.any(axis=-1).all(axis=0)
    target_weights, nontarget_weights = np.where(
        has_both_classes[:, np.newaxis], histograms, np.nan
    )
    return Roc.from_histograms(thresholds, target_weights, nontarget_weights)


def compute_zero_error_bound(sample_count: int) -> float:
    """Return the 95 % upper bound of a rate after `sample_count` independent error-free samples."""
    return float(1 - 0.05 ** (1 / max(sample_count, 1)))


def divide_or_nan(numerators: Array, denominators: Array) -> Array:
    """Divide elementwise, with NaN and no warning where the denominator is zero."""
    return np.asarray(numerators / np.where(denominators != 0, denominators, np.nan))


def _has_enough_speakers(model_speakers: Array) -> bool:
    return bool(np.count_nonzero(np.bincount(model_speakers)) >= MIN_BOOTSTRAP_SPEAKERS)
