"""steps/extract_embeddings.py"""

from pathlib import Path

from svkit.cli.options import (
    DEFAULT_AUDIO_OPTIONS,
    AudioOption,
    ConfigOption,
    DeviceOption,
    ExtractorOption,
    JobCountOption,
)


def extract_embeddings(
    data: Path,
    out: Path,
    /,
    *,
    extractor_name: ExtractorOption = None,
    device: DeviceOption = None,
    config_paths: ConfigOption = (),
    job_count: JobCountOption = None,
    audio_options: AudioOption = DEFAULT_AUDIO_OPTIONS,
) -> None:
    """Write each utterance's embedding from a pretrained network, as xvector.scp.

    Args:
        data: The data directory to read.
        out: The data directory to write, which the system `vectors` can read.
    """
    from svkit.workflows.neural_extraction import write_network_embeddings

    write_network_embeddings(
        data,
        out,
        extractor_name=extractor_name,
        device=device,
        config_paths=config_paths,
        audio_options=audio_options,
        job_count=job_count,
    )
