"""Adaptive symmetric score normalization (AS-norm) against a cohort of embeddings.

    normalized = ((score - model mean) / model std + (score - test mean) / test std) / 2

A side's mean and standard deviation are those of its `top_count` highest scores against the
cohort. They depend on that side alone, so they are computed once for each model and each test.
"""

from dataclasses import dataclass

import numpy as np

from svkit.arrays import Array, iter_slices
from svkit.models.score_normalization import (
    CohortStatistics,
    compute_cohort_statistics,
    normalize_scores,
)
from svkit.systems.base import TrialIndices

_SCORES_PER_BLOCK = 3_000_000  # 12 MB, whatever the numbers of vectors and cohort members.


@dataclass(frozen=True)
class Cohort:
    """Other speakers, each scored as a single utterance.

    Attributes:
        vectors: (members, dimension) transformed embeddings, with the streams concatenated.
        top_count: The number of highest scores to use.
    """

    vectors: Array
    top_count: int


def compute_top_statistics(rows: Array, cohort_rows: Array, top_count: int) -> Array:
    """Return the (N, 2) mean and standard deviation of each row's highest dot products."""
    member_count = len(cohort_rows)
    first_top_index = max(member_count - top_count, 0)
    block_size = max(_SCORES_PER_BLOCK // member_count, 1)
    buffer = np.empty((min(block_size, len(rows)), member_count), np.float32)
    statistics = np.empty((len(rows), 2), np.float32)
    for block in iter_slices(len(rows), block_size):
        scores = np.matmul(rows[block], cohort_rows.T, out=buffer[: block.stop - block.start])
        scores.partition(first_top_index, axis=1)
        statistics[block] = np.column_stack(compute_cohort_statistics(scores[:, first_top_index:]))
    return statistics


def normalize_trial_scores(
    scores: Array, model_statistics: Array, test_statistics: Array, trials: TrialIndices
) -> Array:
    """Apply the results of `compute_top_statistics` for the models and for the tests."""
    return normalize_scores(
        scores,
        CohortStatistics(*model_statistics[trials.model_indices].T),
        CohortStatistics(*test_statistics[trials.test_indices].T),
    )
