"""The front end of the GMM supervector extractor, which the systems default and accurate use.

It departs from Kaldi's where that helped on all the development protocols: a short window,
nearly linear filters, permissive frame selection, and invariance to the recording's gain.
"""

import functools
import math
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from svkit.arrays import Array
from svkit.config import FeatureConfig
from svkit.features.cepstra import create_dct_matrix
from svkit.features.fbank import create_triangular_filters
from svkit.features.morphology import apply_dilation
from svkit.features.pitch import compute_pitch_features
from svkit.features.spectra import compute_frame_geometry, count_frames, iter_power_spectra
from svkit.features.supervector_config import FrameSelectionConfig, SupervectorConfig
from svkit.features.transforms import add_deltas


class FilterBankFrames(NamedTuple):
    """An utterance at one warp factor: (frames, filters) energies, and (frames, 2) or no pitch."""

    energies: Array
    pitch_features: Array | None


def iter_stream_frames(
    samples: Array,
    sample_rate: int,
    configs: Sequence[SupervectorConfig],
    warp_factors: tuple[float, ...] = (1,),
) -> Iterator[list[FilterBankFrames]]:
    """For each config, yield the frames at each warp factor. Equal spectra are shared."""
    spectra_by_key: dict[Hashable, Array] = {}
    for config in configs:
        key = config.spectrum_key
        if key not in spectra_by_key:
            spectra_by_key[key] = compute_speech_spectra(samples, sample_rate, config)
        yield _apply_filter_banks(spectra_by_key[key], sample_rate, config, warp_factors)


def compute_speech_spectra(samples: Array, sample_rate: int, config: SupervectorConfig) -> Array:
    """Return the power spectra of the frames in and near speech, divided by the speech level."""
    feature_config = FeatureConfig(
        sample_frequency=sample_rate,
        frame_length=config.window_milliseconds,
        frame_shift=config.shift_milliseconds,
        preemphasis_coefficient=config.preemphasis_coefficient,
    )
    geometry = compute_frame_geometry(feature_config)
    if len(samples) < geometry.length:
        samples = np.resize(samples, geometry.length)  # Repeats the samples to fill one frame.
    frame_count = count_frames(samples, feature_config)
    power_spectra = np.empty((frame_count, geometry.bin_count), np.float32)
    for rows, block in iter_power_spectra(samples, feature_config):
        power_spectra[rows] = block

    level_weights = _create_level_weights(
        geometry.bin_count, config.preemphasis_coefficient, config.frame_selection
    )
    levels_db = 10 * np.log10(power_spectra @ level_weights + 1e-20)
    is_selected, speech_level_db = _select_frames(levels_db, config.frame_selection)
    selected_spectra: Array = power_spectra[is_selected]
    selected_spectra *= 10 ** (-speech_level_db / 10)
    return selected_spectra


def compute_stream_features(
    log_energies: Array, pitch_features: Array | None, config: SupervectorConfig
) -> Array:
    """Return the cepstra, the deltas and the pitch features, if any, as columns."""
    features: Array = log_energies @ create_dct_matrix(config.filter_count, config.cepstrum_count)
    features[:, 0] -= features[:, 0].mean()
    columns = [features]
    if config.delta_count:
        with_deltas = add_deltas(features[:, : config.delta_count], 1, config.delta_window)
        columns.append(with_deltas[:, config.delta_count :])
    if pitch_features is not None:
        columns.append(pitch_features)
    return np.concatenate(columns, axis=1)


def compute_filter_edges(config: SupervectorConfig) -> Array:
    """Return the bank's lower edge, the filters' unwarped centers, and the bank's upper edge."""
    scaled_edges = np.linspace(
        math.log1p(config.low_frequency / config.break_frequency),
        math.log1p(config.high_frequency / config.break_frequency),
        config.filter_count + 2,
    )
    return np.asarray(config.break_frequency * np.expm1(scaled_edges))


