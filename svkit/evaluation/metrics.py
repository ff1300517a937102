"""All metrics of one system's scores, with their confidence intervals: `svkit.evaluate`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from svkit.arrays import Array, Arrays
from svkit.errors import InputError
from svkit.estimate import Estimate
from svkit.evaluation.bootstrap import (
    SpeakerBootstrap,
    build_replicate_rocs,
    compute_zero_error_bound,
    divide_or_nan,
    select_threshold_grid,
)
from svkit.evaluation.resampling import UNKNOWN_SPEAKER
from svkit.evaluation.roc import (
    Cost,
    Roc,
    SortedScores,
    compute_log_losses,
    compute_speaker_weights,
)


@dataclass(frozen=True)
class Points:
    """The operating points to report.

    Args:
        cost: The parameters of the detection cost function.
        thresholds: Named thresholds at which to report FA and FR.
        fa: False acceptance rates, as fractions, at which to report FR.
        fr: False rejection rates, as fractions, at which to report FA.
        other_priors: Further target priors at which to report the DCF, with the same costs.
    """

    cost: Cost = field(default_factory=Cost)
    thresholds: Mapping[str, float] = field(default_factory=dict)
    fa: Sequence[float] = (0.01, 0.001)
    fr: Sequence[float] = (0.01, 0.1)
    other_priors: Sequence[float] = ()

    @property
    def cost_by_suffix(self) -> dict[str, Cost]:
        """Each cost function, by the suffix of its metrics' names. That of `cost` is empty."""
        other_costs = {f"_{p:g}": replace(self.cost, p_target=p) for p in self.other_priors}
        return {"": self.cost, **other_costs}

    def __post_init__(self) -> None:
        for prior in (self.cost.p_target, *self.other_priors):
            if not 0 < prior < 1:
                raise InputError(f"p_target must be in (0, 1), got {prior:g}")
        for name, cost in (("c_miss", self.cost.c_miss), ("c_fa", self.cost.c_fa)):
            if not 0 < cost < np.inf:
                raise InputError(f"{name} must be positive and finite, got {cost:g}")
        for name, rates in (("fa", self.fa), ("fr", self.fr)):
            for rate in rates:
                if not 0 <= rate <= 1:
                    raise InputError(f"{name} must be between 0 and 100 %, got {100 * rate:g} %")
        for threshold in self.thresholds.values():
            if not np.isfinite(threshold):
                raise InputError(f"a threshold must be finite, got {threshold}")


@dataclass(frozen=True)
class Evaluation:
    """One system's metrics by name. Rates are fractions.

    The names are "eer", "min_dcf", "act_dcf", "cllr" and "min_cllr"; "fr_at_fa_P" and "fa_at_fr_P"
    for each requested rate of P percent; and "fa_at_NAME" and "fr_at_NAME" for "eer" and each
    named threshold; and "min_dcf_P" and "act_dcf_P" for each P of `Points.other_priors`. "act_dcf"
    and "cllr" assume calibrated log-likelihood ratios.

    Args:
        targets: The number of target trials.
        nontargets: The number of nontarget trials.
        pooled: The metrics with every trial weighted equally.
        speaker_mean: The metrics with every claimed speaker weighted equally. It omits "cllr" and
            "min_cllr", and is empty if the speakers are unknown.
        thresholds: The thresholds of the pooled "eer", "min_dcf" and requested rates.
        roc: The pooled curve.
        replicates: The bootstrap replicates of the pooled metrics; empty without intervals.
    """

    targets: int
    nontargets: int
    pooled: dict[str, Estimate]
    speaker_mean: dict[str, Estimate]
    thresholds: dict[str, float]
    roc: Roc = field(repr=False)
    replicates: Arrays = field(repr=False)


class _MetricReplicates(NamedTuple):
    pooled: Arrays
    speaker_mean: Arrays


