"""Writing output under a temporary name and renaming it, so that it is never seen incomplete."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

_STAGING_PREFIX = ".staging-"


@contextmanager
def stage_file(path: Path) -> Iterator[Path]:
    """Provide a temporary path that replaces `path` if the block succeeds."""
    temporary_path = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        yield temporary_path
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)


def write_bytes_atomically(path: Path, content: bytes) -> None:
    """Replace the content of `path` in one step."""
    with stage_file(path) as temporary_path:
        temporary_path.write_bytes(content)


@contextmanager
def stage_directory(directory: Path, *, keep_existing: bool = False) -> Iterator[Path]:
    """Provide a private (mode 0700) directory that becomes `directory` if the block succeeds.

    If a nonempty `directory` exists by then, OSError is raised, unless `keep_existing` is set,
    in which case the staged content is discarded.
    """
    with tempfile.TemporaryDirectory(prefix=_STAGING_PREFIX, dir=directory.parent) as name:
        staging_directory = Path(name)
        yield staging_directory
        if not (keep_existing and directory.exists()):
            staging_directory.rename(directory)


@contextmanager
def stage_files(directory: Path, *, last_name: str | None = None) -> Iterator[Path]:
    """Provide a directory whose entries move into `directory` if the block succeeds.

    The entry called `last_name` moves last, so its presence shows that the output is complete.
    """
    directory.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=_STAGING_PREFIX, dir=directory) as name:
        staging_directory = Path(name)
        yield staging_directory
        entry_names = [entry.name for entry in staging_directory.iterdir()]
        move_staged_files(staging_directory, directory, entry_names, last_name=last_name)


def move_staged_files(
    staging_directory: Path,
    directory: Path,
    relative_paths: Sequence[str],
    *,
    last_name: str | None = None,
) -> None:
    """Rename `relative_paths` into `directory`, replacing existing files; `last_name` goes last."""
    for parent_directory in {(directory / path).parent for path in relative_paths}:
        parent_directory.mkdir(parents=True, exist_ok=True)
    for relative_path in sorted(relative_paths, key=lambda path: path == last_name):
        (staging_directory / relative_path).replace(directory / relative_path)