def apply_partial_cmvn(
    features: Array, config: SupervectorConfig, mean: Array, std: Array
) -> Array:
    """Standardize by the training `mean` and `std`, then partly by the utterance's own moments.

    The utterance's mean depends on the speaker as well as the channel, so the rest of it is
    left for PLDA to weight.
    """
    standardized: Array = features - mean
    standardized *= 1 / std
    frame_weights = np.full(len(features), 1 / len(features), np.float32)
    utterance_mean = frame_weights @ standardized
    mean_square = frame_weights @ (standardized * standardized)
    variance = np.maximum(mean_square - utterance_mean * utterance_mean, config.variance_floor)

    # The mean of c0 is removed in full, and those of the deltas and the pitch not at all.
    utterance_mean[1 : config.cepstrum_count] *= config.mean_removal
    utterance_mean[config.cepstrum_count :] = 0
    standardized -= utterance_mean
    standardized *= variance**-config.variance_exponent
    return standardized


def _apply_filter_banks(
    power_spectra: Array,
    sample_rate: int,
    config: SupervectorConfig,
    warp_factors: tuple[float, ...],
) -> list[FilterBankFrames]:
    """Return the frames at each warp factor, which scales the voice's frequencies."""
    filter_banks = _create_warped_filter_banks(power_spectra.shape[1], config, warp_factors)
    energies = power_spectra @ filter_banks
    energies += config.filter_floor
    if not config.use_pitch:
        return [FilterBankFrames(warped, None) for warped in energies]
    pitch_features = compute_pitch_features(power_spectra, sample_rate, config.pitch)
    return [
        FilterBankFrames(warped, pitch_features + np.array([math.log(factor), 0], np.float32))
        for warped, factor in zip(energies, warp_factors)
    ]


def _select_frames(levels_db: Array, config: FrameSelectionConfig) -> tuple[Array, np.float32]:
    """Return the mask of the frames to keep, and the speech level in dB."""
    has_signal = levels_db > levels_db.max() - config.digital_silence_db
    sorted_levels = np.sort(levels_db[has_signal])
    noise_level = sorted_levels[len(sorted_levels) * config.noise_percentile // 100]
    speech_level = sorted_levels[len(sorted_levels) * config.speech_percentile // 100]
    threshold = max(
        speech_level - config.dynamic_range_db,
        noise_level + config.threshold_fraction * (speech_level - noise_level),
    )
    is_near_speech = apply_dilation(levels_db >= threshold, config.hangover_frames)
    return has_signal & is_near_speech, speech_level


@functools.cache
def _create_level_weights(
    bin_count: int, preemphasis: float, config: FrameSelectionConfig
) -> Array:
    """Return (bin_count,) weights that average the in-band power as it was before pre-emphasis."""
    frequencies = np.linspace(0, 1, bin_count)
    is_in_band = (frequencies > config.low_frequency) & (frequencies < config.high_frequency)
    emphasis_gains = config.deemphasis_offset - 2 * preemphasis * np.cos(np.pi * frequencies)
    return np.where(is_in_band, 1 / emphasis_gains / bin_count, 0).astype(np.float32)


@functools.cache
def _create_warped_filter_banks(
    bin_count: int, config: SupervectorConfig, warp_factors: tuple[float, ...]
) -> Array:
    """Return (len(warp_factors), bin_count, filter_count) triangular filters of unit area."""
    high_frequency = config.high_frequency
    unwarped_edges = compute_filter_edges(config)
    bin_frequencies = np.linspace(0, 1, bin_count)
    bin_spacing = 1 / (bin_count - 1)

    filter_banks = []
    for warp_factor in warp_factors:
        # The warp is piecewise linear: above the cutoff it returns to the band's upper edge.
        cutoff = config.warp_cutoff * high_frequency * min(1, warp_factor)
        edges = np.interp(
            unwarped_edges, [0, cutoff, high_frequency], [0, cutoff / warp_factor, high_frequency]
        )
        spacings = np.maximum(np.diff(edges), bin_spacing)  # Every filter covers a bin.
        filters = create_triangular_filters(bin_frequencies, edges[1:-1], spacings)
        filter_banks.append(filters / filters.sum(axis=0))
    return np.stack(filter_banks, dtype=np.float32)
