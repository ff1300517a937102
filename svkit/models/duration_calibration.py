"""Duration as a quality measure in calibration.

    llr = scores @ weights + offset + a * log(shorter side) + b * log(longer side)

The two terms are inputs of the same logistic regression as the scores.
"""

import numpy as np
from msgspec import Struct, field

from svkit.arrays import Array
from svkit.models.calibration import Calibration, fit_calibration

_MIN_LOG_DURATION_STD = 1e-3  # A side that varies less carries no information.


class DurationTerms(Struct, frozen=True, forbid_unknown_fields=True):
    """Each field has one value for the shorter side of a trial, and one for the longer.

    Durations are clipped to the range seen in training, so the terms never extrapolate.
    """

    weights: tuple[float, float] = field(name="weights")
    min_seconds: tuple[float, float] = field(name="min_seconds")
    max_seconds: tuple[float, float] = field(name="max_seconds")

    def compute_offsets(self, seconds: Array) -> Array:
        """Return the term to add to each log-likelihood ratio, from (trials, 2) durations."""
        clipped = np.clip(np.sort(seconds, axis=1), self.min_seconds, self.max_seconds)
        return np.asarray(np.log(clipped) @ self.weights)


def fit_duration_calibration(
    scores: Array, seconds: Array, is_target: Array
) -> tuple[Calibration, DurationTerms]:
    """Fit (trials, systems) scores together with the (trials, 2) durations of both sides."""
    sorted_seconds = np.sort(seconds, axis=1)
    log_seconds = np.log(sorted_seconds)
    is_informative = log_seconds.std(axis=0) >= _MIN_LOG_DURATION_STD
    joint = fit_calibration(np.hstack([scores, log_seconds[:, is_informative]]), is_target)
    system_count = scores.shape[1]
    duration_weights = np.zeros(2)
    duration_weights[is_informative] = joint.weights[system_count:]
    shorter_weight, longer_weight = duration_weights.tolist()
    terms = DurationTerms(
        (shorter_weight, longer_weight),
        tuple(sorted_seconds.min(axis=0).tolist()),
        tuple(sorted_seconds.max(axis=0).tolist()),
    )
    return Calibration(joint.weights[:system_count], joint.offset), terms
