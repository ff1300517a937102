"""steps/train_calibration.py"""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from svkit.cli.options import ColumnsOption, JobCountOption, ScoreColumnsOption


def train_calibration(
    trials_path: Annotated[Path, Parameter(name="TRIALS")],
    output_path: Annotated[Path, Parameter(name="CALIBRATION")],
    score_paths: Annotated[list[Path], Parameter(name="SCORES")],
    /,
    *,
    duration_paths: Annotated[tuple[Path, Path] | None, Parameter(name="--durations")] = None,
    column_spec: ColumnsOption = None,
    score_column_spec: ScoreColumnsOption = None,
    job_count: JobCountOption = None,
) -> None:
    """Fit an affine map from scores to log-likelihood ratios; several score files are fused.

    Args:
        trials_path: Labeled trials of speakers who are in neither the test data nor the systems'
            training data.
        output_path: The calibration file to write.
        score_paths: Each system's scores for those trials.
        duration_paths: The utt2dur of the enrollment data and that of the test data, to use
            duration as a quality measure.
    """
    from svkit.workflows.score_processing import write_trained_calibration

    write_trained_calibration(
        trials_path,
        score_paths,
        output_path,
        duration_paths=duration_paths,
        column_spec=column_spec,
        score_column_spec=score_column_spec,
        job_count=job_count,
    )
