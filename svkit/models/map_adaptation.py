"""MAP adaptation of all of a diagonal GMM's parameters, relative to the prior GMM."""

from typing import NamedTuple

import numpy as np

from svkit.arrays import Array
from svkit.models.gmm import Whitening

_MIN_VARIANCE_RATIO = 0.05


class MapDeviations(NamedTuple):
    """How each of N adapted GMMs differs from the prior. All are 0 for the prior itself."""

    mean_offsets: Array  # (N, C, D), in prior standard deviations.
    log_variance_ratios: Array  # (N, C, D).
    log_weight_ratios: Array  # (N, C, 1).


def compute_map_deviations(
    moments: Array, whitening: Whitening, prior_weights: Array, relevance: float
) -> MapDeviations:
    """Adapt the means, variances and weights.

    With x the whitened frames and n a component's occupancy:

        mean = sum(x) / (n + relevance)
        variance = (sum(x ** 2) + relevance) / (n + relevance) - mean ** 2
        weight = (n + 1) / sum(n + 1)

    The first two are eqs. 12 and 13 of Reynolds, Quatieri and Dunn, "Speaker Verification Using
    Adapted Gaussian Mixture Models", Digital Signal Processing 10.

    Args:
        moments: (N, C, 2D + 1) posterior-weighted sums of the expanded frames.
        whitening: Maps the expanded frames' standardized values to x.
        prior_weights: (C,) float32.
        relevance: The weight of the prior, in frames.
    """
    gains, offsets = whitening
    dimension = gains.shape[1]
    occupancies = moments[..., -1:]
    scaled_sums = moments[..., :dimension] * gains
    sums = scaled_sums - occupancies * offsets
    squares = moments[..., dimension:-1] * (gains * gains) - offsets * (scaled_sums + sums)

    scales = 1 / (occupancies + relevance)
    means = sums * scales
    variances = (squares + relevance) * scales - means * means
    weights = (occupancies + 1) / (occupancies + 1).sum(axis=1, keepdims=True)
    return MapDeviations(
        means,
        np.log(np.maximum(variances, _MIN_VARIANCE_RATIO)),
        np.log(weights / prior_weights[:, None]),
    )
