"""Backups of files that are about to be replaced."""

import logging
import shutil
from collections.abc import Iterable
from pathlib import Path

logger = logging.getLogger("svkit")


def back_up_files(directory: Path, file_names: Iterable[str]) -> None:
    """Copy files of `directory` into its first unused subdirectory of .backup, .backup.2, ..."""
    file_names = list(file_names)
    if not file_names:
        return
    backup_directory = directory / ".backup"
    backup_number = 1
    while backup_directory.exists():
        backup_number += 1
        backup_directory = directory / f".backup.{backup_number}"
    backup_directory.mkdir()
    for file_name in file_names:
        backup_path = backup_directory / file_name
        backup_path.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(directory / file_name, backup_path)
    logger.info("backed up %s in %s", ", ".join(file_names), backup_directory)
