"""utils/get_utt2dur.py"""

from pathlib import Path

from svkit.cli.kaldi_conventions import JobCommandOption
from svkit.cli.options import DEFAULT_AUDIO_OPTIONS, AudioOption, JobCountOption


def get_utt2dur(
    data: Path,
    /,
    *,
    job_command: JobCommandOption = None,
    job_count: JobCountOption = None,
    audio_options: AudioOption = DEFAULT_AUDIO_OPTIONS,
) -> None:
    """Write utt2dur, in seconds, from the audio files' headers and the segments.

    Args:
        data: The data directory.
    """
    from svkit.workflows.duration_measurement import write_utt2dur

    write_utt2dur(data, audio_options=audio_options, job_count=job_count)
