"""Downloading a public corpus that is pinned by a git commit."""

import logging
import shutil
from pathlib import Path
from typing import Annotated

import msgspec

from svkit.errors import InputError, escape_control_characters, format_id_list, quote_text
from svkit.io.git_repository import GitError, fetch_commit, has_blob_id
from svkit.io.text import read_text

logger = logging.getLogger("svkit")

_RECORD_FILE_NAME = ".download.json"


class _CorpusSource(msgspec.Struct, forbid_unknown_fields=True):
    """One entry of a catalog."""

    url: str
    commit: Annotated[str, msgspec.Meta(pattern="^[0-9a-f]{40}$")]
    megabytes: int
    credit: str
    license: str


class _DownloadRecord(msgspec.Struct):
    commit: str
    blob_id_by_path: dict[str, str]


def download_pinned_corpus(catalog_path: Path, corpus_name: str, output_directory: Path) -> None:
    """Download the corpus unless `output_directory` exists, and verify its files in either case."""
    source = _read_source(catalog_path, corpus_name)
    logger.info("%s is by %s.\nLicense: %s.", corpus_name, source.credit, source.license)
    if output_directory.exists():
        if problem := _find_problem(output_directory, source.commit):
            raise InputError(
                f"{problem}; remove this directory to download {corpus_name} again, or pass it as"
                " --corpus-dir to use it as it is",
                output_directory,
            )
        logger.info("download_corpus: %s is up to date", output_directory)
        return

    logger.info("Downloading %d MB from %s, commit %s", source.megabytes, source.url, source.commit)
    try:
        _download_atomically(source, output_directory)
    except GitError as error:
        raise InputError(
            f"cannot download {corpus_name} from {source.url}:"
            f" {escape_control_characters(error.message)}\n"
            "  Try again, or copy the corpus to this machine and pass --corpus-dir DIR instead."
        ) from None
    logger.info("download_corpus: made %s", output_directory)


def _read_source(catalog_path: Path, corpus_name: str) -> _CorpusSource:
    try:
        catalog = msgspec.yaml.decode(read_text(catalog_path), type=dict[str, _CorpusSource])
    except msgspec.DecodeError as error:
        raise InputError(f"invalid catalog: {error}", catalog_path) from None
    if corpus_name not in catalog:
        raise InputError(
            f"the corpus {quote_text(corpus_name)} has no download; choose one of:"
            f" {' '.join(catalog)}"
        )
    return catalog[corpus_name]


def _download_atomically(source: _CorpusSource, output_directory: Path) -> None:
    # The name is fixed, so that the next attempt removes what a killed process left.
    partial_directory = output_directory.with_name(f".{output_directory.name}.partial")
    shutil.rmtree(partial_directory, ignore_errors=True)
    work_tree = partial_directory / "files"
    try:
        blob_ids = fetch_commit(source.url, source.commit, partial_directory / "git", work_tree)
        record = _DownloadRecord(source.commit, blob_ids)
        (work_tree / _RECORD_FILE_NAME).write_bytes(msgspec.json.encode(record))
        if problem := _find_problem(work_tree, source.commit):
            raise GitError(problem)
        work_tree.rename(output_directory)
    finally:
        shutil.rmtree(partial_directory, ignore_errors=True)


def _find_problem(directory: Path, commit: str) -> str | None:
    """Return how `directory` differs from `commit`, or None if it has all of its files."""
    try:
        content = (directory / _RECORD_FILE_NAME).read_bytes()
        record = msgspec.json.decode(content, type=_DownloadRecord)
    except FileNotFoundError, msgspec.DecodeError:
        return f"this is not a download: {_RECORD_FILE_NAME} is missing or corrupt"
    if record.commit != commit:
        return f"this is commit {record.commit}, not {commit}"
    changed_paths = [
        path
        for path, blob_id in record.blob_id_by_path.items()
        if not has_blob_id(directory / path, blob_id)
    ]
    if changed_paths:
        return f"files are missing or differ from commit {commit}: {format_id_list(changed_paths)}"
    return None
