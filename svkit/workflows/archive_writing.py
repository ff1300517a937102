"""Applying a function to every utterance of a dataset, and writing the results as archives."""

import functools
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from svkit.arrays import Array
from svkit.data.datasets import AudioDataset, Dataset
from svkit.data.loaders import Loader
from svkit.data.unusable_utterances import UnusableReason, check_unusable_utterances
from svkit.data.utterance import Utterance
from svkit.io.ark import append_array
from svkit.runtime.parallel import run_jobs
from svkit.runtime.task import Task

type UtteranceFunction = Callable[[Iterable[Utterance]], Iterable[Array]]


class _ArchiveJob(NamedTuple):
    archive_path: Path
    utterance_ids: list[str]
    loader: Loader


class _ArchiveResult(NamedTuple):
    offsets: dict[str, int]
    unusable: dict[str, UnusableReason]


def write_archives(
    task: Task, dataset: Dataset, compute_arrays: UtteranceFunction, archive_prefix: str
) -> dict[str, str]:
    """Write one array for each usable utterance under data/ in the task's output directory.

    Returns:
        The scp table.
    """
    (task.staging_directory / "data").mkdir(exist_ok=True)
    blocks = dataset.split_into_blocks(sorted(dataset.seconds))
    relative_paths = [
        f"data/{archive_prefix}-{task.key[:8]}.{index + 1}.ark" for index in range(len(blocks))
    ]
    jobs = [
        _ArchiveJob(task.staging_directory / path, block, dataset.create_loader(block))
        for path, block in zip(relative_paths, blocks)
    ]
    job = functools.partial(_write_archive, compute_arrays)
    table: dict[str, str] = {}
    unusable = dict(dataset.unusable)
    for path, result in zip(relative_paths, run_jobs(task.workers, job, jobs, archive_prefix)):
        archive_path = task.output_directory / path
        table |= {key: f"{archive_path}:{offset}" for key, offset in result.offsets.items()}
        unusable |= result.unusable
    if isinstance(dataset, AudioDataset):  # make_mfcc.py has already reported skipped features.
        check_unusable_utterances(dataset.data_dir, unusable, dataset.audio_options)
    return table


def _write_archive(compute_arrays: UtteranceFunction, job: _ArchiveJob) -> _ArchiveResult:
    arrays = list(compute_arrays(job.loader()))
    usable_ids = [key for key in job.utterance_ids if key not in job.loader.unusable]
    with job.archive_path.open("wb") as file:
        offsets = {key: append_array(file, key, array) for key, array in zip(usable_ids, arrays)}
    return _ArchiveResult(offsets, job.loader.unusable)
