"""Whether mixing helps each system, and the error rates by which two runs are compared."""

from collections.abc import Mapping
from typing import Any

from sweep import Sweep

from svkit.recipe.report import (
    Cell,
    Report,
    RunMetric,
    Table,
    build_json_entries,
    describe_significance,
    display_percent,
    is_significant_difference,
)

MIXED_RATIO = "4/6"  # The paper recommends it, so it is not chosen on our tests.
FIRST_VARIETY_RATIO, SECOND_VARIETY_RATIO = "0/10", "10/0"


def describe_finding(sweeps: Mapping[str, Sweep], paper_method: str, first_variety: str) -> str:
    """Test the paper's claim: mixed enrollment is better than enrollment in the first variety."""

    def describe_change(sweep: Sweep) -> str:
        unmixed, mixed = sweep[FIRST_VARIETY_RATIO], sweep[MIXED_RATIO]
        return (
            f"from {display_percent(unmixed.worse_eer.value)} %"
            f" to {display_percent(mixed.worse_eer.value)} %"
            f" ({describe_significance(mixed.estimate_worse_eer_difference(unmixed))})"
        )

    sentence = (
        f"Enrolling on the paper's {MIXED_RATIO} mixture instead of {first_variety} alone changes"
        " the worse of the two varieties' equal error rates"
        f" {describe_change(sweeps[paper_method])} with the paper's system"
    )
    if "neural" in sweeps:
        sentence += f", and {describe_change(sweeps['neural'])} with neural"
    return f"{sentence}."


def add_mixing_section(
    report: Report, sweeps: Mapping[str, Sweep], titles: Mapping[str, str]
) -> None:
    """Add each system's paired differences between mixed and unmixed enrollment."""
    unmixed_ratios = FIRST_VARIETY_RATIO, SECOND_VARIETY_RATIO
    rows: list[list[Cell]] = []
    results: dict[str, dict[str, Any]] = {name: {} for name in sweeps}
    for name, sweep in sweeps.items():
        row: list[Cell] = [titles[name]]
        for ratio in unmixed_ratios:
            difference = sweep[MIXED_RATIO].estimate_worse_eer_difference(sweep[ratio])
            row.append(display_percent(difference))
            results[name][ratio] = {
                **build_json_entries("difference_percent", display_percent(difference)),
                "supported": is_significant_difference(difference),
            }
        rows.append(row)
    report.results["mixing"] = results
    columns = ["System", *(f"{MIXED_RATIO} minus {ratio}" for ratio in unmixed_ratios)]
    note = "Differences of the worse EER in points, with paired intervals; below 0, mixing helps."
    report.blocks.append(Table("The effect of mixing", columns, rows, note))


def collect_run_metrics(
    sweeps: Mapping[str, Sweep], titles: Mapping[str, str]
) -> dict[str, RunMetric]:
    """Return the worse EER of each system and ratio, in the order of `titles`, 4/6 first."""
    metrics = {}
    for name, title in titles.items():
        for ratio in dict.fromkeys([MIXED_RATIO, *sweeps[name]]):
            result = sweeps[name][ratio]
            metrics[f"{title}, worse EER at {ratio}"] = RunMetric(result.worse_eer, result.speakers)
    return metrics
