"""One system's errors by condition, by speaker and by trial, at its primary threshold."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from svkit.arrays import Array, group_indices
from svkit.estimate import Estimate
from svkit.evaluation.bootstrap import SpeakerBootstrap, divide_or_nan
from svkit.evaluation.comparison import SystemResult
from svkit.evaluation.trial_speakers import TrialSpeakers
from svkit.io.columns import CategoricalColumn
from svkit.io.trials import Trials

_WORST_ENTRY_COUNT = 10
_UNDEFINED = Estimate(math.nan)


@dataclass(frozen=True)
class TrialGroup:
    """The rows of the trials that share one combination of conditions."""

    conditions: list[str]
    rows: Array


@dataclass(frozen=True)
class GroupMetrics:
    """The metrics of a TrialGroup. A rate is NaN if the group lacks the class that it needs."""

    conditions: list[str]
    target_count: int
    nontarget_count: int
    eer: Estimate
    fa: Estimate
    fr: Estimate


@dataclass(frozen=True)
class SpeakerErrors:
    """The error rates of the trials that claim one speaker."""

    speaker_name: str
    fa: float
    fr: float
    nontarget_count: int
    target_count: int


@dataclass(frozen=True)
class TrialError:
    """A trial with a wrong decision."""

    model_id: str
    test_id: str
    is_target: bool
    score: float


def group_trials(condition_columns: Sequence[CategoricalColumn]) -> list[TrialGroup]:
    """Return a group for each combination of the columns' values that occurs in the trials."""
    shape = [len(column.names) for column in condition_columns]
    group_codes = np.ravel_multi_index([column.codes for column in condition_columns], shape)
    return [
        TrialGroup([column[int(rows[0])] for column in condition_columns], rows)
        for rows in group_indices(group_codes, math.prod(shape))
        if len(rows) > 0
    ]


def compute_group_metrics(
    system: SystemResult, group: TrialGroup, is_target: Array, bootstrap: SpeakerBootstrap
) -> GroupMetrics:
    """Compute the metrics of `group`; `is_target` and `bootstrap` cover the whole trial list."""
    scores = system.scores[group.rows]
    is_target = is_target[group.rows]
    bootstrap = bootstrap.select_trials(group.rows)
    is_error = _find_errors(scores, is_target, system.primary_threshold)
    target_count = int(is_target.sum())
    nontarget_count = len(is_target) - target_count

    eer = fa = fr = _UNDEFINED
    if nontarget_count > 0:
        fa = bootstrap.select_trials(~is_target).estimate_error_rate(is_error[~is_target])
    if target_count > 0:
        fr = bootstrap.select_trials(is_target).estimate_error_rate(is_error[is_target])
    if target_count > 0 and nontarget_count > 0:
        eer = bootstrap.estimate_eer(scores, is_target)
    return GroupMetrics(group.conditions, target_count, nontarget_count, eer, fa, fr)


def find_worst_speakers(
    system: SystemResult, is_target: Array, speakers: TrialSpeakers
) -> list[SpeakerErrors]:
    """Return the ten claimed speakers with the highest nonzero FA + FR, highest first."""
    is_error = _find_errors(system.scores, is_target, system.primary_threshold)
    group_codes = 2 * speakers.bootstrap.model_speakers + is_target
    group_count = 2 * len(speakers.names)
    # One row per speaker; the columns are nontargets, then targets.
    trial_counts = np.bincount(group_codes, minlength=group_count).reshape(-1, 2)
    error_counts = np.bincount(group_codes, weights=is_error, minlength=group_count).reshape(-1, 2)
    error_rates = divide_or_nan(error_counts, trial_counts)
    total_rates = np.nansum(error_rates, axis=1)

    worst_speakers = []
    for index in np.argsort(-total_rates, kind="stable")[:_WORST_ENTRY_COUNT]:
        if total_rates[index] > 0:
            fa, fr = error_rates[index].tolist()
            nontarget_count, target_count = trial_counts[index].tolist()
            worst_speakers.append(
                SpeakerErrors(speakers.names[index], fa, fr, nontarget_count, target_count)
            )
    return worst_speakers


def find_worst_trials(system: SystemResult, trials: Trials) -> list[TrialError]:
    """Return the ten false acceptances, then ten false rejections, farthest from the threshold."""
    is_target = trials.require_labels()
    threshold = system.primary_threshold
    error_rows = np.flatnonzero(_find_errors(system.scores, is_target, threshold))
    distances = np.abs(system.scores[error_rows] - threshold)
    error_rows = error_rows[np.argsort(-distances, kind="stable")]
    false_acceptance_rows = error_rows[~is_target[error_rows]][:_WORST_ENTRY_COUNT]
    false_rejection_rows = error_rows[is_target[error_rows]][:_WORST_ENTRY_COUNT]
    return [
        TrialError(
            trials.models[row], trials.tests[row], bool(is_target[row]), float(system.scores[row])
        )
        for row in (*false_acceptance_rows, *false_rejection_rows)
    ]


def _find_errors(scores: Array, is_target: Array, threshold: float) -> Array:
    is_accepted = scores > threshold
    return np.asarray(is_accepted != is_target)
