"""Describing a task that reads a dataset."""

from collections.abc import Iterable
from pathlib import Path

from svkit.data.datasets import Dataset
from svkit.runtime.task import Task


def create_dataset_task(
    step_name: str,
    output_path: Path,
    dataset: Dataset,
    *,
    inputs: Iterable[Path | None] = (),
    config_paths: Iterable[Path] = (),
    settings: object = None,
    is_directory: bool = False,
    job_count: int | None,
) -> Task:
    """Return a Task that depends on the dataset's files and on the `inputs` that are not None."""
    audio_settings = dataset.audio_options.channel, dataset.audio_options.skip_bad
    return Task(
        step_name,
        output_path,
        inputs=[*dataset.data_dir.list_files(), *filter(None, inputs)],
        referenced_files=dataset.list_referenced_files(),
        config_paths=config_paths,
        settings=[settings, audio_settings],
        is_directory=is_directory,
        job_count=job_count,
    )
