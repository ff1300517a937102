"""Data augmentation with synthetic noise, reverberation and channel responses."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import soxr

from svkit.arrays import Array

type Effect = Callable[[Array, int, np.random.Generator], Array]

MIN_SPEED, MAX_SPEED = 0.5, 2
_RIPPLE_TERM_COUNT = 6


@dataclass(frozen=True)
class SpeedChange:
    """An effect that multiplies both tempo and pitch by `factor`."""

    factor: float

    def __call__(self, samples: Array, sample_rate: int, rng: np.random.Generator) -> Array:
        return np.asarray(soxr.resample(samples, sample_rate * self.factor, sample_rate))


def prevent_clipping(samples: Array, full_scale: float) -> Array:
    """Attenuate `samples` if their peak would exceed `full_scale`."""
    max_unclipped_gain = (full_scale - 1) / (abs(samples).max() + 1)
    return samples * max_unclipped_gain if max_unclipped_gain < 1 else samples


def add_noise(samples: Array, sample_rate: int, rng: np.random.Generator) -> Array:
    """Add noise with a spectrum between white and brown, at an SNR of 5 to 20 dB."""
    frequencies = np.fft.rfftfreq(len(samples), 1 / sample_rate)
    spectral_slope = rng.uniform(0, 1)
    gains = np.maximum(frequencies, 50) ** -spectral_slope
    white_noise = rng.standard_normal(len(samples))
    noise = np.fft.irfft(np.fft.rfft(white_noise) * gains, len(samples))
    snr_db = rng.uniform(5, 20)
    return np.asarray(samples + _match_level(noise, samples) * 10 ** (-snr_db / 20))


def add_reverberation(samples: Array, sample_rate: int, rng: np.random.Generator) -> Array:
    """Convolve with a direct path and an exponential tail whose RT60 is 0.2 to 0.8 s."""
    response_length = int(sample_rate * rng.uniform(0.2, 0.8))
    impulse_response = rng.standard_normal(response_length) * np.logspace(0, -3, response_length)
    direct_to_reverberant_db = rng.uniform(0, 10)
    impulse_response *= 10 ** (-direct_to_reverberant_db / 20) / np.linalg.norm(impulse_response)
    impulse_response[0] = 1
    fft_size = 1 << (len(samples) + response_length).bit_length()
    return _apply_frequency_response(samples, np.fft.rfft(impulse_response, fft_size), fft_size)


def simulate_channel(samples: Array, sample_rate: int, rng: np.random.Generator) -> Array:
    """Apply a band-pass filter with random cutoffs and a smooth ripple of a few dB."""
    fft_size = 1 << (len(samples) + sample_rate // 20).bit_length()
    frequencies = np.fft.rfftfreq(fft_size, 1 / sample_rate) + 1  # Avoids dividing by 0 Hz.
    low_cutoff = rng.uniform(50, 300)
    high_cutoff = rng.uniform(0.42, 1) * sample_rate / 2
    high_pass_attenuation = 1 + (low_cutoff / frequencies) ** 4
    low_pass_attenuation = 1 + (frequencies / high_cutoff) ** 16

    warped_frequencies = np.sqrt(frequencies / frequencies[-1])
    ripple_orders = np.arange(1, _RIPPLE_TERM_COUNT + 1)
    ripple_basis = np.cos(np.outer(warped_frequencies, np.pi * ripple_orders))
    ripple_db = ripple_basis @ rng.normal(0, 2, _RIPPLE_TERM_COUNT)
    response = 10 ** (ripple_db / 20) / np.sqrt(high_pass_attenuation * low_pass_attenuation)
    return _apply_frequency_response(samples, response, fft_size)


EFFECTS: dict[str, Effect] = {
    "noise": add_noise,
    "reverb": add_reverberation,
    "channel": simulate_channel,
}


def _apply_frequency_response(samples: Array, response: Array, fft_size: int) -> Array:
    """Filter `samples`, keeping their length and level."""
    filtered = np.fft.irfft(np.fft.rfft(samples, fft_size) * response, fft_size)
    return _match_level(filtered[: len(samples)], samples)


def _match_level(signal: Array, reference: Array) -> Array:
    return signal * float(reference.std() / (signal.std() + 1e-30))
