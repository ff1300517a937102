"""utils/validate_data_dir.py"""

from pathlib import Path

from svkit.cli.options import DEFAULT_AUDIO_OPTIONS, AudioOption, Flag, JobCountOption


def validate_data_dir(
    data: Path,
    /,
    *,
    no_wav: Flag = False,
    no_feats: Flag = False,
    no_text: Flag = False,
    non_print: Flag = False,
    no_spk_sort: Flag = False,
    job_count: JobCountOption = None,
    audio_options: AudioOption = DEFAULT_AUDIO_OPTIONS,
) -> None:
    """List every error in a data directory's tables, audio and archives.

    Args:
        data: The data directory, which is not modified.
        no_wav: Do not read the audio.
        no_feats: Do not read the features or embeddings.
        no_text: Ignored: transcripts are never required.
        non_print: Ignored: transcripts are never checked.
        no_spk_sort: Ignored: tables may be in any order.
    """
    from svkit.workflows.data_dir_validation import check_data_dir

    check_data_dir(
        data,
        check_audio=not no_wav,
        check_archives=not no_feats,
        audio_options=audio_options,
        job_count=job_count,
    )
