"""Triangular filter banks and log filter bank energies."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from svkit.arrays import Array, iter_slices
from svkit.config import FeatureConfig
from svkit.errors import InputError
from svkit.features.spectra import (
    ENERGY_FLOOR,
    add_dither,
    compute_frame_geometry,
    compute_log_energies,
    count_frames,
    iter_power_spectra,
)

_MEL_BREAK_FREQUENCY = 700  # Hz.
_COLUMNS_PER_BLOCK = 8


class WeightBlock(NamedTuple):
    """The nonzero part, matrix[bins, columns], of a few columns of a (bins, outputs) matrix."""

    bins: slice
    columns: slice
    weights: Array


def compute_fbank(
    samples: Array, config: FeatureConfig, rng: np.random.Generator | None = None
) -> Array:
    """Return (frames, num_mel_bins) float32 log energies, as Kaldi's compute-fbank-feats does.

    `samples` are on the 16-bit scale, and are dithered only if `rng` is given. There is no
    frame energy column, whatever `config.use_energy` says.
    """
    samples = add_dither(samples, config, rng)
    energies = project_power_spectra(samples, config, _create_filter_bank_blocks(config))
    energies.clip(ENERGY_FLOOR, np.inf, out=energies)
    np.log(energies, out=energies)
    return energies


def compute_fbank_features(
    samples: Array, config: FeatureConfig, rng: np.random.Generator | None = None
) -> Array:
    """Return `compute_fbank`, after a column of log frame energies if `config.use_energy`."""
    samples = add_dither(samples, config, rng)
    energies = compute_fbank(samples, config)
    if config.use_energy:
        return np.column_stack([compute_log_energies(samples, config), energies])
    return energies


def create_triangular_filters(bin_positions: Array, centers: Array, spacings: Array) -> Array:
    """Return (bins, filters) triangles of unit height. All arguments are on one frequency scale.

    Filter k rises over the `spacings[k]` below `centers[k]`, and falls over the
    `spacings[k + 1]` above it.
    """
    offsets = bin_positions[:, None] - centers
    rising_slopes = 1 + offsets / spacings[:-1]
    falling_slopes = 1 - offsets / spacings[1:]
    filters: Array = np.minimum(rising_slopes, falling_slopes).clip(0)
    return filters


def create_filter_bank(config: FeatureConfig) -> Array:
    """Return Kaldi's (bins, num_mel_bins) filters, evenly spaced on `config.scale`."""
    assert config.sample_frequency
    nyquist = config.sample_frequency / 2
    high_frequency = config.high_freq if config.high_freq > 0 else nyquist + config.high_freq
    if not config.low_freq < high_frequency <= nyquist:
        raise InputError(
            f"features.low_freq and high_freq give {config.low_freq:g} to {high_frequency:g} Hz,"
            f" outside 0 to {nyquist:g} Hz"
        )
    bin_positions = np.linspace(0, nyquist, compute_frame_geometry(config).bin_count)
    band_edges = np.array([config.low_freq, high_frequency], np.float64)
    if config.scale == "mel":
        bin_positions = np.log1p(bin_positions / _MEL_BREAK_FREQUENCY)
        band_edges = np.log1p(band_edges / _MEL_BREAK_FREQUENCY)

    # Rescale the axis so that the filters' centers are at 1, 2, ..., filter_count.
    filter_count = config.num_mel_bins
    low_edge, high_edge = band_edges
    bin_positions = (bin_positions - low_edge) / (high_edge - low_edge) * (filter_count + 1)
    filters = create_triangular_filters(
        bin_positions, np.arange(1, filter_count + 1), np.ones(filter_count + 1)
    )
    if not filters.any(axis=0).all():
        raise InputError(
            f"features.num_mel_bins is too large for the frame: with {filter_count} filters"
            f" and frame_length {config.frame_length:g}, a filter is empty"
        )
    return filters.astype(np.float32)


def split_into_weight_blocks(matrix: Array) -> list[WeightBlock]:
    """Split a (bins, outputs) matrix by columns, dropping each block's leading and trailing zeros.

    A filter bank is banded, so the blocks need far fewer multiplications than the full matrix.
    """
    blocks = []
    for columns in iter_slices(matrix.shape[1], _COLUMNS_PER_BLOCK):
        nonzero_bins = np.flatnonzero(matrix[:, columns].any(axis=1)).tolist()
        bins = slice(nonzero_bins[0], nonzero_bins[-1] + 1)
        blocks.append(WeightBlock(bins, columns, matrix[bins, columns].copy()))
    return blocks


def project_power_spectra(
    samples: Array, config: FeatureConfig, blocks: Sequence[WeightBlock]
) -> Array:
    """Return the (frames, outputs) product of the power spectra and the matrix in `blocks`."""
    output_count = blocks[-1].columns.stop
    outputs = np.empty((count_frames(samples, config), output_count), blocks[0].weights.dtype)
    for rows, power_spectra in iter_power_spectra(samples, config):
        for bins, columns, weights in blocks:
            band_powers, block_outputs = power_spectra[:, bins], outputs[rows, columns]
            np.matmul(band_powers, weights, out=block_outputs)
    return outputs


@functools.cache
def _create_filter_bank_blocks(config: FeatureConfig) -> list[WeightBlock]:
    return split_into_weight_blocks(create_filter_bank(config))
