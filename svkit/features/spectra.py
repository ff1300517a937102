"""Short-time power spectra and frame energies, framed and windowed as in Kaldi."""

import functools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from svkit.arrays import Array, iter_slices
from svkit.config import FeatureConfig

ENERGY_FLOOR = np.float32(2.0**-23)  # Kaldi floors energies at float32's machine epsilon.
_SPECTRUM_BLOCK_SAMPLES = 1 << 18  # Zero-padded samples per block; the buffers fit the CPU cache.
_ENERGY_BLOCK_FRAMES = 4096


class FrameGeometry(NamedTuple):
    """Frame length, frame shift and FFT size, all in samples."""

    length: int
    shift: int
    fft_size: int

    @property
    def bin_count(self) -> int:
        return self.fft_size // 2 + 1


@functools.cache
def compute_frame_geometry(config: FeatureConfig) -> FrameGeometry:
    assert config.sample_frequency, "sample_frequency must be resolved before framing"
    length = int(config.sample_frequency * config.frame_length / 1000)
    shift = int(config.sample_frequency * config.frame_shift / 1000)
    next_power_of_two = 1 << (length - 1).bit_length()
    return FrameGeometry(length, shift, next_power_of_two)


def count_frames(samples: Array, config: FeatureConfig) -> int:
    length, shift, _ = compute_frame_geometry(config)
    if config.snip_edges:
        return max(0, 1 + (len(samples) - length) // shift)
    return (len(samples) + shift // 2) // shift


def add_dither(samples: Array, config: FeatureConfig, rng: np.random.Generator | None) -> Array:
    """Add Gaussian noise with standard deviation `config.dither`, unless `rng` is None."""
    if not config.dither or rng is None:
        return samples
    return samples + config.dither * rng.standard_normal(len(samples), np.float32)


def compute_log_energies(samples: Array, config: FeatureConfig) -> Array:
    """Return each frame's log energy after DC removal, which Kaldi stores in place of c0."""
    length, shift, _ = compute_frame_geometry(config)
    energies = np.empty(count_frames(samples, config), np.float32)
    for rows, block_samples in _iter_sample_blocks(samples, config, _ENERGY_BLOCK_FRAMES):
        frames = _view_as_frames(block_samples, length, shift)
        raw_energies = np.vecdot(frames, frames)
        means = np.vecdot(frames, _create_ones(length)) / length
        centered_energies = raw_energies - length * means * means
        # With a large DC offset the subtraction cancels catastrophically in float32.
        is_imprecise = centered_energies < raw_energies / 100
        if is_imprecise.any():
            variances = frames[is_imprecise].var(axis=1, dtype=np.float64)
            centered_energies[is_imprecise] = length * variances
        energies[rows] = centered_energies
    log_energies: Array = np.log(np.maximum(energies, ENERGY_FLOOR))
    return log_energies


def iter_power_spectra(samples: Array, config: FeatureConfig) -> Iterator[tuple[slice, Array]]:
    """Yield each block's frame range and its (frames, bin_count) float32 power spectra."""
    geometry = compute_frame_geometry(config)
    length, shift, fft_size = geometry
    preemphasis = config.preemphasis_coefficient
    window = _create_window(config.window_type, length, fft_size)
    block_frames = max(1, min(_SPECTRUM_BLOCK_SAMPLES // fft_size, count_frames(samples, config)))
    frame_buffer = np.empty((block_frames, fft_size), np.float32)
    frame_buffer[:, length:] = 0
    spectrum_buffer = np.empty((block_frames, geometry.bin_count), np.complex64)

    for rows, block_samples in _iter_sample_blocks(samples, config, block_frames):
        # Pre-emphasis is linear, so it can be applied once to the signal instead of to every
        # frame. It scales a frame's DC offset by 1 - preemphasis.
        emphasized = np.empty_like(block_samples)
        emphasized[0] = 0
        np.multiply(block_samples[:-1], -preemphasis, out=emphasized[1:])
        emphasized += block_samples
        dc_offsets = np.vecdot(_view_as_frames(block_samples, length, shift), _create_ones(length))
        dc_offsets *= (1 - preemphasis) / length

        frames = frame_buffer[: len(dc_offsets)]
        with np.errstate():  # Restores the ufunc buffer size on exit.
            # With a larger buffer NumPy copies the strided rows, which is slower.
            np.setbufsize(16)
            emphasized_frames = _view_as_frames(emphasized, length, shift)
            np.subtract(emphasized_frames, dc_offsets[:, None], out=frames[:, :length])
        if window[0]:  # Kaldi pre-emphasizes a frame's first sample against itself.
            first_samples = block_samples[: len(frames) * shift : shift]
            frames[:, 0] = (1 - preemphasis) * first_samples - dc_offsets
        frames *= window

        # NumPy's FFT stays in float32, which is several times faster, only with a scaling norm.
        spectra = np.fft.rfft(frames, norm="forward", out=spectrum_buffer[: len(frames)])
        magnitudes = np.abs(spectra)
        yield rows, np.square(magnitudes, out=magnitudes)


def _iter_sample_blocks(
    samples: Array, config: FeatureConfig, block_frames: int
) -> Iterator[tuple[slice, Array]]:
    """Yield ranges of at most `block_frames` frames, each with the samples that it covers."""
    length, shift, _ = compute_frame_geometry(config)
    frame_count = count_frames(samples, config)
    if frame_count and not config.snip_edges:
        left_padding = length // 2 - shift // 2  # Negative if the shift exceeds the length.
        padded = np.pad(samples, (max(left_padding, 0), length), "symmetric")
        samples = padded[max(-left_padding, 0) :]
    samples = np.ascontiguousarray(samples, np.float32)
    for rows in iter_slices(frame_count, block_frames):
        yield rows, samples[rows.start * shift : (rows.stop - 1) * shift + length]


def _view_as_frames(samples: Array, length: int, shift: int) -> Array:
    """Return a strided (frames, length) view; `sliding_window_view` has more overhead per call."""
    frame_count = 1 + (len(samples) - length) // shift
    strides = (samples.itemsize * shift, samples.itemsize)
    return np.ndarray((frame_count, length), samples.dtype, samples, strides=strides)


@functools.cache
def _create_window(window_type: str, length: int, fft_size: int) -> Array:
    """Return the window, zero-padded and multiplied by `fft_size` to undo the FFT's scaling."""
    window = np.hamming(length) if window_type == "hamming" else np.hanning(length) ** 0.85
    return np.pad(fft_size * window, (0, fft_size - length)).astype(np.float32)


@functools.cache
def _create_ones(length: int) -> Array:
    return np.ones(length, np.float32)
