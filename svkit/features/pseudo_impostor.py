"""Changing the voice in a recording while keeping its channel, noise and other sounds."""

import numpy as np

from svkit.arrays import Array

_FREQUENCY_SCALE = 1.12
_FRAME_LENGTH = 256
_MAX_ANALYZED_FRAMES = 4000
_POWER_FLOOR = 1e-3


def create_pseudo_impostor(samples: Array, speech_segments: Array) -> Array:
    """Raise the pitch and the formants, and restore the long-term spectrum.

    `speech_segments` holds (start, end) sample indices. Samples before the first segment and
    after the last are unchanged.
    """
    import soxr

    start, end = speech_segments[0, 0], speech_segments[-1, 1]
    speech = samples[start:end]
    shifted = soxr.resample(speech, _FREQUENCY_SCALE, 1)
    log_gains = (_compute_mean_log_spectrum(speech) - _compute_mean_log_spectrum(shifted)) / 2
    fft_size = 1 << (len(shifted) + _FRAME_LENGTH).bit_length()
    spectrum = np.fft.rfft(shifted, fft_size)
    frequencies = np.linspace(0, 1, len(spectrum))
    spectrum *= np.interp(frequencies, np.linspace(0, 1, len(log_gains)), np.exp(log_gains))
    equalized = np.fft.irfft(spectrum, fft_size)[: len(shifted)]
    return np.concatenate([samples[:start], equalized, samples[end:]], dtype=np.float32)


def _compute_mean_log_spectrum(samples: Array) -> Array:
    shift = max(_FRAME_LENGTH // 2, len(samples) // _MAX_ANALYZED_FRAMES)
    frames = np.lib.stride_tricks.sliding_window_view(samples, _FRAME_LENGTH)[::shift]
    powers = np.abs(np.fft.rfft(frames * np.hanning(_FRAME_LENGTH))) ** 2
    return np.asarray(np.log(powers + _POWER_FLOOR).mean(axis=0))
