"""The distribution of the training speech's acoustic conditions."""

import functools
from collections.abc import Sequence

import numpy as np
from msgspec import field

from svkit.arrays import Array
from svkit.config import ConfigSection
from svkit.models.pca import compute_cholesky_whitening

_FOLD_COUNT = 4
_VARIANCE_FLOOR = 1.0
_ENROLLMENT_RECORDING_COUNT = 4
_STORED_DECIMALS = 3


class ConditionProfile(ConfigSection, frozen=True, kw_only=True, dict=True):
    """A Gaussian over the condition vectors of `features.acoustic_condition`.

    Attributes:
        mean: The mean condition vector.
        covariance: The covariance of the recordings' vectors.
        typical_distance: The median Mahalanobis distance of a held-out speaker's enrollment.
        mismatch_slope: The rise of the threshold, in impostor standard deviations, for each
            typical distance of an enrollment beyond the usual range.
    """

    mean: tuple[float, ...] = field(name="mean")
    covariance: tuple[tuple[float, ...], ...] = field(name="covariance")
    typical_distance: float = field(name="typical_distance")
    mismatch_slope: float = field(default=6.5, name="mismatch_slope")

    def whiten_conditions(self, conditions: Array) -> Array:
        """Return deviations from the mean, whose length is 1 for a typical enrollment."""
        return np.asarray((conditions - self.mean) @ self._whitening)

    def standardize_condition(self, condition: Array) -> Array:
        """Return each element's deviation from the mean, in its own standard deviations."""
        return np.asarray((condition - self.mean) / np.sqrt(np.diag(self.covariance)))

    @functools.cached_property
    def _whitening(self) -> Array:
        return compute_cholesky_whitening(np.array(self.covariance)) / self.typical_distance


def fit_condition_profile(conditions_by_speaker: Sequence[Array]) -> ConditionProfile:
    """Fit to each of two or more speakers' (recordings, dimension) condition vectors."""
    fold_count = min(_FOLD_COUNT, len(conditions_by_speaker))
    distances = []
    for fold in range(fold_count):
        others = [rows for i, rows in enumerate(conditions_by_speaker) if i % fold_count != fold]
        mean, covariance = _fit_gaussian(np.concatenate(others))
        whitening = compute_cholesky_whitening(covariance)
        for rows in conditions_by_speaker[fold::fold_count]:
            enrollment = rows[:_ENROLLMENT_RECORDING_COUNT].mean(axis=0)
            distances.append(np.linalg.norm((enrollment - mean) @ whitening))
    mean, covariance = _fit_gaussian(np.concatenate(conditions_by_speaker))
    return ConditionProfile(
        mean=tuple(mean.round(_STORED_DECIMALS).tolist()),
        covariance=tuple(map(tuple, covariance.round(_STORED_DECIMALS).tolist())),
        typical_distance=max(1.0, round(float(np.median(distances)), _STORED_DECIMALS)),
    )


def _fit_gaussian(conditions: Array) -> tuple[Array, Array]:
    conditions = conditions.astype(np.float64)
    covariance = np.cov(conditions, rowvar=False, bias=True)
    return conditions.mean(axis=0), covariance + _VARIANCE_FLOOR * np.eye(len(covariance))
