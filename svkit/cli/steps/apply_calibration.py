"""steps/apply_calibration.py"""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from svkit.cli.options import Flag, JobCountOption, ScoreColumnsOption


def apply_calibration(
    calibration_path: Annotated[Path, Parameter(name="CALIBRATION")],
    score_paths: Annotated[list[Path], Parameter(name="SCORES")],
    /,
    *,
    output_path: Annotated[Path, Parameter(name="--out")],
    duration_paths: Annotated[tuple[Path, Path] | None, Parameter(name="--durations")] = None,
    allow_training_ids: Annotated[Flag, Parameter(name="--same-ids")] = False,
    score_column_spec: ScoreColumnsOption = None,
    job_count: JobCountOption = None,
) -> None:
    """Convert one or more systems' scores to log-likelihood ratios.

    Args:
        calibration_path: The file that train_calibration.py wrote.
        score_paths: The score files, in the same order as in training.
        output_path: The score file to write.
        duration_paths: The utt2dur of the enrollment data and that of the test data, if the
            calibration was trained with durations.
        allow_training_ids: Accept ids that the calibration was trained on, because here they
            refer to different speakers.
    """
    from svkit.workflows.score_processing import write_calibrated_scores

    write_calibrated_scores(
        calibration_path,
        score_paths,
        output_path,
        duration_paths=duration_paths,
        allow_training_ids=allow_training_ids,
        score_column_spec=score_column_spec,
        job_count=job_count,
    )
