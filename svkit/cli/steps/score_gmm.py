"""steps/score_gmm.py"""

from pathlib import Path
from typing import Literal

from svkit.cli.options import DEFAULT_AUDIO_OPTIONS, AudioOption, ColumnsOption, JobCountOption


def score_gmm(
    model: Path,
    speakers: Path,
    data: Path,
    trials: Path,
    out: Path,
    /,
    *,
    method: tuple[
        Literal["csv", "csv_total", "dtsv", "identification", "cohort", "tnorm"], ...
    ] = (),
    column_spec: ColumnsOption = None,
    job_count: JobCountOption = None,
    audio_options: AudioOption = DEFAULT_AUDIO_OPTIONS,
) -> None:
    """Score trials with speaker GMMs by several methods, computing each likelihood once.

    csv is the mean log-likelihood of a frame, and csv_total the sum over the frames. dtsv
    subtracts the UBM's log-likelihood, cohort subtracts the mean of the closest cohort speakers',
    and tnorm standardizes by the whole cohort. identification is the margin over the best other
    enrolled speaker. The scores are not calibrated.

    Args:
        model: A model of the system csv, dtsv, cohort or tnorm.
        speakers: The speaker store that enroll.py wrote with that model.
        data: The test data directory.
        trials: The pairs to score, with or without labels.
        out: The directory to write, with a score file named after each method.
        method: A method to use; may be repeated. Default: all that the model supports.
    """
    from svkit.workflows.scoring import ScoringInputs, write_method_scores

    inputs = ScoringInputs(
        model_directory=model,
        store_path=speakers,
        data_directory=data,
        trials_path=trials,
        column_spec=column_spec,
        audio_options=audio_options,
    )
    write_method_scores(inputs, out, method, job_count)
