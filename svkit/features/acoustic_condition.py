"""A short vector that describes the acoustic condition of speech: channel, noise and room."""

import functools

import numpy as np

from svkit.arrays import Array
from svkit.config import FeatureConfig
from svkit.features.spectra import compute_frame_geometry, iter_power_spectra

_MAX_SECONDS = 20
_MIN_SECONDS = 0.15
_NARROW_BAND_COUNT = 24
_LOW_FREQUENCY, _HIGH_FREQUENCY = 0.0075, 0.975  # Fractions of the Nyquist frequency.
_BREAK_FREQUENCY = 0.0875
# Each band averages these narrow bands. The last stays narrow, to detect a mild low-pass filter.
_BAND_EDGES = np.array([0, 3, 6, 9, 12, 15, 18, 21, 23, 24])
_BAND_COUNT = len(_BAND_EDGES) - 1
_WIDE_BAND_EDGES = np.array([0, 6, 15, 24])
_POWER_FLOOR = 0.01  # Below the quantization noise of 16-bit audio.
_MIN_DECAY_DB = 0.5

NOISE_LEVELS = slice(0, _BAND_COUNT)
SPEECH_LEVELS = slice(_BAND_COUNT, 2 * _BAND_COUNT)
DECAY_RATES = slice(2 * _BAND_COUNT, -1)
CREST_FACTOR = -1


def compute_condition_vector(speech: Array, sample_rate: int) -> Array:
    """Describe samples of speech, independently of their gain.

    Returns:
        For each band, the 5th and the 95th percentile of its level, relative to the loud frames,
        and its fastest decays over 30, 40 and 80 ms, which reverberation limits; then the crest
        factor. Each is scaled so that a difference of 1 is negligible, like 1 dB.
    """
    speech = speech[: _MAX_SECONDS * sample_rate]
    if len(speech) < (min_length := int(_MIN_SECONDS * sample_rate)):
        speech = np.resize(speech, min_length)
    config = FeatureConfig(sample_frequency=sample_rate, preemphasis_coefficient=0)
    filters = _create_band_filters(compute_frame_geometry(config).bin_count)
    # The shape is (bands, frames), because contiguous rows sort faster.
    powers = np.hstack([filters.T @ block.T for _, block in iter_power_spectra(speech, config)])
    powers += _POWER_FLOOR
    levels = 10 * np.log10(powers)
    loud_level = 10 * np.log10(_select_quantile(np.sort(powers.sum(axis=0)), 0.9))
    sorted_levels = np.sort(levels)
    centered = speech - speech.mean()
    peak = max(centered.max(), -centered.min())
    peak_to_rms = (peak + 1) / (np.sqrt(centered @ centered / len(centered)) + 1)
    return np.concatenate(
        [
            _average_bands(_select_quantile(sorted_levels, 0.05) - loud_level, _BAND_EDGES),
            _average_bands(_select_quantile(sorted_levels, 0.95) - loud_level, _BAND_EDGES),
            _average_bands(_measure_decay(levels, frame_lag=3, probability=0.9), _BAND_EDGES),
            _average_bands(_measure_decay(levels, frame_lag=4, probability=0.98), _WIDE_BAND_EDGES),
            _average_bands(_measure_decay(levels, frame_lag=8, probability=0.95), _WIDE_BAND_EDGES),
            [40 * np.log10(peak_to_rms)],
        ]
    )


def _measure_decay(levels: Array, *, frame_lag: int, probability: float) -> Array:
    """Return the scaled logarithm of a quantile of each band's drop in level."""
    drops = levels[:, :-frame_lag] - levels[:, frame_lag:]
    drops.sort()
    return np.asarray(20 * np.log(np.maximum(_select_quantile(drops, probability), _MIN_DECAY_DB)))


def _average_bands(narrow_band_values: Array, edges: Array) -> Array:
    return np.asarray(np.add.reduceat(narrow_band_values, edges[:-1]) / (edges[1:] - edges[:-1]))


def _select_quantile(sorted_rows: Array, probability: float) -> Array:
    return np.asarray(sorted_rows[..., round(probability * (sorted_rows.shape[-1] - 1))])


@functools.cache
def _create_band_filters(bin_count: int) -> Array:
    """Return (bins, bands) averaging weights, with edges halfway between mel and linear."""
    band = np.array([_LOW_FREQUENCY, _HIGH_FREQUENCY])
    low_mel, high_mel = np.log1p(band / _BREAK_FREQUENCY)
    mel_edges = _BREAK_FREQUENCY * np.expm1(np.linspace(low_mel, high_mel, _NARROW_BAND_COUNT + 1))
    linear_edges = np.linspace(_LOW_FREQUENCY, _HIGH_FREQUENCY, _NARROW_BAND_COUNT + 1)
    edges = (mel_edges + linear_edges) / 2
    frequencies = np.linspace(0, 1, bin_count)[:, None]
    is_in_band = (frequencies >= edges[:-1]) & (frequencies < edges[1:])
    return np.asarray(is_in_band / np.maximum(is_in_band.sum(axis=0), 1), np.float32)