def evaluate(
    scores: ArrayLike,
    targets: ArrayLike,
    *,
    model_speakers: ArrayLike | None = None,
    test_speakers: ArrayLike | None = None,
    points: Points | None = None,
    intervals: bool = True,
) -> Evaluation:
    """Compute the metrics of steps/evaluate.py from arrays with one entry per trial.

    Args:
        scores: A higher score favors the claimed speaker.
        targets: True or 1 where the test speaker is the claimed speaker.
        model_speakers: The claimed speakers. Required for intervals and the mean over speakers.
        test_speakers: The test speakers. Without them, only the claimed speakers are resampled.
        points: The costs, thresholds and rates at which to report.
        intervals: Compute 95 % confidence intervals by resampling speakers.
    """
    score_array = np.asarray(scores, np.float64)
    labels = np.asarray(targets)
    speaker_ids = [np.asarray(ids) for ids in (model_speakers, test_speakers) if ids is not None]
    check_trial_arrays(score_array, labels, speaker_ids)

    bootstrap = None
    if model_speakers is not None:
        _, speaker_indices = np.unique(np.concatenate(speaker_ids), return_inverse=True)
        model_indices, test_indices = np.split(speaker_indices, [len(score_array)])
        if test_speakers is None:
            test_indices = np.full(len(score_array), UNKNOWN_SPEAKER)
        bootstrap = SpeakerBootstrap.from_indices(model_indices, test_indices, intervals=intervals)
    return compute_metrics(score_array, labels.astype(bool), bootstrap, points or Points())


def compute_metrics(
    scores: Array, is_target: Array, bootstrap: SpeakerBootstrap | None, points: Points
) -> Evaluation:
    """Compute the metrics of validated arrays; `bootstrap` is None if the speakers are unknown."""
    sorted_scores = SortedScores(scores, is_target)
    roc = sorted_scores.compute_roc()
    points = replace(points, thresholds={"eer": roc.find_eer_threshold(), **points.thresholds})
    thresholds = _find_metric_thresholds(roc, points)

    log_losses = compute_log_losses(scores, is_target)
    cllr = (log_losses[is_target].mean() + log_losses[~is_target].mean()) / 2
    pooled = _create_estimates(_compute_roc_metrics(roc, points) | {"cllr": cllr})
    speaker_mean: dict[str, Estimate] = {}
    replicates = _MetricReplicates({}, {})

    if bootstrap is not None:
        speaker_weights = compute_speaker_weights(bootstrap.model_speakers, is_target)
        speaker_mean = _create_estimates(
            _compute_roc_metrics(sorted_scores.compute_roc(speaker_weights), points)
        )
        del sorted_scores  # Reduces the peak memory of resampling.
        if bootstrap.resampler is not None:
            bayes_thresholds = [cost.bayes_threshold for cost in points.cost_by_suffix.values()]
            grid = select_threshold_grid(
                roc, [*thresholds.values(), *points.thresholds.values(), *bayes_thresholds]
            )
            histograms = bootstrap.resample_score_histograms(
                scores, is_target, grid, [None, speaker_weights, log_losses]
            )
            replicates = _compute_replicates(grid, histograms, points)
            pooled = _add_intervals(pooled, replicates.pooled, bootstrap, is_target, points)
            speaker_mean = _add_intervals(
                speaker_mean, replicates.speaker_mean, bootstrap, is_target, points
            )

    pooled["min_cllr"] = Estimate(roc.compute_min_cllr())
    target_count = int(is_target.sum())
    return Evaluation(
        targets=target_count,
        nontargets=len(is_target) - target_count,
        pooled=pooled,
        speaker_mean=speaker_mean,
        thresholds=thresholds,
        roc=roc,
        replicates=replicates.pooled,
    )


def format_fr_metric_name(fa: float) -> str:
    """Return the name of the metric "FR at the false acceptance rate `fa`"."""
    return f"fr_at_fa_{100 * fa:g}"


def format_fa_metric_name(fr: float) -> str:
    """Return the name of the metric "FA at the false rejection rate `fr`"."""
    return f"fa_at_fr_{100 * fr:g}"


def is_rate_metric(metric_name: str) -> bool:
    """Return whether the metric is an error rate, as opposed to a cost."""
    return metric_name == "eer" or metric_name.startswith(("fa_", "fr_"))


