"""Report sections for systems' metrics and comparisons: tables, plots and results.json entries."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from svkit.estimate import Estimate
from svkit.evaluation.comparison import (
    SystemComparison,
    SystemResult,
    compare_systems,
    describe_significance,
)
from svkit.evaluation.metrics import format_fa_metric_name, format_fr_metric_name, is_rate_metric
from svkit.evaluation.report.document import (
    Cell,
    DisplayNumber,
    Plot,
    Report,
    Table,
    build_json_entries,
    display_number,
    display_percent,
)
from svkit.evaluation.report.plots import create_det_plot, create_distribution_plot
from svkit.evaluation.roc import Roc
from svkit.evaluation.trial_speakers import TrialSpeakers
from svkit.io.trials import Trials

THRESHOLD_TITLES = {
    "eer": "the EER threshold",
    "threshold": "the given threshold",
    "dev": "the development threshold",
    "system": "the system's threshold",
}

_RANKING_COLUMN_BY_METRIC = {"eer": "EER", "min_dcf": "minDCF", "fr_at_fa_1": "FR at 1 % FA"}
_COST_AND_THRESHOLD_DIGITS = 4
_MAX_THRESHOLD_DIGITS = 17
_CALIBRATION_METRIC_PREFIXES = ("act_dcf", "cllr", "min_cllr")


class _MetricRow(NamedTuple):
    title: str
    metric_name: str
    threshold: float | None


def add_metrics_section(
    report: Report, trials: Trials, speakers: TrialSpeakers, systems: Sequence[SystemResult]
) -> None:
    """Add the finding, a table of each system's metrics, their paired comparison, and the plots.

    The first system's metrics are also the top-level entries of results.json.
    """
    first_system = systems[0]
    evaluation = first_system.evaluation
    report.finding = _describe_finding(systems, speakers)
    if any(system.is_calibrated for system in systems):
        report.definitions["Cllr"] = "log-likelihood-ratio cost, where 1 is uninformative"
    report.notes.append(
        f"{evaluation.targets:,} target and {evaluation.nontargets:,} nontarget trials."
        f" {speakers.interval_description}"
    )
    if trials.duplicate_count > 0:
        report.notes.append(f"{trials.duplicate_count:,} repeated trials were counted once.")
    report.blocks.extend(_create_metrics_table(system) for system in systems)
    report.results |= _build_system_json(first_system)
    report.results["intervals"] = speakers.interval_description
    report.results["repeated_trials"] = trials.duplicate_count
    if len(systems) > 1:
        _add_comparison_section(report, speakers, systems)
    report.blocks.append(_create_systems_det_plot("Detection error trade-off", systems))
    for number, system in enumerate(systems, start=1):
        report.blocks.append(create_score_plot(f"scores-{number}", system, trials))


def add_ranking_section(
    report: Report, title: str, note: str, speakers: TrialSpeakers, systems: Sequence[SystemResult]
) -> None:
    """Add a table with one row per system, their paired comparison, and their DET curves."""
    rows: list[list[Cell]] = []
    for system in systems:
        pooled = system.evaluation.pooled
        metrics = [_display_metric(name, pooled[name]) for name in _RANKING_COLUMN_BY_METRIC]
        rows.append([system.name, *metrics])
    report.blocks.append(Table(title, ["System", *_RANKING_COLUMN_BY_METRIC.values()], rows, note))
    _add_comparison_section(report, speakers, systems)
    report.blocks.append(_create_systems_det_plot(title, systems))


def create_score_plot(file_stem: str, system: SystemResult, trials: Trials) -> Plot:
    """Plot the system's target and nontarget score distributions, with its thresholds."""
    threshold_by_label = {
        THRESHOLD_TITLES[name]: threshold for name, threshold in system.decision_thresholds.items()
    }
    title = f"Scores of {system.name}"
    return create_distribution_plot(
        file_stem, title, system.scores, trials.require_labels(), threshold_by_label
    )


