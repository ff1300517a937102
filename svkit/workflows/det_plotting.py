"""The workflow of steps/plot_det.py."""

from collections.abc import Sequence
from pathlib import Path

from svkit.evaluation.options import DetOptions
from svkit.evaluation.report.det_figure import check_det_options, save_det_figure
from svkit.evaluation.roc import compute_roc
from svkit.runtime.task import Task
from svkit.workflows.reporting import choose_system_names, read_scored_trials


def write_det_figure(
    trials_path: Path,
    score_paths: Sequence[Path],
    output_path: Path,
    *,
    system_names: Sequence[str],
    options: DetOptions,
    column_spec: str | None,
    score_column_spec: str | None,
) -> None:
    """Write the DET curves of several score files as one figure."""
    check_det_options(options, output_path)
    labels = choose_system_names(score_paths, system_names)
    task = Task(
        "plot_det",
        output_path,
        inputs=[trials_path, *score_paths],
        settings=[score_paths, labels, options, column_spec, score_column_spec],
    )

    def write_figure() -> None:
        trials, system_scores, _ = read_scored_trials(
            trials_path, score_paths, column_spec, score_column_spec=score_column_spec
        )
        rocs = [compute_roc(scores, trials.require_labels()) for scores in system_scores]
        save_det_figure(dict(zip(labels, rocs)), options, task.staged_output)

    task.run(write_figure)
