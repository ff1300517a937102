"""steps/check_trials.py"""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from svkit.cli.options import DEFAULT_AUDIO_OPTIONS, AudioOption, ColumnsOption, JobCountOption


def check_trials(
    enroll: Path,
    test: Path,
    trials: Path,
    out: Path,
    /,
    *,
    background: Path | None = None,
    background_speakers: Path | None = None,
    auxiliary: tuple[Path, ...] = (),
    models: Path | None = None,
    tests: Path | None = None,
    description_path: Annotated[Path | None, Parameter(name="--about")] = None,
    column_spec: ColumnsOption = None,
    job_count: JobCountOption = None,
    audio_options: AudioOption = DEFAULT_AUDIO_OPTIONS,
) -> None:
    """Resolve a trial list against its data and audit it for leakage, before any training.

    It fails on an unknown id, a test that shares audio with its model's enrollment, a speaker
    or recording of the trials in the background, and a label that contradicts utt2spk.

    Args:
        enroll: The enrollment data directory.
        test: The test data directory; it may be the same one.
        trials: The trial list, in any format that svkit reads.
        out: The output directory: `trials` in Kaldi's format, `models` for enroll.py, and
            `utt2spk`, `utt2dur` and `about` for evaluate.py, all keyed by the list's ids.
        background: The training data directory.
        background_speakers: A list of the background speakers that are used for training.
        auxiliary: Data for adaptation, a cohort or calibration, which is audited as the background
            is and needs no utt2spk; may be repeated.
        models: The models that trials may name, as for enroll.py.
        tests: The tests that trials may name.
        description_path: A description of the data, to which the count of skipped trials is added.
    """
    from svkit.workflows.trial_checking import write_checked_trials

    write_checked_trials(
        enroll,
        test,
        trials,
        output_directory=out,
        background_directory=background,
        background_speaker_list_path=background_speakers,
        auxiliary_directories=auxiliary,
        model_list_path=models,
        test_list_path=tests,
        description_path=description_path,
        column_spec=column_spec,
        audio_options=audio_options,
        job_count=job_count,
    )
