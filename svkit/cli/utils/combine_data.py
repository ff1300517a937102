"""utils/combine_data.py"""

from pathlib import Path
from typing import Literal


def combine_data(
    out: Path, data: list[Path], /, *, extra_files: str = "", skip_fix: Literal["false"] = "false"
) -> None:
    """Combine data directories. An id with conflicting values is an error.

    Args:
        out: The output directory.
        data: The input directories. A table that some of them lack is omitted.
        extra_files: Kaldi's list of further tables. Every utt2NAME and spk2NAME is always included.
        skip_fix: Only false is accepted: the output is always consistent.
    """
    from svkit.workflows.data_dir_writing import check_extra_table_names, write_combined_data_dir

    check_extra_table_names(extra_files)
    write_combined_data_dir(data, output_directory=out)
