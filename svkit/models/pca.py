"""Principal component analysis (PCA) with partial whitening, and length normalization."""

from typing import NamedTuple

import numpy as np

from svkit.arrays import Array, Arrays, create_rng

_OVERSAMPLING_AXES = 30
_SUBSPACE_ITERATIONS = 3
_SAMPLE_SUBSPACE_ITERATIONS = 1
_MIN_RELATIVE_VARIANCE = 1e-7


class PcaProjection(NamedTuple):
    """Maps vectors to (vectors - mean) @ projection."""

    mean: Array
    projection: Array


def normalize_length(vectors: Array) -> Array:
    """Scale each vector on the last axis to unit Euclidean norm. A zero vector stays zero."""
    norms = np.sqrt(np.vecdot(vectors, vectors) + 1e-30)
    return np.asarray(vectors / norms[..., None])


def compute_cholesky_whitening(covariance: Array) -> Array:
    """Return the upper triangular W for which W.T @ covariance @ W is the identity."""
    return np.linalg.inv(np.linalg.cholesky(covariance)).T


def accumulate_moments(vectors: Array) -> Arrays:
    """Return the count, sum and sum of outer products of (N, D) vectors. They add over blocks."""
    return {
        "count": np.array(len(vectors)),
        "sum": vectors.sum(axis=0),
        "squares": vectors.T @ vectors,
    }


def fit_pca(moments: Arrays, max_dimension: int, whitening_exponent: float) -> PcaProjection:
    """Find the axes of largest variance, from the sums of `accumulate_moments`.

    Each axis is divided by its standard deviation to the power `whitening_exponent`. Axes
    without variance are dropped, so there may be fewer than `max_dimension`.
    """
    mean = moments["sum"] / moments["count"]
    covariance = moments["squares"] / moments["count"] - np.outer(mean, mean)
    if 2 * max_dimension < len(mean):
        variances, axes = _approximate_leading_eigenpairs(covariance, max_dimension)
    else:
        variances, axes = np.linalg.eigh(covariance)
    return PcaProjection(mean, _select_axes(variances, axes, max_dimension, whitening_exponent))


def fit_pca_to_vectors(
    vectors: Array, max_dimension: int, whitening_exponent: float
) -> PcaProjection:
    """Approximate `fit_pca` for (N, D) float32 vectors, without forming their covariance."""
    mean = vectors.mean(axis=0, dtype=np.float64)
    centered = vectors - mean.astype(np.float32)
    mixing = create_rng("axes").standard_normal((len(vectors), max_dimension), np.float32)
    basis = _orthonormalize_columns(centered.T @ mixing)
    for _ in range(_SAMPLE_SUBSPACE_ITERATIONS):
        basis = _orthonormalize_columns(centered.T @ (centered @ basis))
    basis = _orthonormalize_columns(basis)  # Removes the error that the regularization leaves.
    projected = (centered @ basis).astype(np.float64)
    variances, rotation = np.linalg.eigh(projected.T @ projected / len(vectors))
    axes = basis @ rotation.astype(np.float32)
    return PcaProjection(mean, _select_axes(variances, axes, max_dimension, whitening_exponent))


def _select_axes(
    variances: Array, axes: Array, max_dimension: int, whitening_exponent: float
) -> Array:
    """Return the leading axes, scaled. `variances` are in ascending order."""
    min_variance = max(_MIN_RELATIVE_VARIANCE * variances[-1], 1e-30)
    descending_indices = np.flatnonzero(variances > min_variance)[::-1]
    selected = descending_indices[:max_dimension]
    return np.asarray(axes[:, selected] / variances[selected] ** (whitening_exponent / 2))


def _approximate_leading_eigenpairs(covariance: Array, count: int) -> tuple[Array, Array]:
    """Return at least `count` eigenvalues, ascending, and their eigenvectors.

    Randomized subspace iteration is much faster than `eigh` when few of them are needed.
    """
    covariance = covariance.astype(np.float32)
    shape = (len(covariance), count + _OVERSAMPLING_AXES)
    basis = create_rng("axes").standard_normal(shape, np.float32)
    for _ in range(_SUBSPACE_ITERATIONS):
        basis = _orthonormalize_columns(covariance @ basis)
    eigenvalues, rotation = np.linalg.eigh((basis.T @ covariance @ basis).astype(np.float64))
    return eigenvalues, basis @ rotation.astype(np.float32)


def _orthonormalize_columns(basis: Array) -> Array:
    """Apply Cholesky QR, regularized so that a rank-deficient basis stays finite."""
    gram = (basis.T @ basis).astype(np.float64)
    gram[np.diag_indices_from(gram)] += 1e-6 * gram.diagonal().max() + 1e-30
    return np.asarray(basis @ compute_cholesky_whitening(gram).astype(np.float32))
