"""steps/extract_ivectors.py"""

from pathlib import Path

from svkit.cli.kaldi_conventions import JobCommandOption, OptionalBoolean, ThreadCountOption
from svkit.cli.options import DEFAULT_AUDIO_OPTIONS, AudioOption, JobCountOption


def extract_ivectors(
    model: Path,
    data: Path,
    out: Path,
    /,
    *,
    apply_cmn: OptionalBoolean = None,
    job_command: JobCommandOption = None,
    thread_count: ThreadCountOption = None,
    job_count: JobCountOption = None,
    audio_options: AudioOption = DEFAULT_AUDIO_OPTIONS,
) -> None:
    """Write each utterance's embedding, centered and projected, as ivector.scp.

    As in Kaldi, spk_ivector.scp holds each speaker's normalized mean, and num_utts.ark its count.

    Args:
        model: A model of the system ivector, default or accurate.
        data: The data directory to read.
        out: The data directory to write, which the system `vectors` can read.
        apply_cmn: If given, it must agree with the model, which stores its feature processing.
    """
    from svkit.workflows.embedding_extraction import write_projected_embeddings

    write_projected_embeddings(
        model, data, out, apply_cmn=apply_cmn, audio_options=audio_options, job_count=job_count
    )
