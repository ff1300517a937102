"""Morphological filters along the first axis, for masks and for levels.

scipy.ndimage has the same filters, but importing it would dominate the start of `svkit verify`.
"""

import numpy as np

from svkit.arrays import Array


def apply_dilation(values: Array, radius: int) -> Array:
    """Return the maximum within `radius` rows of each row."""
    return _reduce_windows(np.maximum, _repeat_edges(values, radius), 2 * radius + 1)


def apply_erosion(values: Array, radius: int) -> Array:
    """Return the minimum within `radius` rows of each row."""
    return _reduce_windows(np.minimum, _repeat_edges(values, radius), 2 * radius + 1)


def apply_opening(values: Array, radius: int) -> Array:
    """Remove the peaks that are narrower than 2 * `radius` + 1 rows, at either end too.

    Each row gets the largest minimum of the complete windows that contain it. Fewer rows than
    that form one window.
    """
    window_length = min(2 * radius + 1, len(values))
    minima = _reduce_windows(np.minimum, values, window_length)
    return _reduce_windows(np.maximum, _repeat_edges(minima, window_length - 1), window_length)


def _repeat_edges(values: Array, row_count: int) -> Array:
    return values.take(np.arange(-row_count, len(values) + row_count), axis=0, mode="clip")


def _reduce_windows(operation: np.ufunc, values: Array, window_length: int) -> Array:
    """Reduce every complete window with an idempotent `operation`, doubling the span each pass."""
    span = 1
    while span < window_length:
        step = min(span, window_length - span)
        values = operation(values[:-step], values[step:])
        span += step
    return values
