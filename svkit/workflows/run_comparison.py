"""The workflow of utils/compare_runs.py: the differences between two saved runs."""

from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np

from svkit.errors import InputError, quote_text
from svkit.estimate import Estimate
from svkit.evaluation.comparison import describe_significance, is_significant_difference
from svkit.evaluation.report.document import (
    Cell,
    Report,
    Table,
    build_json_entries,
    display_percent,
)
from svkit.evaluation.report.page import JSON_FILE_NAME, print_report, write_report
from svkit.evaluation.resampling import SpeakerResampler
from svkit.runtime.task import Task
from svkit.workflows.saved_runs import (
    METRICS_FILE_NAME,
    SETTINGS_FILE_NAME,
    SavedMetric,
    read_run_metrics,
)


class _MetricComparison(NamedTuple):
    title: str
    baseline_value: float
    run_value: float
    difference: Estimate
    is_paired: bool


def write_run_comparison(
    baseline_directory: Path, run_directory: Path, output_directory: Path
) -> None:
    """Write the report unless it is up to date, and print it."""
    directories = baseline_directory.resolve(), run_directory.resolve()
    file_names = METRICS_FILE_NAME, SETTINGS_FILE_NAME
    task = Task(
        "compare_runs",
        output_directory / JSON_FILE_NAME,
        inputs=[directory / name for directory in directories for name in file_names],
        settings=list(map(str, directories)),
    )
    task.run(lambda: write_report(_build_report(*directories), task.staging_directory))
    print_report(output_directory)


def estimate_metric_difference(baseline: SavedMetric, run: SavedMetric) -> Estimate:
    """Return the run's rate minus the baseline's.

    The bootstrap draws depend only on the number of speakers, so the replicates are paired if the
    speakers are the same, whatever their trials. Otherwise they are treated as independent.
    """
    difference = run.value - baseline.value
    if run.value == baseline.value == 0:  # Every replicate is zero, and so bounds nothing.
        return Estimate(difference)
    baseline_replicates = baseline.rate.replicates
    if run.speaker_ids != baseline.speaker_ids:
        baseline_replicates = np.roll(baseline_replicates, 1)
    resampler = SpeakerResampler(min(len(baseline.speaker_ids), len(run.speaker_ids)))
    return resampler.estimate_interval(difference, run.rate.replicates - baseline_replicates)


def _build_report(baseline_directory: Path, run_directory: Path) -> Report:
    baseline, run = read_run_metrics(baseline_directory), read_run_metrics(run_directory)
    names = baseline_directory.name, run_directory.name
    if names[0] == names[1] and baseline_directory != run_directory:
        names = str(baseline_directory), str(run_directory)
    comparisons = [
        _MetricComparison(
            title,
            baseline.metrics[title].value,
            metric.value,
            estimate_metric_difference(baseline.metrics[title], metric),
            is_paired=metric.speaker_ids == baseline.metrics[title].speaker_ids,
        )
        for title, metric in run.metrics.items()
        if title in baseline.metrics
    ]
    if not comparisons:
        raise InputError(
            f"this run has no metric in common with {baseline_directory}", run_directory
        )

    label = " against ".join(dict.fromkeys([run.data_label, baseline.data_label]))
    report = Report(f"{run.report_title}: two runs", label)
    report.finding = _describe_finding(comparisons, *names)
    if baseline_directory == run_directory:
        report.finding = "Both are the same run, so nothing differs; pass other settings."
    if unshared_titles := sorted(run.metrics.keys() ^ baseline.metrics.keys()):
        report.notes.append(f"Only one of the runs has: {'; '.join(unshared_titles)}.")
    report.blocks += [
        _create_settings_table(baseline_directory, run_directory, names),
        _create_metrics_table(comparisons, names),
    ]
    report.sources = {"Baseline": str(baseline_directory), "Run": str(run_directory)}
    report.results = {
        "baseline": names[0],
        "run": names[1],
        "metrics": {item.title: _build_comparison_json(item) for item in comparisons},
    }
    return report


def _describe_finding(
    comparisons: list[_MetricComparison], baseline_name: str, run_name: str
) -> str:
    main = comparisons[0]
    significant = [item for item in comparisons if is_significant_difference(item.difference)]
    lower_count = sum(item.difference.value < 0 for item in significant)
    return (
        f"From {quote_text(baseline_name)} to {quote_text(run_name)}, {quote_text(main.title)} goes"
        f" from {display_percent(main.baseline_value)} % to {display_percent(main.run_value)} %"
        f" ({describe_significance(main.difference)}); of all {len(comparisons)} error rates,"
        f" {lower_count} fall and {len(significant) - lower_count} rise significantly."
    )


def _create_settings_table(
    baseline_directory: Path, run_directory: Path, names: tuple[str, str]
) -> Table:
    baseline, run = _read_flat_settings(baseline_directory), _read_flat_settings(run_directory)
    rows = [
        [key, baseline.get(key, ""), run.get(key, "")]
        for key in baseline | run
        if baseline.get(key) != run.get(key)
    ]
    note = "" if rows else "None differs."
    return Table("Settings that differ", ["Setting", *names], rows, note)


def _read_flat_settings(run_directory: Path) -> dict[str, str]:
    """Return the text of each value by "section.key". Another release may have saved the keys."""
    path = run_directory / SETTINGS_FILE_NAME
    try:
        sections = msgspec.yaml.decode(path.read_bytes(), type=dict[str, Any])
    except msgspec.DecodeError as error:
        raise InputError(f"this file is corrupt: {error}", path) from None
    values: dict[str, object] = {}
    for name, section in sections.items():
        if isinstance(section, dict):
            values |= {f"{name}.{key}": value for key, value in section.items()}
        else:
            values[name] = section
    return {key: "auto" if value is None else str(value) for key, value in values.items()}


def _create_metrics_table(comparisons: list[_MetricComparison], names: tuple[str, str]) -> Table:
    rows: list[list[Cell]] = [
        [
            item.title if item.is_paired else f"{item.title} *",
            display_percent(item.baseline_value),
            display_percent(item.run_value),
            display_percent(item.difference),
        ]
        for item in comparisons
    ]
    note = (
        "Rates are percent. Brackets are 95 % intervals from the same resamplings of the speakers"
        " in both runs, not corrected for multiple comparisons. Settings that are chosen by this"
        " table are chosen on the test speech."
    )
    if not all(item.is_paired for item in comparisons):
        note += " * The runs have different speakers, so this interval is not paired."
    return Table("Error rates", ["Metric", *names, "Difference (points)"], rows, note)


def _build_comparison_json(comparison: _MetricComparison) -> dict[str, Any]:
    return {
        "baseline_percent": 100 * comparison.baseline_value,
        "run_percent": 100 * comparison.run_value,
        **build_json_entries("difference_percent", display_percent(comparison.difference)),
        "paired": comparison.is_paired,
        "supported": is_significant_difference(comparison.difference),
    }