def _describe_finding(systems: Sequence[SystemResult], speakers: TrialSpeakers) -> str:
    best, *others = sorted(systems, key=lambda system: system.evaluation.pooled["eer"].value)
    best_eer = display_percent(best.evaluation.pooled["eer"])
    eer_text = f"{best_eer.format_value()} % {best_eer.format_interval()}".rstrip()
    if not others:
        return f"{best.name} has an equal error rate of {eer_text}."
    second = others[0]
    (comparison,) = compare_systems([best, second], speakers.bootstrap)
    if comparison.eer_difference.value == 0:
        return f"{best.name} and {second.name} share the lowest equal error rate, {eer_text}."
    return (
        f"{best.name} has the lowest equal error rate, {eer_text}, ahead of {second.name} by"
        f" {display_percent(comparison.eer_difference).format_value()} points"
        f" ({describe_significance(comparison.eer_difference)})."
    )


def _is_meaningful_metric(metric_name: str, system: SystemResult) -> bool:
    return system.is_calibrated or not metric_name.startswith(_CALIBRATION_METRIC_PREFIXES)


def _create_systems_det_plot(title: str, systems: Sequence[SystemResult]) -> Plot:
    return create_det_plot("det", title, {system.name: system.evaluation.roc for system in systems})


def _create_metrics_table(system: SystemResult) -> Table:
    evaluation = system.evaluation
    rows: list[list[Cell]] = []
    for title, metric_name, threshold in _list_metric_rows(system):
        if not _is_meaningful_metric(metric_name, system):
            continue
        row: list[Cell] = [title]
        for metrics in (evaluation.pooled, evaluation.speaker_mean):
            estimate = metrics.get(metric_name)
            row.append("" if estimate is None else _display_metric(metric_name, estimate))
        if threshold is None:
            row.append("")
        else:
            row.append(_display_threshold(threshold, evaluation.roc))
        rows.append(row)
    fixed_titles = [THRESHOLD_TITLES[name] for name in system.points.thresholds]
    note = "The scores are not calibrated."
    if system.is_calibrated:
        fixed_titles.insert(0, "that of actual DCF")
        note = "* Assumes calibrated scores (natural-log likelihood ratios)."
    exceptions = f", except {' and '.join(fixed_titles)}" if fixed_titles else ""
    note += f" Thresholds are chosen after the fact on these trials{exceptions}."
    return Table(system.name, ["Metric", "Pooled", "Mean over speakers", "Threshold"], rows, note)


def _display_threshold(threshold: float, roc: Roc) -> DisplayNumber:
    """Round a threshold so that the printed value gives the printed FA and FR."""

    def format_rates(value: float) -> list[str]:
        return [f"{100 * rate:.2f}" for rate in roc.get_rates(value)]

    for digits in range(_COST_AND_THRESHOLD_DIGITS, _MAX_THRESHOLD_DIGITS):
        rounded = round(threshold, digits)
        if format_rates(rounded) == format_rates(threshold):
            return display_number(threshold, digits)
        other_neighbor = round(rounded + math.copysign(10**-digits, threshold - rounded), digits)
        if format_rates(other_neighbor) == format_rates(threshold):
            return display_number(other_neighbor, digits)
    return display_number(threshold, _MAX_THRESHOLD_DIGITS)


def _list_metric_rows(system: SystemResult) -> list[_MetricRow]:
    points, thresholds = system.points, system.evaluation.thresholds
    rows = [_MetricRow("EER %", "eer", thresholds["eer"])]
    for name, threshold in {"eer": thresholds["eer"], **points.thresholds}.items():
        rows.append(_MetricRow(f"FA % at {THRESHOLD_TITLES[name]}", f"fa_at_{name}", threshold))
        rows.append(_MetricRow(f"FR % at {THRESHOLD_TITLES[name]}", f"fr_at_{name}", threshold))
    for fa in points.fa:
        name = format_fr_metric_name(fa)
        rows.append(_MetricRow(f"FR % at {100 * fa:g} % FA", name, thresholds[name]))
    for fr in points.fr:
        name = format_fa_metric_name(fr)
        rows.append(_MetricRow(f"FA % at {100 * fr:g} % FR", name, thresholds[name]))
    for suffix, cost in points.cost_by_suffix.items():
        description = f"prior {cost.p_target:g}"
        if cost.c_miss != 1 or cost.c_fa != 1:
            description += f", costs {cost.c_miss:g} and {cost.c_fa:g}"
        min_dcf_name = f"min_dcf{suffix}"
        actual_title = f"Actual DCF ({description}) *" if suffix else "Actual DCF *"
        rows.append(_MetricRow(f"minDCF ({description})", min_dcf_name, thresholds[min_dcf_name]))
        rows.append(_MetricRow(actual_title, f"act_dcf{suffix}", cost.bayes_threshold))
    return [*rows, _MetricRow("Cllr *", "cllr", None), _MetricRow("Minimum Cllr", "min_cllr", None)]


