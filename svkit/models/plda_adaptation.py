"""Adapting a PLDA to another domain, from the mean and covariance of unlabeled vectors."""

from typing import NamedTuple

import numpy as np

from svkit.arrays import Array
from svkit.models.pca import compute_cholesky_whitening
from svkit.models.plda import Plda


class _Covariances(NamedTuple):
    within: Array
    between: Array


def adapt_plda(
    plda: Plda,
    mean: Array,
    covariance: Array,
    *,
    within_scale: float,
    between_scale: float,
    mean_difference_scale: float = 1.0,
) -> Plda:
    """Add the variance that the model does not explain to its two covariances.

    This is the method of Kaldi's ivector-adapt-plda. In the space where the model's total
    covariance is I, each principal axis of the new data with a variance v above 1 adds
    within_scale * (v - 1) to the within-speaker variance along that axis, and
    between_scale * (v - 1) to the between-speaker variance.

    Args:
        plda: The model, of input dimension D.
        mean: (D,) mean of the new domain's vectors, which becomes the model's mean.
        covariance: (D, D) covariance of those vectors.
        within_scale: The share of the excess variance that is within speakers.
        between_scale: The share that is between speakers.
        mean_difference_scale: The weight with which the shift of the mean counts as variance.
    """
    shift = mean - plda.mean
    covariance = covariance + mean_difference_scale * np.outer(shift, shift)
    whitening, (within, between) = _whiten_total_covariance(plda)
    variances, axes = np.linalg.eigh(whitening.T @ covariance @ whitening)
    excess = (axes * np.maximum(variances - 1, 0)) @ axes.T
    adapted = _Covariances(within + within_scale * excess, between + between_scale * excess)
    return _diagonalize_covariances(mean, whitening, adapted)


def apply_coral(plda: Plda, covariance: Array, weight: float) -> Plda:
    """Return the model of the training vectors after correlation alignment (CORAL).

    CORAL maps the training vectors linearly, so that their total covariance T becomes
    (1 - weight) * T + weight * covariance. The map is symmetric in the space where T is I, and
    is applied to both covariances of the model, so the training vectors are not needed.
    """
    whitening, (within, between) = _whiten_total_covariance(plda)
    variances, axes = np.linalg.eigh(whitening.T @ covariance @ whitening)
    target_variances = np.maximum(1 - weight + weight * variances, 1e-6)
    coloring = (axes * np.sqrt(target_variances)) @ axes.T
    aligned = _Covariances(coloring @ within @ coloring, coloring @ between @ coloring)
    return _diagonalize_covariances(plda.mean, whitening, aligned)


def _whiten_total_covariance(plda: Plda) -> tuple[Array, _Covariances]:
    """Return the map to the space where the two covariances sum to I, and both in that space."""
    total = 1 + plda.psi
    covariances = _Covariances(np.diag(1 / total), np.diag(plda.psi / total))
    return plda.rotation / np.sqrt(total), covariances


def _diagonalize_covariances(mean: Array, basis: Array, covariances: _Covariances) -> Plda:
    """Return the model that has these covariances of (vectors - mean) @ basis."""
    whitening = compute_cholesky_whitening(covariances.within)
    psi, axes = np.linalg.eigh(whitening.T @ covariances.between @ whitening)
    return Plda(mean, (basis @ whitening @ axes)[:, ::-1].copy(), psi[::-1].clip(0))
