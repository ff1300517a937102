"""The report section on decisions that were made with a threshold for each trial."""

from svkit.arrays import Array
from svkit.evaluation.bootstrap import SpeakerBootstrap
from svkit.evaluation.comparison import SystemResult
from svkit.evaluation.report.document import (
    Cell,
    Report,
    Table,
    build_json_entries,
    display_percent,
)


def add_decision_section(
    report: Report,
    system: SystemResult,
    is_target: Array,
    is_accepted: Array,
    bootstrap: SpeakerBootstrap,
) -> None:
    """Add the decisions' FA and FR, beside those at the system's fixed threshold if it has one."""
    fa = bootstrap.select_trials(~is_target).estimate_error_rate(is_accepted[~is_target])
    fr = bootstrap.select_trials(is_target).estimate_error_rate(~is_accepted[is_target])
    rows: list[list[Cell]] = [["The verifier's rule", display_percent(fa), display_percent(fr)]]
    if "system" in system.points.thresholds:
        rates = (system.evaluation.pooled[name] for name in ("fa_at_system", "fr_at_system"))
        rows.append(["The system's fixed threshold", *map(display_percent, rates)])
    note = (
        "The rule's references are the enrolled models, without the test's own speaker."
        " A trial without a decision counts as rejected."
    )
    report.blocks.append(Table("Decisions", ["Threshold", "FA %", "FR %"], rows, note))
    report.results |= build_json_entries("fa_at_verifier_percent", display_percent(fa))
    report.results |= build_json_entries("fr_at_verifier_percent", display_percent(fr))
