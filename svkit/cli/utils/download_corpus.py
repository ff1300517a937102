"""utils/download_corpus.py"""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter


def download_corpus(
    catalog_path: Annotated[Path, Parameter(name="CATALOG")],
    corpus_name: Annotated[str, Parameter(name="NAME")],
    output_directory: Annotated[Path, Parameter(name="OUTPUT")],
    /,
) -> None:
    """Download one commit of a corpus's git repository, or verify an earlier download.

    Args:
        catalog_path: A YAML file that gives each corpus's url, commit, megabytes, credit and
            license, such as a paper recipe's conf/downloads.yaml.
        corpus_name: A key of that file.
        output_directory: The directory to write. It appears only when it is complete.
    """
    from svkit.workflows.corpus_download import download_pinned_corpus

    download_pinned_corpus(catalog_path, corpus_name, output_directory)
