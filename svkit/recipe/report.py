"""For a recipe's last stage: computing error rates from score files, and writing a report."""

from svkit.arrays import Array, create_rng, group_indices
from svkit.estimate import Estimate
from svkit.evaluation.bootstrap import ResampledValue, SpeakerBootstrap, divide_or_nan
from svkit.evaluation.comparison import (
    describe_significance,
    evaluate_system,
    is_significant_difference,
)
from svkit.evaluation.metrics import Points, compute_metrics
from svkit.evaluation.report.document import (
    Cell,
    DisplayNumber,
    Report,
    Table,
    build_json_entries,
    display_number,
    display_percent,
)
from svkit.evaluation.report.page import print_report, write_report
from svkit.evaluation.report.plots import Series, create_series_plot
from svkit.evaluation.report.sections import add_ranking_section, create_score_plot
from svkit.evaluation.roc import Roc, compute_roc, compute_speaker_weights
from svkit.evaluation.trial_speakers import TrialSpeakers, infer_trial_speakers
from svkit.io.columns import CategoricalColumn
from svkit.io.tables import read_table
from svkit.io.trials import Trials
from svkit.runtime.task import Task
from svkit.workflows.model_handle import ModelHandle
from svkit.workflows.reporting import create_report, read_scored_trials
from svkit.workflows.saved_runs import RunMetric, save_run, write_run_metrics

__all__ = [
    "Array",
    "CategoricalColumn",
    "Cell",
    "DisplayNumber",
    "Estimate",
    "ModelHandle",
    "Points",
    "Report",
    "ResampledValue",
    "Roc",
    "RunMetric",
    "Series",
    "SpeakerBootstrap",
    "Table",
    "Task",
    "TrialSpeakers",
    "Trials",
    "add_ranking_section",
    "build_json_entries",
    "compute_metrics",
    "compute_roc",
    "compute_speaker_weights",
    "create_report",
    "create_rng",
    "create_score_plot",
    "create_series_plot",
    "describe_significance",
    "display_number",
    "display_percent",
    "divide_or_nan",
    "evaluate_system",
    "group_indices",
    "infer_trial_speakers",
    "is_significant_difference",
    "print_report",
    "read_scored_trials",
    "read_table",
    "save_run",
    "write_report",
    "write_run_metrics",
]