def _add_comparison_section(
    report: Report, speakers: TrialSpeakers, systems: Sequence[SystemResult]
) -> None:
    comparisons = compare_systems(systems, speakers.bootstrap)
    rows: list[list[Cell]] = [
        [
            comparison.second_name,
            comparison.first_name,
            display_percent(comparison.eer_difference),
            display_number(comparison.min_dcf_difference),
        ]
        for comparison in comparisons
    ]
    note = "Each value is the first system's metric minus the other's, on the same resamplings."
    if len(comparisons) > 1:
        note += " The intervals are not corrected for multiple comparisons."
    columns = ["System", "Against", "EER difference (points)", "minDCF difference"]
    report.blocks.append(Table("Paired comparison", columns, rows, note))
    report.blocks.extend(map(_describe_comparison, comparisons))
    report.results["systems"] = [_build_system_json(system) for system in systems]
    report.results["comparisons"] = [_build_comparison_json(item) for item in comparisons]


def _describe_comparison(comparison: SystemComparison) -> str:
    first, second = comparison.first_name, comparison.second_name
    difference = comparison.eer_difference
    magnitude = f"{100 * abs(difference.value):.2f} points"
    if comparison.is_significant:
        better, worse = (second, first) if difference.value < 0 else (first, second)
        return (
            f"{better} has a lower EER than {worse} by {magnitude};"
            " the difference is statistically significant."
        )
    summary = f"The EERs of {first} and {second} differ by {magnitude}"
    if difference.low is None:
        return f"{summary}; without intervals, the significance is unknown."
    return f"{summary}; the difference is not statistically significant."


def _build_comparison_json(comparison: SystemComparison) -> dict[str, Any]:
    return {
        "first": comparison.first_name,
        "second": comparison.second_name,
        "supported": comparison.is_significant,
        "sentence": _describe_comparison(comparison),
        **build_json_entries("eer_difference_percent", display_percent(comparison.eer_difference)),
        **build_json_entries("min_dcf_difference", display_number(comparison.min_dcf_difference)),
    }


def _build_system_json(system: SystemResult) -> dict[str, Any]:
    evaluation = system.evaluation
    return {
        "name": system.name,
        **_build_metrics_json(evaluation.pooled, system),
        "targets": evaluation.targets,
        "nontargets": evaluation.nontargets,
        **{f"{name}_threshold": value for name, value in evaluation.thresholds.items()},
        "thresholds": dict(system.points.thresholds),
        "speaker_mean": _build_metrics_json(evaluation.speaker_mean, system),
    }


def _build_metrics_json(metrics: Mapping[str, Estimate], system: SystemResult) -> dict[str, Any]:
    entries: dict[str, Any] = {}
    for name, estimate in metrics.items():
        key = f"{name}_percent" if is_rate_metric(name) else name
        shown_estimate = estimate if _is_meaningful_metric(name, system) else Estimate(math.nan)
        entries |= build_json_entries(key, _display_metric(name, shown_estimate))
    return entries


def _display_metric(metric_name: str, estimate: Estimate) -> DisplayNumber:
    if is_rate_metric(metric_name):
        return display_percent(estimate)
    return display_number(estimate, _COST_AND_THRESHOLD_DIGITS)
