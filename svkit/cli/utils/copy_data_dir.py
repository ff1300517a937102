"""utils/copy_data_dir.py"""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

Suffix = Annotated[str, Parameter(allow_leading_hyphen=True)]


def copy_data_dir(
    data: Path,
    out: Path,
    /,
    *,
    utt_prefix: str = "",
    spk_prefix: str = "",
    utt_suffix: Suffix = "",
    spk_suffix: Suffix = "",
) -> None:
    """Copy a data directory's tables, optionally with new ids. Audio and archives are not copied.

    Args:
        data: The input directory.
        out: The output directory.
        utt_prefix: A prefix for every utterance id and recording id.
        spk_prefix: A prefix for every speaker id. Kaldi's sort order needs both prefixes equal.
        utt_suffix: A suffix for every utterance id and recording id. utt2uniq names the originals.
        spk_suffix: A suffix for every speaker id.
    """
    from svkit.data.data_dir_operations import IdAffixes
    from svkit.workflows.data_dir_writing import write_data_dir_copy

    write_data_dir_copy(data, out, IdAffixes(utt_prefix, spk_prefix, utt_suffix, spk_suffix))
