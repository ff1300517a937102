"""Within-speaker whitening without speaker labels, for cosine scoring in a new domain.

Differences between nearest neighbors approximate differences within a speaker. The neighbors are
found after whitening the total covariance, since otherwise they would share a channel instead.
"""

import numpy as np

from svkit.arrays import Array, iter_slices
from svkit.models.pca import normalize_length

_NEIGHBOR_COUNT = 10
# The identity's weight in each whitening, relative to the typical variance.
_SEARCH_REGULARIZATION = 0.2
_FINAL_REGULARIZATION = 1.0
_OUTLIER_VARIANCE_RATIO = 4
_MIN_TYPICAL_VARIANCE_RATIO = 0.02
_TYPICAL_VARIANCE_ITERATION_COUNT = 50
_ROWS_PER_BLOCK = 256


def fit_neighbor_whitening(vectors: Array) -> Array:
    """Return a (D, D) matrix for the centered (N, D) `vectors`, of which there are at least two."""
    vectors = vectors.astype(np.float64)
    vector_count, dimension = vectors.shape
    search_whitening = _compute_whitening(vectors.T @ vectors, _SEARCH_REGULARIZATION, vector_count)
    directions = normalize_length(vectors @ search_whitening).astype(np.float32)
    neighbor_count = min(_NEIGHBOR_COUNT, vector_count - 1)
    scatter = np.zeros((dimension, dimension))
    for rows in iter_slices(vector_count, _ROWS_PER_BLOCK):
        similarities = directions[rows] @ directions.T
        np.fill_diagonal(similarities[:, rows], -np.inf)
        neighbors = np.argpartition(similarities, -neighbor_count)[:, -neighbor_count:]
        differences = (vectors[rows, None] - vectors[neighbors]).reshape(-1, dimension)
        scatter += differences.T @ differences
    return _compute_whitening(scatter, _FINAL_REGULARIZATION, vector_count)


def _compute_whitening(scatter: Array, regularization: float, vector_count: int) -> Array:
    """Return (scatter / typical variance + regularization * I) ** -0.5."""
    variances, axes = np.linalg.eigh(scatter)
    mean_variance = max(variances.mean(), 1e-30)
    # With fewer vectors than dimensions, shrink the estimate toward the identity.
    weight = min(1.0, vector_count / len(scatter))
    variances = weight * variances.clip(0) + (1 - weight) * mean_variance
    # The typical variance is a mean that a few very large values do not dominate.
    typical_variance = mean_variance
    for _ in range(_TYPICAL_VARIANCE_ITERATION_COUNT):
        typical_variance = np.minimum(variances, _OUTLIER_VARIANCE_RATIO * typical_variance).mean()
    typical_variance = max(typical_variance, _MIN_TYPICAL_VARIANCE_RATIO * mean_variance)
    return np.asarray(axes / np.sqrt(variances / typical_variance + regularization) @ axes.T)
