"""steps/enroll.py"""

from pathlib import Path

from svkit.cli.options import DEFAULT_AUDIO_OPTIONS, AudioOption, JobCountOption


def enroll(
    model: Path,
    data: Path,
    speakers: Path,
    /,
    *,
    models: Path | None = None,
    job_count: JobCountOption = None,
    audio_options: AudioOption = DEFAULT_AUDIO_OPTIONS,
) -> None:
    """Enroll each speaker of a data directory.

    Args:
        model: The model directory that train.py wrote.
        data: The enrollment data directory.
        speakers: The speaker store to write.
        models: Enroll the models of this list instead. A line is a speaker, an utterance, or a
            new name followed by its utterances.
    """
    from svkit.workflows.batch_enrollment import enroll_data_directory

    enroll_data_directory(
        model,
        data,
        speakers,
        model_list_path=models,
        audio_options=audio_options,
        job_count=job_count,
    )
