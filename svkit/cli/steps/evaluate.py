"""steps/evaluate.py"""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from svkit.cli.options import (
    DEFAULT_AUDIO_OPTIONS,
    AudioOption,
    ColumnsOption,
    JobCountOption,
    ScoreColumnsOption,
)
from svkit.evaluation.options import (
    AuditOptions,
    BreakdownOptions,
    MetricOptions,
    OutputOptions,
    ThresholdOptions,
)

# Makes each field of a dataclass a top-level option.
_OPTION_GROUP = Parameter(name="*", negative=())

_DEFAULT_OUTPUT_OPTIONS = OutputOptions()
_DEFAULT_THRESHOLD_OPTIONS = ThresholdOptions()
_DEFAULT_METRIC_OPTIONS = MetricOptions()
_DEFAULT_BREAKDOWN_OPTIONS = BreakdownOptions()
_DEFAULT_AUDIT_OPTIONS = AuditOptions()


def evaluate(
    trials_path: Annotated[Path, Parameter(name="TRIALS")],
    score_paths: Annotated[list[Path], Parameter(name="SCORES")],
    /,
    *,
    utt2spk_path: Annotated[Path | None, Parameter(name="--utt2spk")] = None,
    output: Annotated[OutputOptions, _OPTION_GROUP] = _DEFAULT_OUTPUT_OPTIONS,
    intervals: Annotated[bool, Parameter(negative="--no-intervals")] = True,
    thresholds: Annotated[ThresholdOptions, _OPTION_GROUP] = _DEFAULT_THRESHOLD_OPTIONS,
    metrics: Annotated[MetricOptions, _OPTION_GROUP] = _DEFAULT_METRIC_OPTIONS,
    breakdowns: Annotated[BreakdownOptions, _OPTION_GROUP] = _DEFAULT_BREAKDOWN_OPTIONS,
    audit: Annotated[AuditOptions, _OPTION_GROUP] = _DEFAULT_AUDIT_OPTIONS,
    system_names: Annotated[tuple[str, ...], Parameter(name="--name")] = (),
    description_path: Annotated[Path | None, Parameter(name="--about")] = None,
    column_spec: ColumnsOption = None,
    score_column_spec: ScoreColumnsOption = None,
    job_count: JobCountOption = None,
    audio_options: AudioOption = DEFAULT_AUDIO_OPTIONS,
) -> None:
    """Compute error rates and costs, with confidence intervals, from any system's scores.

    FA is the false acceptance rate, FR the false rejection rate, EER the equal error rate, and
    DCF the detection cost function.

    Args:
        trials_path: The labeled trial list.
        score_paths: One score file, or several to compare.
        utt2spk_path: The speakers of the trials' ids. Default: inferred from the target trials.
        intervals: Compute 95 % confidence intervals by resampling speakers.
        system_names: The name of each score file in the report; may be repeated.
        description_path: A text file that describes the data. Its first line labels every table
            and plot, and the other lines are notes.
    """
    from svkit.workflows.score_evaluation import EvaluationRequest, evaluate_score_files

    request = EvaluationRequest(
        trials_path=trials_path,
        score_paths=score_paths,
        system_names=system_names,
        utt2spk_path=utt2spk_path,
        description_path=description_path,
        column_spec=column_spec,
        score_column_spec=score_column_spec,
        intervals=intervals,
        thresholds=thresholds,
        metrics=metrics,
        breakdowns=breakdowns,
        audit=audit,
        audio_options=audio_options,
    )
    evaluate_score_files(request, output, job_count=job_count)
