"""steps/import_data.py"""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from svkit.cli.options import DEFAULT_AUDIO_OPTIONS, AudioOption, ConfigOption, JobCountOption


def import_data(
    out: Path,
    parts: list[str],
    /,
    *,
    system: str | None = None,
    unlabeled_names: Annotated[tuple[str, ...], Parameter(name="--unlabeled")] = (),
    config_paths: ConfigOption = (),
    job_count: JobCountOption = None,
    audio_options: AudioOption = DEFAULT_AUDIO_OPTIONS,
) -> None:
    """Validate data directories and all their audio, and write working copies of their tables.

    The copies have absolute paths, utt2dur, and only the tables that the system reads. OUT/plan
    holds two words: the input ("audio", "mfcc" to be computed, or the given "features" or
    "vectors") and the system. A system that needs audio and finds none falls back to ivector on
    features, or to vectors on embeddings.

    Args:
        out: The directory for the copies. The originals are never modified.
        parts: NAME=DIR for each data directory; its copy is OUT/NAME.
        system: Overrides the `system` setting.
        unlabeled_names: A NAME whose directory may lack utt2spk; may be repeated.
    """
    from svkit.workflows.data_import import import_data_dirs

    import_data_dirs(
        parts,
        output_directory=out,
        system_name=system,
        unlabeled_names=unlabeled_names,
        config_paths=config_paths,
        audio_options=audio_options,
        job_count=job_count,
    )
