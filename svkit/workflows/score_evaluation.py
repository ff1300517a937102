"""The workflow of steps/evaluate.py: from a trial list and score files to a report."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from svkit.arrays import Array
from svkit.config import AudioOptions
from svkit.data.data_dir_reading import read_data_dir
from svkit.data.evaluation_protocol import EvaluationProtocol
from svkit.data.id_resolution import add_path_aliases
from svkit.errors import InputError, raise_combined_errors
from svkit.evaluation.comparison import SystemResult, evaluate_system
from svkit.evaluation.conditions import read_trial_conditions
from svkit.evaluation.metrics import Points
from svkit.evaluation.options import (
    AuditOptions,
    BreakdownOptions,
    MetricOptions,
    OutputOptions,
    ThresholdOptions,
)
from svkit.evaluation.report.breakdown_sections import (
    add_breakdown_section,
    add_worst_errors_section,
)
from svkit.evaluation.report.decision_section import add_decision_section
from svkit.evaluation.report.document import Report
from svkit.evaluation.report.formats import format_csv, format_json, format_text
from svkit.evaluation.report.page import CSV_FILE_NAME, JSON_FILE_NAME, print_report, write_report
from svkit.evaluation.report.sections import add_metrics_section
from svkit.evaluation.roc import Cost
from svkit.evaluation.trial_speakers import TrialSpeakers, infer_trial_speakers
from svkit.io.columns import CategoricalColumn
from svkit.io.scores import Scores
from svkit.io.tables import read_table
from svkit.io.trials import Trials, read_trials
from svkit.runtime.parallel import start_workers
from svkit.runtime.provenance import require_fresh_inputs
from svkit.runtime.publication import write_headed_output
from svkit.runtime.task import Task
from svkit.workflows.evaluation_thresholds import check_threshold_options, collect_fixed_thresholds
from svkit.workflows.model_handle import ModelHandle
from svkit.workflows.reporting import choose_system_names, create_report, read_scored_trials

# Programs read this value from results.json and results.csv, so its spelling is fixed.
_CROSS_BREAKDOWN_NAME = "enrolment and test condition"


@dataclass(frozen=True, kw_only=True)
class EvaluationRequest:
    """Every argument of steps/evaluate.py that affects the content of the report."""

    trials_path: Path
    score_paths: Sequence[Path]
    system_names: Sequence[str]
    utt2spk_path: Path | None
    description_path: Path | None
    column_spec: str | None
    score_column_spec: str | None
    intervals: bool
    thresholds: ThresholdOptions
    metrics: MetricOptions
    breakdowns: BreakdownOptions
    audit: AuditOptions
    audio_options: AudioOptions


def evaluate_score_files(
    request: EvaluationRequest, output: OutputOptions, *, job_count: int | None
) -> None:
    """Print the report, and write the files that `output` names."""
    check_threshold_options(request.thresholds, len(request.score_paths))
    protocol = _read_audit_protocol(request.audit)
    model = ModelHandle.open(request.thresholds.model) if request.thresholds.model else None
    if model:
        model.require_own_scores(request.score_paths)
    input_paths = _list_input_paths(request, model, protocol)

    def write_csv(content: bytes) -> None:
        if output.csv:
            write_headed_output("evaluate", output.csv, content, input_paths)

    def build_report() -> Report:
        report = _build_report(request, model, protocol, job_count)
        report.sources["Files"] = "\n".join(map(str, input_paths))
        if model:
            report.sources |= model.describe_sources()
        return report

    if output.report is None:
        require_fresh_inputs(input_paths)
        report = build_report()
        write_csv(format_csv(report).encode())
        print(format_json(report) if output.json else format_text(report), end="")
        return

    json_path = output.report / JSON_FILE_NAME
    task = Task("evaluate", json_path, inputs=input_paths, settings=request)
    # The audit reads audio files, which the task's key does not cover, so it always runs.
    task.run(
        lambda: write_report(build_report(), task.staging_directory), force=protocol is not None
    )
    write_csv((output.report / CSV_FILE_NAME).read_bytes())
    if output.json:
        print(json_path.read_text("utf-8"), end="")
    else:
        print_report(output.report)


def _read_audit_protocol(options: AuditOptions) -> EvaluationProtocol | None:
    """Read the data directories of the leakage audit, or return None if it was not requested."""
    if not (options.enroll or options.test or options.background):
        return None
    if not (options.enroll and options.test):
        raise InputError("the leakage audit requires both --enroll and --test")
    return EvaluationProtocol(
        read_data_dir(options.enroll),
        read_data_dir(options.test),
        read_data_dir(options.background) if options.background else None,
    )


def _list_input_paths(
    request: EvaluationRequest, model: ModelHandle | None, protocol: EvaluationProtocol | None
) -> list[Path]:
    paths = [
        request.trials_path,
        *request.score_paths,
        *request.thresholds.dev_scores,
        *request.breakdowns.by,
        *(request.breakdowns.cross or ()),
        request.utt2spk_path,
        request.thresholds.dev_trials,
        request.thresholds.decisions,
        request.description_path,
    ]
    if model:
        paths += model.files
    if protocol:
        paths += protocol.list_files()
    return [path for path in paths if path is not None]


def _build_report(
    request: EvaluationRequest,
    model: ModelHandle | None,
    protocol: EvaluationProtocol | None,
    job_count: int | None,
) -> Report:
    given_names = request.system_names
    if model and not given_names and len(request.score_paths) == 1:
        given_names = [model.model.system_name]
    system_names = choose_system_names(request.score_paths, given_names)
    report = create_report("Speaker verification results", request.description_path)
    trials, system_scores, skipped_count = read_scored_trials(
        request.trials_path,
        request.score_paths,
        request.column_spec,
        score_column_spec=request.score_column_spec,
        skip_bad=request.audio_options.skip_bad,
    )
    if skipped_count is not None:
        skipped_label = f"{skipped_count} trials of unusable recordings left out"
        report.label = f"{report.label}; {skipped_label}" if report.label else skipped_label

    utt2spk: dict[str, str] = {}
    if request.utt2spk_path:
        utt2spk = read_table(request.utt2spk_path, field_count=1, table_name="utt2spk")
        if any(utterance_id != speaker_id for utterance_id, speaker_id in utt2spk.items()):
            trial_ids = [*trials.models.names, *trials.tests.names]
            utt2spk = add_path_aliases(utt2spk, request.utt2spk_path, trial_ids)
    if protocol:
        resolved_trials, enrollment_list = protocol.resolve_trials(trials)
        with start_workers(job_count) as workers:
            protocol.audit_leakage(resolved_trials, enrollment_list, request.audio_options, workers)
        report.notes.append("The leakage audit found nothing.")
        if not utt2spk:
            utt2spk = protocol.enrollment_data.utt2spk | protocol.test_data.utt2spk
    raise_combined_errors(trials.find_label_conflicts(trials.get_known_speakers(utt2spk)))
    speakers = infer_trial_speakers(trials, utt2spk, intervals=request.intervals)

    systems = []
    for index, (name, scores) in enumerate(zip(system_names, system_scores)):
        thresholds = collect_fixed_thresholds(
            request.thresholds, index, model, trials, request.score_column_spec
        )
        report.notes += thresholds.notes
        points = _create_points(request.metrics, thresholds.values)
        is_calibrated = not request.metrics.uncalibrated
        if index == 0 and model and model.model.calibration is None:
            is_calibrated = False
        systems.append(
            evaluate_system(name, scores, trials, speakers, points, is_calibrated=is_calibrated)
        )
    add_metrics_section(report, trials, speakers, systems)
    if request.thresholds.decisions:
        is_accepted = _read_decisions(request.thresholds.decisions, trials)
        labels = trials.require_labels()
        add_decision_section(report, systems[0], labels, is_accepted, speakers.bootstrap)
    _add_breakdowns(report, request.breakdowns, trials, speakers, systems)
    for system in systems:
        add_worst_errors_section(report, trials, speakers, system)
    return report


def _read_decisions(path: Path, trials: Trials) -> Array:
    """Return whether each of `trials` is labeled as a target in the trial list at `path`."""
    decisions = read_trials(path, "model,test,label")
    assert decisions.targets is not None
    return Scores(decisions, decisions.targets).get_trial_scores(trials)


def _create_points(options: MetricOptions, thresholds: dict[str, float]) -> Points:
    first_prior, *other_priors = dict.fromkeys(options.p_target)
    return Points(
        cost=Cost(first_prior, options.c_miss, options.c_fa),
        other_priors=other_priors,
        thresholds=thresholds,
        fa=[percent / 100 for percent in options.fa],
        fr=[percent / 100 for percent in options.fr],
    )


def _add_breakdowns(
    report: Report,
    options: BreakdownOptions,
    trials: Trials,
    speakers: TrialSpeakers,
    systems: Sequence[SystemResult],
) -> None:
    def read_test_conditions(table_path: Path) -> CategoricalColumn:
        return read_trial_conditions(
            table_path, trials.tests, speakers.bootstrap.test_speakers, speakers.names
        )

    for table_path in options.by:
        conditions = {"Test": read_test_conditions(table_path)}
        add_breakdown_section(report, table_path.name, conditions, trials, speakers, systems)
    if options.cross:
        enrollment_table_path, test_table_path = options.cross
        enrollment_conditions = read_trial_conditions(
            enrollment_table_path, trials.models, speakers.bootstrap.model_speakers, speakers.names
        )
        conditions = {
            "Enrollment": enrollment_conditions,
            "Test": read_test_conditions(test_table_path),
        }
        add_breakdown_section(report, _CROSS_BREAKDOWN_NAME, conditions, trials, speakers, systems)
