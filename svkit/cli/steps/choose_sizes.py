"""steps/choose_sizes.py"""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from svkit.cli.options import ConfigOption, JobCountOption, SpeakerListOption


def choose_sizes(
    data_directory: Annotated[Path, Parameter(name="DATA")],
    output_path: Annotated[Path, Parameter(name="OUT")],
    /,
    *,
    speaker_list: SpeakerListOption = None,
    config_paths: ConfigOption = (),
    job_count: JobCountOption = None,
) -> None:
    """Choose the sizes of the speaker GMMs and the pooled GMM on held-out training speech.

    A fifth of each speaker's speech is held out and cut into chunks of the test duration. The
    chosen pair of sizes gives the system dtsv the lowest mean of its false acceptance and false
    rejection rates.

    Args:
        data_directory: The enrollment speech, with feats.scp.
        output_path: The settings file to write, with every pair's error rate in comments. It is
            empty if `protocol.choose_sizes` is false.
    """
    from svkit.workflows.model_size_selection import write_model_sizes

    write_model_sizes(
        data_directory,
        output_path,
        speaker_list=speaker_list,
        config_paths=config_paths,
        job_count=job_count,
    )
