"""steps/adapt_model.py"""

from pathlib import Path

from svkit.cli.options import (
    DEFAULT_AUDIO_OPTIONS,
    AdaptOption,
    AudioOption,
    CohortOption,
    ConfigOption,
    JobCountOption,
)


def adapt_model(
    model: Path,
    out: Path,
    /,
    *,
    unlabeled_directory: AdaptOption = None,
    cohort_directory: CohortOption = None,
    config_paths: ConfigOption = (),
    job_count: JobCountOption = None,
    audio_options: AudioOption = DEFAULT_AUDIO_OPTIONS,
) -> None:
    """Adapt a trained model to another domain, or give it a cohort, without training it again.

    Speakers who were enrolled with the original stay valid. The new model is uncalibrated.

    Args:
        model: The model directory to read.
        out: The model directory to write.
    """
    from svkit.workflows.adaptation import AdaptationDirectories, write_adapted_model

    write_adapted_model(
        model,
        out,
        AdaptationDirectories(unlabeled_directory, cohort_directory),
        config_paths=config_paths,
        audio_options=audio_options,
        job_count=job_count,
    )