def check_trial_arrays(scores: Array, labels: Array, speaker_ids: Sequence[Array]) -> None:
    shapes = [array.shape for array in (scores, labels, *speaker_ids)]
    if scores.ndim != 1 or len(set(shapes)) > 1:
        raise InputError(
            "scores, targets and speakers must be one-dimensional and of equal length,"
            f" got shapes {', '.join(map(str, shapes))}"
        )
    is_finite = np.isfinite(scores)
    if not is_finite.all():
        index = int(is_finite.argmin())
        raise InputError(f"scores[{index}] must be finite, got {scores[index]}")
    is_numeric = labels.dtype.kind in "biuf"
    if not is_numeric or set(np.unique(labels).tolist()) != {0, 1}:
        raise InputError("targets must contain both True (1) and False (0), and no other value")


def _find_metric_thresholds(roc: Roc, points: Points) -> dict[str, float]:
    thresholds = {"eer": points.thresholds["eer"]}
    for suffix, cost in points.cost_by_suffix.items():
        thresholds[f"min_dcf{suffix}"] = roc.find_min_dcf_threshold(cost)
    for fa in points.fa:
        thresholds[format_fr_metric_name(fa)] = roc.find_threshold_for_fa(fa)
    for fr in points.fr:
        thresholds[format_fa_metric_name(fr)] = roc.find_threshold_for_fr(fr)
    return thresholds


def _compute_roc_metrics(roc: Roc, points: Points) -> Arrays:
    """Return the metrics that depend only on the curve, with one value per replicate."""
    metrics = {"eer": roc.compute_eer()}
    for suffix, cost in points.cost_by_suffix.items():
        bayes_rates = roc.get_rates(cost.bayes_threshold)
        metrics[f"min_dcf{suffix}"] = roc.compute_min_dcf(cost)
        metrics[f"act_dcf{suffix}"] = cost.compute_dcf(bayes_rates.fa, bayes_rates.fr)
    for fa in points.fa:
        metrics[format_fr_metric_name(fa)] = roc.compute_fr_at_fa(fa)
    for fr in points.fr:
        metrics[format_fa_metric_name(fr)] = roc.compute_fa_at_fr(fr)
    for name, threshold in points.thresholds.items():
        rates = roc.get_rates(threshold)
        metrics[f"fa_at_{name}"] = rates.fa
        metrics[f"fr_at_{name}"] = rates.fr
    return metrics


def _create_estimates(metrics: Arrays) -> dict[str, Estimate]:
    return {name: Estimate(float(value)) for name, value in metrics.items()}


def _compute_replicates(grid: Array, histograms: Array, points: Points) -> _MetricReplicates:
    """Compute the metrics from resampled histograms of counts, speaker weights and log losses."""
    trial_counts, speaker_weights, log_losses = histograms
    pooled = _compute_roc_metrics(build_replicate_rocs(grid, trial_counts), points)
    class_mean_losses = divide_or_nan(log_losses.sum(axis=-1), trial_counts.sum(axis=-1))
    pooled["cllr"] = class_mean_losses.mean(axis=0)
    speaker_mean = _compute_roc_metrics(build_replicate_rocs(grid, speaker_weights), points)
    return _MetricReplicates(pooled, speaker_mean)


def _add_intervals(
    estimates: Mapping[str, Estimate],
    replicates: Arrays,
    bootstrap: SpeakerBootstrap,
    is_target: Array,
    points: Points,
) -> dict[str, Estimate]:
    with_intervals = {}
    for name, estimate in estimates.items():
        if estimate.value == 0 and name != "cllr":
            # Every replicate of an error-free sample is zero, so an analytic bound is used.
            cost = points.cost_by_suffix.get(name.partition("_dcf")[2], points.cost)
            upper_bound = _compute_zero_metric_bound(name, bootstrap, is_target, cost)
            with_intervals[name] = Estimate(0.0, 0.0, upper_bound)
        else:
            with_intervals[name] = bootstrap.estimate_interval(estimate.value, replicates[name])
    return with_intervals


def _compute_zero_metric_bound(
    metric_name: str, bootstrap: SpeakerBootstrap, is_target: Array, cost: Cost
) -> float:
    def compute_class_bound(is_in_class: Array) -> float:
        return compute_zero_error_bound(bootstrap.count_speaker_pairs(is_in_class))

    if not is_rate_metric(metric_name):
        dcf = cost.compute_dcf(compute_class_bound(~is_target), compute_class_bound(is_target))
        return min(float(dcf), 1.0)
    if metric_name.startswith("fa_"):
        return compute_class_bound(~is_target)
    return compute_class_bound(is_target)
