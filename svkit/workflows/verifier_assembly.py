"""Combining a recipe's model and speaker store into a verifier directory."""

import itertools
import logging
import shutil
from pathlib import Path

from svkit.errors import format_id_list, quote_text
from svkit.runtime.manifest import read_manifest
from svkit.runtime.signatures import has_signature
from svkit.runtime.task import Task
from svkit.systems.speaker_store import STORE_FILE_NAME, open_store, read_speaker_names
from svkit.workflows.model_handle import ModelHandle

logger = logging.getLogger("svkit")


def assemble_verifier(
    model_directory: Path, store_path: Path, output_directory: Path, job_count: int | None
) -> None:
    """Copy a model and its store. An output whose store the user changed is never overwritten."""
    handle = ModelHandle.open(model_directory)
    task = Task(
        "make_verifier",
        output_directory,
        inputs=[*handle.files, store_path],
        is_directory=True,
        job_count=job_count,
    )
    manifest = read_manifest(task.output_path)
    output_store_path = output_directory / STORE_FILE_NAME
    is_store_modified = False
    if manifest and output_store_path.exists():
        published_signature = manifest.output_signatures.get(STORE_FILE_NAME, "")
        is_store_modified = not has_signature(output_store_path, published_signature)
        if is_store_modified and manifest.key == task.key:
            return

    def copy_files() -> None:
        with open_store(store_path, handle.model.extractor_id):  # Blocks writers during the copy.
            for path in handle.files:
                shutil.copy(path, task.staged_output)
            shutil.copy(store_path, task.staged_output / STORE_FILE_NAME)
        if is_store_modified:
            _warn_about_changed_speakers(store_path, output_store_path)
            _rename_previous_output(output_directory)
        output_directory.mkdir(0o700, exist_ok=True)

    task.run(copy_files)


def _warn_about_changed_speakers(recipe_store_path: Path, previous_store_path: Path) -> None:
    """Name the speakers whom the user removed or added, since the new store undoes that."""
    recipe_names = set(read_speaker_names(recipe_store_path))
    previous_names = set(read_speaker_names(previous_store_path))
    if restored_names := sorted(recipe_names - previous_names):
        logger.warning(
            "warning: the recipe enrolls %s, which %s lacks; delete a removed speaker from the"
            " enrollment data too",
            ", ".join(map(quote_text, restored_names)),
            previous_store_path.parent,
        )
    if dropped_names := sorted(previous_names - recipe_names):
        logger.warning("warning: the recipe does not enroll %s", format_id_list(dropped_names))


def _rename_previous_output(directory: Path) -> None:
    candidates = (directory.with_name(f"{directory.name}.{n}") for n in itertools.count(1))
    new_path = directory.rename(next(path for path in candidates if not path.exists()))
    logger.warning("speakers were changed in %s; that directory is now %s", directory, new_path)
