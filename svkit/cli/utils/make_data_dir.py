"""utils/make_data_dir.py"""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter


def make_data_dir(
    audio_directory: Annotated[Path, Parameter(name="FOLDER")],
    out: Path,
    /,
    *,
    pattern: str = "{speaker}/**/*.audio",
) -> None:
    """Write a data directory for a directory of audio files.

    Args:
        audio_directory: The directory that contains the audio.
        out: The output directory.
        pattern: The files' relative paths, as in {speaker}/{recording}/{utterance}.wav.
            {recording} is written to utt2reco, {gender} to spk2gender and any other {X} to utt2X.
            * matches part of a name, **/ any directories, and .audio any audio extension.
    """
    from svkit.workflows.data_dir_writing import write_discovered_data_dir

    write_discovered_data_dir(audio_directory, output_directory=out, pattern=pattern)
