"""Bootstrap draws of speakers, and the weighted sums over trials that they imply.

Trials that share a speaker are not independent, so each replicate resamples speakers with
replacement. A target trial is weighted by the number of times that its speaker was drawn, and a
nontarget trial by the product of the counts of its two speakers.
"""

import math
from collections.abc import Sequence

import numpy as np

from svkit.arrays import Array, create_rng, iter_slices
from svkit.estimate import Estimate

REPLICATE_COUNT = 1000
UNKNOWN_SPEAKER = -1

_MAX_UNIT_COUNT = 10_000
_CELLS_PER_BATCH = 96  # Keeps a (cells, replicates) weight matrix in the CPU cache.


class SpeakerResampler:
    """One set of bootstrap draws. Statistics that share a resampler have paired replicates.

    The resampling unit is one speaker. Above 10,000 speakers, it is a fixed random group of
    speakers, which bounds the memory.
    """

    def __init__(self, speaker_count: int, seed: int = 0) -> None:
        rng = create_rng("bootstrap", seed)
        self._unit_count = unit_count = min(speaker_count, _MAX_UNIT_COUNT)
        # UNKNOWN_SPEAKER indexes the last entry: an extra unit whose draw count is always 1.
        speaker_units = rng.permutation(speaker_count) % unit_count
        self._unit_by_speaker = np.append(speaker_units, unit_count).astype(np.int32)
        self._draw_counts = np.ones((unit_count + 1, REPLICATE_COUNT), np.float32)
        for replicate in range(REPLICATE_COUNT):
            drawn_units = rng.integers(unit_count, size=unit_count)
            self._draw_counts[:-1, replicate] = np.bincount(drawn_units, minlength=unit_count)

    def resample_histograms(
        self,
        model_speakers: Array,
        test_speakers: Array,
        bin_indices: Array,
        bin_count: int,
        trial_values: Sequence[Array | None],
    ) -> Array:
        """Sum per-trial values into bins, under the trial weights of every replicate.

        Args:
            model_speakers: (N,) index of each trial's claimed speaker.
            test_speakers: (N,) index of each trial's test speaker, or UNKNOWN_SPEAKER.
            bin_indices: (N,) bin of each trial, in range(bin_count).
            bin_count: The number of bins.
            trial_values: V arrays of shape (N,) to sum. None counts the trials.

        Returns:
            (V, REPLICATE_COUNT, bin_count) sums.
        """
        # Trials with the same bin and pair of units form a cell. They have the same weight in
        # every replicate, so each cell is summed once before it is weighted.
        key_base = self._unit_count + 1
        trial_keys = self._encode_cell_keys(model_speakers, test_speakers, bin_indices)
        order = np.argsort(trial_keys)
        trial_keys = trial_keys[order]
        cell_starts = np.flatnonzero(np.diff(trial_keys, prepend=-1))
        cell_sums = np.empty((len(trial_values), len(cell_starts)), np.float32)
        for index, values in enumerate(trial_values):
            if values is None:
                cell_sums[index] = np.diff(cell_starts, append=len(trial_keys))
            else:
                cell_sums[index] = np.add.reduceat(values[order], cell_starts)
        cell_bins, unit_pairs = np.divmod(trial_keys[cell_starts], key_base**2)
        first_units, second_units = np.divmod(unit_pairs, key_base)
        bin_starts = np.searchsorted(cell_bins, np.arange(bin_count + 1)).tolist()

        totals = np.zeros((bin_count, len(trial_values), REPLICATE_COUNT))
        for batch in iter_slices(len(cell_bins), _CELLS_PER_BATCH):
            weights = self._draw_counts.take(first_units[batch], axis=0)
            weights *= self._draw_counts.take(second_units[batch], axis=0)
            for bin_index in range(cell_bins[batch.start], cell_bins[batch.stop - 1] + 1):
                start = max(bin_starts[bin_index], batch.start)
                stop = min(bin_starts[bin_index + 1], batch.stop)
                if stop > start:
                    bin_weights = weights[start - batch.start : stop - batch.start]
                    totals[bin_index] += cell_sums[:, start:stop] @ bin_weights
        return totals.transpose(1, 2, 0)

    def estimate_interval(self, value: float | Array, replicates: Array) -> Estimate:
        """Return `value` with the 95 % percentile interval of its `replicates`.

        The percentiles are expanded by Student's t distribution, because the plain interval is
        too narrow for few speakers. There is no interval if most replicates are undefined.
        """
        from scipy.special import ndtr, stdtrit

        value = float(value)
        finite_replicates = replicates[np.isfinite(replicates)]
        if len(finite_replicates) < len(replicates) / 2:
            return Estimate(value)
        degrees_of_freedom = self._unit_count - 1
        bessel_correction = math.sqrt(self._unit_count / degrees_of_freedom)
        tail_probability = ndtr(stdtrit(degrees_of_freedom, 0.025) * bessel_correction)
        low, high = np.quantile(finite_replicates, [tail_probability, 1 - tail_probability])
        return Estimate(value, min(float(low), value), max(float(high), value))

    def _encode_cell_keys(
        self, model_speakers: Array, test_speakers: Array, bin_indices: Array
    ) -> Array:
        """Encode each trial's (bin, lower unit, higher unit) as one sortable integer."""
        # A target trial has one speaker, whose draw count must be applied only once.
        second_speakers = np.where(model_speakers == test_speakers, UNKNOWN_SPEAKER, test_speakers)
        model_units = self._unit_by_speaker[model_speakers]
        test_units = self._unit_by_speaker[second_speakers]
        key_base = self._unit_count + 1
        keys = bin_indices.astype(np.int64) * key_base + np.minimum(model_units, test_units)
        return np.asarray(keys * key_base + np.maximum(model_units, test_units))
