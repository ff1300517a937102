"""utils/fix_data_dir.py"""

from pathlib import Path

from svkit.cli.options import DEFAULT_AUDIO_OPTIONS, AudioOption, JobCountOption


def fix_data_dir(
    data: Path,
    /,
    *,
    utt_extra_files: str = "",
    spk_extra_files: str = "",
    job_count: JobCountOption = None,
    audio_options: AudioOption = DEFAULT_AUDIO_OPTIONS,
) -> None:
    """Sort the tables, rebuild spk2utt, and drop entries that are invalid or incomplete.

    Every drop is reported, and the previous tables are kept in .backup. Of two values for one id
    the first is kept, as in Kaldi. With --skip-bad, unusable audio is dropped too.

    Args:
        data: The data directory, which is modified in place.
        utt_extra_files: Kaldi's list of further tables. Every utt2NAME is always included.
        spk_extra_files: The same for speakers. Every spk2NAME is always included.
    """
    from svkit.workflows.data_dir_validation import repair_data_dir
    from svkit.workflows.data_dir_writing import check_extra_table_names

    check_extra_table_names(f"{utt_extra_files} {spk_extra_files}")
    repair_data_dir(data, audio_options=audio_options, job_count=job_count)
