"""steps/split_data.py"""

from pathlib import Path

from svkit.cli.options import DEFAULT_AUDIO_OPTIONS, AudioOption, ConfigOption, Flag, JobCountOption


def split_data(
    data: Path,
    out: str,
    /,
    *,
    per_utt: Flag = False,
    config_paths: ConfigOption = (),
    job_count: JobCountOption = None,
    audio_options: AudioOption = DEFAULT_AUDIO_OPTIONS,
) -> None:
    """Split a corpus into background, enroll, test and trials, or into N directories for jobs.

    With a number N as OUT, this is Kaldi's split_data.sh: it writes DATA/splitN/1 to N, with each
    speaker in one of them. With a directory, it writes a protocol without leakage.

    Half the speakers are background. Each of the others enrolls on whole recordings, up to half
    its speech or `protocol.enroll_seconds`, and is tested on its other recordings. Speakers who
    share a recording stay in one partition. Trials are same-sex pairs if spk2gender exists.

    Args:
        data: A data directory; for a protocol, one that import_data.py wrote.
        out: The output directory, for the three data directories, `trials` and `about`; or N.
        per_utt: Split N ways by utterance, ignoring speakers, into DATA/splitNutt.
    """
    from svkit.workflows.data_dir_writing import write_job_directories
    from svkit.workflows.data_splitting import write_corpus_split

    if out.isdecimal() or per_utt:
        write_job_directories(data, out, per_utterance=per_utt)
        return
    write_corpus_split(
        data,
        output_directory=Path(out),
        config_paths=config_paths,
        audio_options=audio_options,
        job_count=job_count,
    )
