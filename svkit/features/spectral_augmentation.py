"""Random noise and reverberation, applied to filter-bank energies at a fraction of the cost."""

import numpy as np

from svkit.arrays import Array
from svkit.features.supervector_config import SupervectorConfig
from svkit.features.supervector_frontend import compute_filter_edges

_REVERBERATION_PROBABILITY = 0.25
_RT60_SECONDS_RANGE = 0.2, 0.9
_TAIL_LEVEL_DB_RANGE = -15, 0
_MAX_TAIL_FRAMES = 40
_SNR_DB_RANGE = 10, 22
_NOISE_SLOPE_RANGE = 0, 2  # The exponent of 1 / f: from white to brown noise.
_NOISE_RIPPLE_DB = 3
_NOISE_RIPPLE_ORDERS = np.arange(1, 7)
_NOISE_GAMMA_SHAPE = 2.5  # A filter sums about this many independent FFT bins.


def corrupt_energies(energies: Array, config: SupervectorConfig, rng: np.random.Generator) -> Array:
    """Return (frames, filters) energies with either reverberation or colored noise added."""
    if rng.random() < _REVERBERATION_PROBABILITY:
        addition = _generate_reverberation(energies, config.shift_milliseconds / 1000, rng)
    else:
        frequencies = compute_filter_edges(config)[1:-1]
        preemphasis = config.preemphasis_coefficient
        emphasis_gains = 1 + preemphasis**2 - 2 * preemphasis * np.cos(np.pi * frequencies)
        speech_power = energies.mean(axis=0) @ (1 / emphasis_gains)
        noise_power = speech_power * 10 ** (-rng.uniform(*_SNR_DB_RANGE) / 10)
        spectrum = noise_power * _generate_noise_spectrum(frequencies, rng) * emphasis_gains
        addition = spectrum * rng.gamma(_NOISE_GAMMA_SHAPE, 1 / _NOISE_GAMMA_SHAPE, energies.shape)
    return np.asarray(energies + addition, np.float32)


def _generate_reverberation(
    energies: Array, shift_seconds: float, rng: np.random.Generator
) -> Array:
    """Return an exponentially decaying sum of the earlier frames, with Rayleigh fading."""
    decay = 10 ** (-6 * shift_seconds / rng.uniform(*_RT60_SECONDS_RANGE))
    tail = np.zeros_like(energies)
    for lag in range(1, _MAX_TAIL_FRAMES + 1):
        tail[lag:] += (1 - decay) * decay ** (lag - 1) * energies[:-lag]
    gain = 10 ** (rng.uniform(*_TAIL_LEVEL_DB_RANGE) / 10)
    return np.asarray(gain * tail * rng.standard_exponential(energies.shape))


def _generate_noise_spectrum(frequencies: Array, rng: np.random.Generator) -> Array:
    """Return a smooth power spectrum that sums to 1."""
    cosines = np.cos(np.outer(np.sqrt(frequencies), np.pi * _NOISE_RIPPLE_ORDERS))
    ripple_db = cosines @ rng.normal(0, _NOISE_RIPPLE_DB / np.sqrt(_NOISE_RIPPLE_ORDERS))
    spectrum = frequencies ** -rng.uniform(*_NOISE_SLOPE_RANGE) * 10 ** (ripple_db / 10)
    return np.asarray(spectrum / spectrum.sum())
