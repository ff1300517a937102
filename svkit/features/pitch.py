"""Fundamental frequency (F0) estimation with a harmonic comb on the whitened spectrum."""

import functools
import math
from typing import NamedTuple

import numpy as np
from msgspec import Struct, field

from svkit.arrays import Array

_MIN_KERNEL_WEIGHT = 1e-9  # Smaller weights become zero, which avoids slow denormal products.
_ENVELOPE_EPSILON = 1e-12


class PitchConfig(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The F0 candidates, and the band whose harmonics are matched. Frequencies are in Hz.

    Attributes:
        min_f0: The lowest candidate.
        max_f0: The highest candidate.
        candidate_count: The number of logarithmically spaced candidates.
        low_cutoff: Bins at or below this frequency are ignored.
        high_cutoff: The bins' weights fall linearly to zero at this frequency.
        envelope_bandwidth: The standard deviation of the Gaussian that smooths the spectrum.
    """

    min_f0: float = field(name="min_f0", default=70.0)
    max_f0: float = field(name="max_f0", default=450.0)
    candidate_count: int = field(name="candidate_count", default=96)
    low_cutoff: float = field(name="low_cutoff", default=50.0)
    high_cutoff: float = field(name="high_cutoff", default=2000.0)
    envelope_bandwidth: float = field(name="envelope_bandwidth", default=160.0)


class PitchComb(NamedTuple):
    """Matrices that score every F0 candidate against the lowest bins of a spectrum."""

    envelope_kernel: Array  # (bins, bins); smooths a magnitude spectrum into its envelope.
    harmonic_templates: Array  # (bins, candidates); cosines that peak at each harmonic.
    log_f0_candidates: Array

    def compute_salience(self, power_spectra: Array, epsilon: float) -> Array:
        """Return (frames, candidates) matches. `epsilon` is added to the envelopes."""
        magnitudes = np.sqrt(power_spectra[:, : len(self.envelope_kernel)])
        envelopes = magnitudes @ self.envelope_kernel + epsilon
        salience: Array = (magnitudes / envelopes - 1) @ self.harmonic_templates
        return salience


@functools.cache
def create_pitch_comb(
    config: PitchConfig,
    bin_count: int,
    bin_spacing: float,
    *,
    normalize: bool = False,
) -> PitchComb:
    """Build the comb for the first `bin_count` FFT bins, which are `bin_spacing` Hz apart.

    Args:
        config: The candidates and the band.
        bin_count: The number of bins to match.
        bin_spacing: The FFT's resolution, in Hz.
        normalize: Make the bins' weights sum to 1, so that salience is comparable across
            sample rates.
    """
    frequencies = bin_spacing * np.arange(bin_count)[:, None]
    distances = (frequencies - frequencies.T) / config.envelope_bandwidth
    kernel = np.exp(-0.5 * distances**2)
    kernel = np.where(kernel > _MIN_KERNEL_WEIGHT, kernel / kernel.sum(axis=0), 0)

    candidates = np.geomspace(config.min_f0, config.max_f0, config.candidate_count)
    taper = np.where(frequencies > config.low_cutoff, 1 - frequencies / config.high_cutoff, 0)
    templates = np.cos(2 * np.pi * frequencies / candidates) * taper
    if normalize:
        templates /= taper.sum()
    return PitchComb(
        kernel.astype(np.float32),
        templates.astype(np.float32),
        np.log(candidates, dtype=np.float32),
    )


def compute_pitch_features(power_spectra: Array, sample_rate: int, config: PitchConfig) -> Array:
    """Return (frames, 2): the log F0 and the salience of each frame's best candidate."""
    bin_count = power_spectra.shape[1]
    bin_spacing = sample_rate / 2 / (bin_count - 1)
    band_bin_count = min(bin_count, math.ceil(config.high_cutoff / bin_spacing))
    comb = create_pitch_comb(config, band_bin_count, bin_spacing)
    salience = comb.compute_salience(power_spectra, _ENVELOPE_EPSILON)
    salience[1:-1] = (salience[:-2] + salience[1:-1] + salience[2:]) / 3  # Smooths over time.
    best_candidates = salience.argmax(axis=1)
    best_salience = salience[np.arange(len(salience)), best_candidates]
    return np.stack([comb.log_f0_candidates[best_candidates], best_salience], axis=1)
