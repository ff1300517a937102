"""steps/score.py"""

from pathlib import Path

from svkit.cli.options import (
    DEFAULT_AUDIO_OPTIONS,
    AudioOption,
    ColumnsOption,
    Flag,
    JobCountOption,
)


def score(
    model: Path,
    speakers: Path,
    data: Path,
    trials: Path,
    out: Path,
    /,
    *,
    decisions: Flag = False,
    column_spec: ColumnsOption = None,
    job_count: JobCountOption = None,
    audio_options: AudioOption = DEFAULT_AUDIO_OPTIONS,
) -> None:
    """Score every trial; a higher score favors the claimed speaker.

    Args:
        model: The model directory that train.py wrote.
        speakers: The speaker store that enroll.py wrote with that model.
        data: The test data directory.
        trials: The pairs to score, with or without labels.
        out: The file to write, with one "model test score" line for each trial.
        decisions: If the model has a threshold, also write OUT.decisions, a trial list labeled
            by the verifier's rule. The test's own speaker is never a reference.
    """
    from svkit.workflows.scoring import ScoringInputs, write_trial_scores

    inputs = ScoringInputs(
        model_directory=model,
        store_path=speakers,
        data_directory=data,
        trials_path=trials,
        column_spec=column_spec,
        audio_options=audio_options,
        decide=decisions,
    )
    write_trial_scores(inputs, out, job_count)
