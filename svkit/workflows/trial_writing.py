"""Writing a labeled trial list for a pair of data directories."""

from pathlib import Path

from svkit.data.data_dir_reading import read_data_dir
from svkit.data.trial_generation import generate_trials
from svkit.errors import InputError
from svkit.io.trials import write_trials
from svkit.runtime.publication import create_input_overwrite_error
from svkit.runtime.task import Task


def write_generated_trials(
    enrollment_directory: Path,
    test_directory: Path,
    output_path: Path,
    *,
    utterances_as_models: bool,
    same_sex: bool,
    across_recordings: bool,
    sample_size: int | None,
    seed: int,
) -> None:
    """Write the trials of `generate_trials`, with one model per speaker or per utterance."""
    if sample_size is not None and sample_size < 2:
        raise InputError(f"--sample must be at least 2, got {sample_size}")
    enrollment_data = test_data = read_data_dir(enrollment_directory, include_extra_tables=True)
    is_same_directory = enrollment_directory.resolve() == test_directory.resolve()
    if not is_same_directory:
        test_data = read_data_dir(test_directory, include_extra_tables=True)
    input_paths = [*enrollment_data.list_files(), *test_data.list_files()]
    if output_path.resolve() in {path.resolve() for path in input_paths}:
        raise create_input_overwrite_error("make_trials", output_path)
    if utterances_as_models or is_same_directory:
        enrollment_list = {utterance_id: [utterance_id] for utterance_id in enrollment_data.utt2spk}
    else:
        enrollment_list = enrollment_data.spk2utt
    task = Task("make_trials", output_path)

    def build() -> None:
        trials = generate_trials(
            output_path,
            enrollment_list,
            enrollment_data,
            test_data,
            same_sex=same_sex,
            across_recordings=across_recordings,
            sample_size=sample_size,
            seed=seed,
        )
        write_trials(task.staged_output, trials)

    task.run(build, force=True)
