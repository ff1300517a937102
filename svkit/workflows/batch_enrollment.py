"""Enrolling the speakers of a data directory into a new speaker store."""

import functools
import itertools
import logging
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from svkit.config import AudioOptions
from svkit.data.datasets import AudioDataset, Dataset
from svkit.data.enrollment_lists import EnrollmentList, read_enrollment_list
from svkit.data.loaders import Loader
from svkit.data.unusable_utterances import NO_SPEECH, UnusableReason, check_unusable_utterances
from svkit.errors import InputError, format_id_list, quote_text
from svkit.io.scores import get_skipped_path
from svkit.io.tables import read_table
from svkit.io.text import write_lines
from svkit.runtime.parallel import run_jobs
from svkit.runtime.task import Task
from svkit.systems.speaker_store import create_store, open_store
from svkit.workflows.dataset_tasks import create_dataset_task
from svkit.workflows.enrollment import (
    SpeakerUpdate,
    add_recordings,
    encode_recordings,
    select_new_recordings,
)
from svkit.workflows.model_handle import ModelHandle

logger = logging.getLogger("svkit")

_SEED_TABLE = "model2seed"


class _EnrollmentJob(NamedTuple):
    enrollment_list: EnrollmentList
    seed_names: Mapping[str, str]
    loader: Loader


class _EnrollmentResult(NamedTuple):
    updates: list[SpeakerUpdate]
    unusable: dict[str, UnusableReason]


def enroll_data_directory(
    model_directory: Path,
    data_directory: Path,
    store_path: Path,
    *,
    model_list_path: Path | None,
    audio_options: AudioOptions,
    job_count: int | None,
) -> None:
    """Write a speaker store. Models without a usable utterance are listed beside it."""
    handle = ModelHandle.open(model_directory)
    dataset = handle.open_dataset(data_directory, audio_options)
    seed_table_path = data_directory / _SEED_TABLE
    inputs = [*handle.files, model_list_path, seed_table_path]
    task = create_dataset_task("enroll", store_path, dataset, inputs=inputs, job_count=job_count)

    def write_store() -> None:
        enrollment_list = read_enrollment_list(model_list_path, dataset.data_dir)
        seed_names = read_table(seed_table_path, 1) if seed_table_path.exists() else {}
        used_dataset = dataset.select_utterances(itertools.chain(*enrollment_list.values()))
        _write_store(task, handle, used_dataset, enrollment_list, seed_names)

    task.run(write_store)


def _write_store(
    task: Task,
    handle: ModelHandle,
    dataset: Dataset,
    enrollment_list: EnrollmentList,
    seed_names: Mapping[str, str],
) -> None:
    jobs = _create_jobs(dataset, enrollment_list, seed_names)
    enroll_block = functools.partial(_enroll_block, handle, dataset.data_dir.path)
    unusable = dict(dataset.unusable)
    create_store(task.staged_output, handle.model.extractor_id)
    with open_store(task.staged_output, handle.model.extractor_id, write=True) as store:
        for result in run_jobs(task.workers, enroll_block, jobs, "enrolling"):
            unusable |= result.unusable
            for update in result.updates:
                store.put_speaker(*update)
        enrolled_names = set(store.list_speaker_names())
    if isinstance(dataset, AudioDataset):  # make_mfcc.py has already reported skipped features.
        check_unusable_utterances(dataset.data_dir, unusable, dataset.audio_options)
    if skipped_models := [name for name in enrollment_list if name not in enrolled_names]:
        write_lines(get_skipped_path(task.staged_output), skipped_models)


def _create_jobs(
    dataset: Dataset, enrollment_list: EnrollmentList, seed_names: Mapping[str, str]
) -> list[_EnrollmentJob]:
    usable_lists = {}
    for name in sorted(enrollment_list):
        if utterance_ids := [key for key in enrollment_list[name] if key in dataset.seconds]:
            usable_lists[name] = utterance_ids
    jobs = []
    for names in dataset.split_groups_into_blocks(usable_lists):
        block_lists = {name: usable_lists[name] for name in names}
        block_seed_names = {name: seed_names.get(name, name) for name in names}
        loader = dataset.create_part_loader(sorted(set(itertools.chain(*block_lists.values()))))
        jobs.append(_EnrollmentJob(block_lists, block_seed_names, loader))
    return jobs


def _enroll_block(
    handle: ModelHandle, data_directory: Path, job: _EnrollmentJob
) -> _EnrollmentResult:
    encoded = encode_recordings(handle.model, job.loader())
    recordings_by_id = {recording.utterance_id: recording for recording in encoded}
    updates = []
    for name, utterance_ids in job.enrollment_list.items():
        loaded = [recordings_by_id[key] for key in utterance_ids if key in recordings_by_id]
        non_speech_ids = [recording.utterance_id for recording in loaded if not recording.seconds]
        recordings = select_new_recordings(recording for recording in loaded if recording.seconds)
        if not recordings:
            job.loader.unusable |= dict.fromkeys(non_speech_ids, NO_SPEECH)
            continue
        if non_speech_ids:
            logger.warning("not enrolling %s: no speech was found", format_id_list(non_speech_ids))
        try:
            update = add_recordings(handle.model, name, recordings, seed_name=job.seed_names[name])
        except InputError as error:
            raise InputError(f"{quote_text(name)}: {error.message}", data_directory) from None
        updates.append(update)
    return _EnrollmentResult(updates, job.loader.unusable)
