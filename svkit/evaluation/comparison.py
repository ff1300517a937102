"""The results of several systems on one trial list, and their paired differences."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

from svkit.arrays import Array
from svkit.estimate import Estimate
from svkit.evaluation.bootstrap import SpeakerBootstrap
from svkit.evaluation.metrics import Evaluation, Points, compute_metrics
from svkit.evaluation.trial_speakers import TrialSpeakers
from svkit.io.trials import Trials


@dataclass(frozen=True)
class SystemResult:
    """One system's score for each trial, and its metrics at `points`.

    If `is_calibrated` is false, reports omit the metrics that assume log-likelihood ratios.
    """

    name: str
    scores: Array
    points: Points
    evaluation: Evaluation
    is_calibrated: bool = True

    @property
    def decision_thresholds(self) -> dict[str, float]:
        """The thresholds that were fixed in advance, followed by the EER threshold, by name."""
        return {**self.points.thresholds, "eer": self.evaluation.thresholds["eer"]}

    @property
    def primary_threshold_name(self) -> str:
        """The name of the threshold at which breakdowns count errors."""
        return next(iter(self.decision_thresholds))

    @property
    def primary_threshold(self) -> float:
        return self.decision_thresholds[self.primary_threshold_name]


@dataclass(frozen=True)
class SystemComparison:
    """The second system's metrics minus the first system's, with paired intervals."""

    first_name: str
    second_name: str
    eer_difference: Estimate
    min_dcf_difference: Estimate

    @property
    def is_significant(self) -> bool:
        """Whether the EER difference has an interval that excludes zero."""
        return is_significant_difference(self.eer_difference)


def is_significant_difference(difference: Estimate) -> bool:
    """Return whether `difference` has an interval that excludes zero."""
    if difference.low is None or difference.high is None:
        return False
    return not difference.low <= 0 <= difference.high


def describe_significance(difference: Estimate) -> str:
    """Return a phrase that says whether the data supports `difference`."""
    if difference.low is None:
        return "significance unknown"
    if is_significant_difference(difference):
        return "statistically significant"
    return "not statistically significant"


def evaluate_system(
    name: str,
    scores: Array,
    trials: Trials,
    speakers: TrialSpeakers,
    points: Points,
    *,
    is_calibrated: bool = True,
) -> SystemResult:
    """Compute the metrics of `scores`, which has one entry for each of `trials`."""
    evaluation = compute_metrics(scores, trials.require_labels(), speakers.bootstrap, points)
    return SystemResult(name, scores, points, evaluation, is_calibrated)


def compare_systems(
    systems: Sequence[SystemResult], bootstrap: SpeakerBootstrap
) -> list[SystemComparison]:
    """Compare every pair of `systems`, which must all have been evaluated with `bootstrap`."""
    return [
        SystemComparison(
            first.name,
            second.name,
            _estimate_difference(first.evaluation, second.evaluation, "eer", bootstrap),
            _estimate_difference(first.evaluation, second.evaluation, "min_dcf", bootstrap),
        )
        for first, second in itertools.combinations(systems, 2)
    ]


def _estimate_difference(
    first: Evaluation, second: Evaluation, metric_name: str, bootstrap: SpeakerBootstrap
) -> Estimate:
    first_metric, second_metric = first.pooled[metric_name], second.pooled[metric_name]
    difference = second_metric.value - first_metric.value
    if bootstrap.resampler is None:
        return Estimate(difference)
    if first_metric.value == second_metric.value == 0:
        # Neither system made an error, so either could be worse by up to the zero-error bound.
        upper_bound = first_metric.high or 0
        return Estimate(0.0, -upper_bound, upper_bound)
    replicates = second.replicates[metric_name] - first.replicates[metric_name]
    return bootstrap.estimate_interval(difference, replicates)
