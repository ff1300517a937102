"""The log and archive directories that Kaldi's feature scripts take as arguments."""

import logging
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from svkit.errors import InputError
from svkit.io.ark import list_archive_files
from svkit.io.tables import read_table, write_table
from svkit.runtime.manifest import get_log_path, read_manifest
from svkit.runtime.signatures import compute_digest
from svkit.runtime.task import Task

logger = logging.getLogger("svkit")


@dataclass(frozen=True)
class OutputLocations:
    """Where a step puts its log and its archives. None means within the data directory."""

    log_directory: Path | None = None
    archive_directory: Path | None = None

    def run_task(self, task: Task, build: Callable[[], None]) -> None:
        """Run a task that builds an scp table of a data directory, with its archives in data/."""
        if self.archive_directory:
            _run_with_external_archives(task, build, self.archive_directory.resolve())
        else:
            task.run(build)
        log_path = get_log_path(task.output_path, ".log")
        if self.log_directory and log_path.exists():
            self.log_directory.mkdir(parents=True, exist_ok=True)
            log_name = f"{task.output_path.stem}_{task.output_directory.name}.log"
            shutil.copyfile(log_path, self.log_directory / log_name)

    def get_task_settings(self) -> str | None:
        """Return the value to include in the task's settings."""
        return str(self.archive_directory.resolve()) if self.archive_directory else None


def parse_directory_arguments(paths: Sequence[Path]) -> tuple[Sequence[Path], OutputLocations]:
    """Distinguish DATA DATA... from Kaldi's DATA LOG_DIRECTORY [ARCHIVE_DIRECTORY]."""
    data_directory, *other_paths = paths
    if not 1 <= len(other_paths) <= 2 or _is_data_directory(other_paths[0]):
        return paths, OutputLocations()
    log_directory, last_path = other_paths[0], other_paths[-1]
    if last_path != data_directory and _is_data_directory(last_path):
        raise InputError("no such data directory", log_directory)
    logger.info("%s is not a data directory, so it is the log directory", log_directory)
    return [data_directory], OutputLocations(*other_paths)


def has_external_file(output_path: Path, file_name: str) -> bool:
    """Return whether `file_name` exists beside `output_path`, and its step did not write it."""
    manifest = read_manifest(output_path.resolve())
    was_written_by_step = manifest is not None and file_name in manifest.output_signatures
    return output_path.with_name(file_name).exists() and not was_written_by_step


def _is_data_directory(path: Path) -> bool:
    return (path / "wav.scp").exists() or (path / "utt2spk").exists()


def _run_with_external_archives(task: Task, build: Callable[[], None], directory: Path) -> None:
    # Data directories of the same name may share one archive directory.
    table_digest = compute_digest(str(task.output_path))[:8]
    name_prefix = f"{task.output_directory.name}-{table_digest}-"
    new_paths: list[Path] = []

    def build_and_move_archives() -> None:
        build()
        directory.mkdir(parents=True, exist_ok=True)
        for staged_path in sorted(task.staging_directory.glob("data/*.ark")):
            new_paths.append(directory / f"{name_prefix}{staged_path.name}")
            shutil.move(staged_path, new_paths[-1])
        old_prefix, new_prefix = f"{task.output_directory}/data/", f"{directory}/{name_prefix}"
        for table_path in task.staging_directory.glob("*.scp"):
            entries = read_table(table_path).items()
            table = {key: new_prefix + entry.removeprefix(old_prefix) for key, entry in entries}
            write_table(table_path, table)

    if task.run(build_and_move_archives, force=_has_missing_archives(task.output_path)):
        for path in set(directory.iterdir()).difference(new_paths):
            if path.name.startswith(name_prefix):
                path.unlink()


def _has_missing_archives(table_path: Path) -> bool:
    if not table_path.exists():
        return False
    archive_files = list_archive_files(read_table(table_path, errors=[]).values())
    return not all(Path(file).exists() for file in archive_files)
