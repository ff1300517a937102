"""Energy-based voice activity detection (VAD), as in Kaldi's compute-vad."""

import numpy as np

from svkit.arrays import Array
from svkit.config import FeatureConfig, VadConfig
from svkit.features.cepstra import ENERGY_COLUMN
from svkit.features.spectra import compute_log_energies
from svkit.features.transforms import compute_window_sums


def compute_energy_vad(features: Array, config: VadConfig) -> Array:
    """Return a (frames,) boolean mask of the voiced frames of a (frames, dimension) matrix."""
    return _threshold_log_energies(features[:, ENERGY_COLUMN], config)


def compute_energy_vad_from_samples(
    samples: Array, feature_config: FeatureConfig, vad_config: VadConfig
) -> Array:
    """Return the voiced-frame mask from frame energies alone, without computing any spectrum."""
    return _threshold_log_energies(compute_log_energies(samples, feature_config), vad_config)


def _threshold_log_energies(log_energies: Array, config: VadConfig) -> Array:
    frame_count = len(log_energies)
    if frame_count == 0:
        return np.zeros(0, bool)
    mean_log_energy = log_energies.sum(dtype=np.float64) / frame_count
    threshold = config.energy_threshold + config.energy_mean_scale * mean_log_energy
    is_above_threshold: Array = log_energies > threshold
    if config.frames_context == 0:
        return is_above_threshold

    frame_indices = np.arange(frame_count)
    starts = np.maximum(frame_indices - config.frames_context, 0)
    stops = np.minimum(frame_indices + config.frames_context + 1, frame_count)
    required_counts = (stops - starts).astype(np.float32) * config.proportion_threshold
    is_voiced: Array = compute_window_sums(is_above_threshold, starts, stops) >= required_counts
    return is_voiced
