"""Deltas and cepstral mean and variance normalization (CMVN), as in Kaldi."""

import functools

import numpy as np

from svkit.arrays import Array
from svkit.config import FeatureTransformConfig

_MIN_CAUSAL_WINDOW = 100  # Frames; the default of Kaldi's --min-cmn-window.
_VARIANCE_FLOOR = 1e-10


def transform_features(
    features: Array, frame_indices: Array, config: FeatureTransformConfig
) -> Array:
    """Return the frames at `frame_indices`, with deltas and CMVN computed over all frames."""
    features = add_deltas(features, config.delta_order, config.delta_window)
    selected: Array = features.take(frame_indices, axis=0)
    if config.cmvn != "none":
        if config.norm_vars:
            features = features.astype(np.float64)
        means = _compute_cmvn_means(features, frame_indices, config)
        selected -= means
        if config.norm_vars:
            variances = _compute_cmvn_means(features**2, frame_indices, config) - means**2
            selected /= np.sqrt(np.maximum(variances, _VARIANCE_FLOOR))
    if config.drop_energy:
        selected = selected[:, 1:]
    return np.ascontiguousarray(selected)


def add_deltas(features: Array, order: int, window: int) -> Array:
    """Append time derivatives up to `order`, repeating the edge frames, as add-deltas does."""
    if order == 0:
        return features
    frame_count = len(features)
    context = order * window
    padded = features.take(np.arange(-context, frame_count + context), axis=0, mode="clip")
    # Row k is the flattened feature matrix shifted by k frames: one product applies every filter.
    shifted = np.ndarray(
        (2 * context + 1, features.size), padded.dtype, padded, strides=padded.strides
    )
    derivatives = _create_delta_filters(order, window) @ shifted.copy()
    return np.concatenate(derivatives.reshape(order + 1, frame_count, -1), axis=1)


def compute_window_sums(values: Array, starts: Array, stops: Array) -> Array:
    """Return values[start:stop].sum(axis=0) in float64, for each pair of `starts` and `stops`."""
    prefix_sums = np.cumulative_sum(values, axis=0, dtype=np.float64, include_initial=True)
    window_sums: Array = prefix_sums[stops] - prefix_sums[starts]
    return window_sums


def _compute_cmvn_means(
    values: Array, frame_indices: Array, config: FeatureTransformConfig
) -> Array:
    """Return the utterance's mean, or the mean over each selected frame's sliding window."""
    frame_count = len(values)
    window = config.cmn_window
    if config.cmvn == "utterance" or (config.center and frame_count <= window):
        return np.asarray(np.ones(frame_count, values.dtype) @ values / frame_count)
    if config.center:
        return _compute_centered_window_means(values, frame_indices, window)
    starts = np.maximum(frame_indices - window, 0)
    stops = np.clip(frame_indices + 1, min(_MIN_CAUSAL_WINDOW, frame_count), frame_count)
    return np.asarray(compute_window_sums(values, starts, stops) / (stops - starts)[:, None])


def _compute_centered_window_means(values: Array, frame_indices: Array, window: int) -> Array:
    """Average over windows that keep their full length, and so stop moving near either end."""
    first_sum = np.ones((1, window), values.dtype) @ values[:window]
    increments = values[window:] - values[:-window]
    window_sums = np.concatenate([first_sum, increments]).cumsum(axis=0, dtype=np.float64)
    window_means = (window_sums / window).astype(values.dtype)
    return np.asarray(window_means.take(frame_indices - window // 2, axis=0, mode="clip"))


@functools.cache
def _create_delta_filters(order: int, window: int) -> Array:
    """Return (order + 1, 2 * order * window + 1) FIR filters; row 0 is the identity."""
    ramp = np.arange(-window, window + 1.0)
    regression_filter = ramp / (ramp @ ramp)
    filters: list[Array] = [np.ones(1)]
    for _ in range(order):
        filters.append(np.convolve(filters[-1], regression_filter))
    padded_filters = [np.pad(taps, order * window - len(taps) // 2) for taps in filters]
    return np.array(padded_filters, np.float32)
