"""Score normalization against a cohort of other speakers."""

from typing import NamedTuple

import numpy as np

from svkit.arrays import Array

_STD_FLOOR = 1e-6


class CohortStatistics(NamedTuple):
    """The mean and standard deviation of cohort scores, for each model or each test."""

    mean: Array
    std: Array


def compute_cohort_statistics(scores: Array, top_count: int | None = None) -> CohortStatistics:
    """Summarize (..., cohort) scores over the last axis, or over its `top_count` highest values.

    A score of -inf excludes that cohort member from that row.
    """
    if top_count and top_count < scores.shape[-1]:
        scores = np.partition(scores, -top_count, axis=-1)[..., -top_count:]
    is_included = scores > -np.inf
    counts = is_included.sum(axis=-1)
    mean = np.where(is_included, scores, 0).sum(axis=-1) / counts
    deviations = np.where(is_included, scores - mean[..., None], 0)
    std = np.sqrt(np.vecdot(deviations, deviations) / counts)
    return CohortStatistics(mean, np.maximum(std, _STD_FLOOR))


def normalize_scores(scores: Array, *cohort_statistics: CohortStatistics) -> Array:
    """Return the average of (scores - mean) / std over `cohort_statistics`.

    The model's statistics alone give Z-norm, the test's alone T-norm, and both S-norm.
    """
    total = sum((scores - mean) / std for mean, std in cohort_statistics)
    return np.asarray(total / len(cohort_statistics))


def compute_identification_margins(scores: Array) -> Array:
    """Subtract from each of the (models, tests) scores the test's best score by any other model.

    A margin is positive only where closed-set identification selects that model; a tie selects
    none.
    """
    second_best, best = np.partition(scores, -2, axis=0)[-2:]
    best_competitor = np.where(scores == best, second_best, best)
    return np.asarray(scores - best_competitor)
