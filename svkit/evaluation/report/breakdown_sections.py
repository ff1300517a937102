"""Report sections for errors by condition, by speaker and by trial."""

from collections.abc import Mapping, Sequence
from typing import Any

from svkit.evaluation.breakdowns import (
    compute_group_metrics,
    find_worst_speakers,
    find_worst_trials,
    group_trials,
)
from svkit.evaluation.comparison import SystemResult
from svkit.evaluation.report.document import (
    Cell,
    DisplayNumber,
    Report,
    Table,
    build_json_entries,
    display_number,
    display_percent,
)
from svkit.evaluation.report.sections import THRESHOLD_TITLES
from svkit.evaluation.trial_speakers import TrialSpeakers
from svkit.io.columns import CategoricalColumn
from svkit.io.trials import Trials

# The column headings, by their keys in results.json.
_WORST_SPEAKER_COLUMNS = {
    "speaker": "Speaker",
    "fa_percent": "FA %",
    "fr_percent": "FR %",
    "nontargets": "Nontargets",
    "targets": "Targets",
}
_WORST_TRIAL_COLUMNS = {"model": "Model", "test": "Test", "error": "Error", "score": "Score"}


def add_breakdown_section(
    report: Report,
    breakdown_name: str,
    conditions_by_heading: Mapping[str, CategoricalColumn],
    trials: Trials,
    speakers: TrialSpeakers,
    systems: Sequence[SystemResult],
) -> None:
    """Add a table for each system, with one row per combination of the conditions."""
    is_target = trials.require_labels()
    groups = group_trials(list(conditions_by_heading.values()))
    columns = [*conditions_by_heading, "Targets", "Nontargets", "EER %", "FA %", "FR %"]
    json_rows = report.results.setdefault("breakdowns", [])
    for system in systems:
        rows: list[list[Cell]] = []
        for group in groups:
            metrics = compute_group_metrics(system, group, is_target, speakers.bootstrap)
            eer, fa, fr = map(display_percent, (metrics.eer, metrics.fa, metrics.fr))
            rows.append(
                [*metrics.conditions, metrics.target_count, metrics.nontarget_count, eer, fa, fr]
            )
            json_rows.append(
                {
                    "by": breakdown_name,
                    "system": system.name,
                    "condition": metrics.conditions,
                    "targets": metrics.target_count,
                    "nontargets": metrics.nontarget_count,
                    **build_json_entries("eer_percent", eer),
                    **build_json_entries("fa_percent", fa),
                    **build_json_entries("fr_percent", fr),
                }
            )
        threshold_title = THRESHOLD_TITLES[system.primary_threshold_name]
        note = f"FA and FR are at {threshold_title} of the whole trial list."
        report.blocks.append(Table(f"{system.name} by {breakdown_name}", columns, rows, note))


def add_worst_errors_section(
    report: Report, trials: Trials, speakers: TrialSpeakers, system: SystemResult
) -> None:
    """Add the speakers with the highest error rates, and the errors farthest from the threshold."""
    speaker_rows: list[list[Cell]] = [
        [
            errors.speaker_name,
            display_percent(errors.fa),
            display_percent(errors.fr),
            errors.nontarget_count,
            errors.target_count,
        ]
        for errors in find_worst_speakers(system, trials.require_labels(), speakers)
    ]
    _add_worst_table(report, system, "speakers", _WORST_SPEAKER_COLUMNS, speaker_rows)
    trial_rows: list[list[Cell]] = [
        [
            error.model_id,
            error.test_id,
            "false rejection" if error.is_target else "false acceptance",
            display_number(error.score),
        ]
        for error in find_worst_trials(system, trials)
    ]
    _add_worst_table(report, system, "trials", _WORST_TRIAL_COLUMNS, trial_rows)


def _add_worst_table(
    report: Report,
    system: SystemResult,
    subject: str,
    heading_by_key: Mapping[str, str],
    rows: Sequence[Sequence[Cell]],
) -> None:
    json_rows = report.results.setdefault(f"worst_{subject}", [])
    for row in rows:
        json_row: dict[str, Any] = {"system": system.name}
        for key, cell in zip(heading_by_key, row):
            json_row[key] = cell.value if isinstance(cell, DisplayNumber) else cell
        json_rows.append(json_row)
    if rows:
        title = f"Worst {subject} of {system.name}"
        note = f"At {THRESHOLD_TITLES[system.primary_threshold_name]}."
        columns = list(heading_by_key.values())
        report.blocks.append(Table(title, columns, rows, note, show_in_console=False))
