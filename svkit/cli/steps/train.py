"""steps/train.py"""

from pathlib import Path

from svkit.cli.options import (
    DEFAULT_AUDIO_OPTIONS,
    AdaptOption,
    AudioOption,
    CohortOption,
    ConfigOption,
    DeviceOption,
    ExtractorOption,
    JobCountOption,
    SpeakerListOption,
)


def train(
    data: Path,
    model: Path | None = None,
    /,
    *,
    system: str | None = None,
    extractor_name: ExtractorOption = None,
    device: DeviceOption = None,
    unlabeled_directory: AdaptOption = None,
    cohort_directory: CohortOption = None,
    speaker_list: SpeakerListOption = None,
    config_paths: ConfigOption = (),
    job_count: JobCountOption = None,
    audio_options: AudioOption = DEFAULT_AUDIO_OPTIONS,
) -> None:
    """Train a system, and calibrate it on held-out speakers.

    default, accurate and neural read audio, vectors reads a table of embeddings, and gmm-ubm,
    ivector, csv, dtsv, cohort and tnorm read feats.scp. With --adapt or --cohort, the model is
    uncalibrated.

    Args:
        data: The background data directory. The system vectors with --adapt or --cohort needs
            none; MODEL is then the only argument.
        model: The model directory to write.
        system: Overrides the `system` setting, whose default is default.
    """
    from svkit.workflows.adaptation import AdaptationDirectories
    from svkit.workflows.training import train_system

    train_system(
        data if model else None,
        model or data,
        adaptation_directories=AdaptationDirectories(unlabeled_directory, cohort_directory),
        system_name=system,
        extractor_name=extractor_name,
        device=device,
        speaker_list=speaker_list,
        config_paths=config_paths,
        audio_options=audio_options,
        job_count=job_count,
    )
