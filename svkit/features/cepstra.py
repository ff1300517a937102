"""Mel-frequency, linear-frequency and LPC cepstral coefficients."""

import functools

import numpy as np

from svkit.arrays import Array
from svkit.config import FeatureConfig
from svkit.features.fbank import (
    WeightBlock,
    compute_fbank,
    project_power_spectra,
    split_into_weight_blocks,
)
from svkit.features.spectra import (
    ENERGY_FLOOR,
    add_dither,
    compute_frame_geometry,
    compute_log_energies,
)

ENERGY_COLUMN = 0  # Holds c0, or the frame's log energy if `use_energy` is set.


def compute_cepstra(
    samples: Array, config: FeatureConfig, rng: np.random.Generator | None = None
) -> Array:
    """Return (frames, num_ceps) float32 cepstra, as Kaldi's compute-mfcc-feats does for MFCCs.

    `samples` are on the 16-bit scale, and are dithered only if `rng` is given.
    """
    samples = add_dither(samples, config, rng)
    if config.kind == "lpcc":
        blocks = _create_autocorrelation_blocks(config)
        lpc_cepstra = compute_lpc_cepstra(project_power_spectra(samples, config, blocks))
        cepstra: Array = (lpc_cepstra * _create_lifter(config)).astype(np.float32)
    else:
        cepstra = compute_fbank(samples, config) @ _create_liftered_dct_matrix(config)
    if config.use_energy:
        cepstra[:, ENERGY_COLUMN] = compute_log_energies(samples, config)
    return cepstra


@functools.cache
def create_dct_matrix(filter_count: int, cepstrum_count: int) -> Array:
    """Return the first (filter_count, cepstrum_count) columns of the orthonormal DCT-II."""
    index_products = np.outer(np.arange(filter_count) + 0.5, np.arange(cepstrum_count))
    basis = np.cos(np.pi / filter_count * index_products)
    return np.asarray(basis / np.linalg.norm(basis, axis=0), np.float32)


def compute_lpc_cepstra(autocorrelations: Array) -> Array:
    """Convert (frames, p + 1) autocorrelations to c0..cp of the order-p all-pole model.

    With predictor coefficients a, c0 is the log of the prediction error, and

        c[n] = a[n] + sum(k / n * c[k] * a[n - k] for 0 < k < n)
    """
    predictor, prediction_error = _solve_levinson_durbin(
        autocorrelations.T.astype(np.float64, order="C")
    )
    cepstra = np.zeros_like(predictor)
    cepstra[0] = np.log(prediction_error)
    for order in range(1, len(cepstra)):
        products = cepstra[1:order] * predictor[order - 1 : 0 : -1]
        cepstra[order] = predictor[order] + (np.arange(1, order) / order) @ products
    return np.ascontiguousarray(cepstra.T)


def _solve_levinson_durbin(autocorrelations: Array) -> tuple[Array, Array]:
    """Return the predictor (row 0 is unused) and its error, from (p + 1, frames) values."""
    # The regularization keeps the equations solvable for silence and pure tones.
    error = autocorrelations[0] * (1 + 1e-9) + ENERGY_FLOOR
    predictor = np.zeros_like(autocorrelations)
    for order in range(1, len(autocorrelations)):
        prediction = (predictor[1:order] * autocorrelations[order - 1 : 0 : -1]).sum(axis=0)
        reflection = (autocorrelations[order] - prediction) / error
        predictor[1:order] -= reflection * predictor[order - 1 : 0 : -1]
        predictor[order] = reflection
        error = np.maximum(error * (1 - reflection**2), ENERGY_FLOOR)
    return predictor, error


@functools.cache
def _create_autocorrelation_blocks(config: FeatureConfig) -> list[WeightBlock]:
    """Return the inverse DFT from a power spectrum to its first `num_ceps` autocorrelations."""
    geometry = compute_frame_geometry(config)
    inverse_dft = np.fft.irfft(np.eye(geometry.bin_count), geometry.fft_size)
    return split_into_weight_blocks(inverse_dft[:, : config.num_ceps])


@functools.cache
def _create_liftered_dct_matrix(config: FeatureConfig) -> Array:
    dct_matrix = create_dct_matrix(config.num_mel_bins, config.num_ceps)
    return np.asarray(dct_matrix * _create_lifter(config), np.float32)


def _create_lifter(config: FeatureConfig) -> Array:
    lifter = config.cepstral_lifter
    if not lifter:
        return np.ones(config.num_ceps)
    return 1 + lifter / 2 * np.sin(np.pi * np.arange(config.num_ceps) / lifter)
