"""Per-speaker statistics for Kaldi's apply-cmvn."""

import functools
import itertools
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from svkit.arrays import Array
from svkit.config import VadConfig
from svkit.data.datasets import open_feature_dataset
from svkit.data.loaders import Loader
from svkit.io.ark import append_array
from svkit.io.tables import group_by_value, write_table
from svkit.runtime.parallel import run_jobs
from svkit.runtime.task import Task
from svkit.workflows.output_locations import OutputLocations

_ALL_FRAMES_VAD = VadConfig(energy_threshold=-1e9, energy_mean_scale=0)


class _StatisticsJob(NamedTuple):
    utterance_counts: dict[str, int]  # By speaker, in the order of the loader.
    loader: Loader


def write_cmvn_statistics(
    data_directory: Path, locations: OutputLocations, *, is_fake: bool, job_count: int | None
) -> None:
    """Write cmvn.scp from all frames, voiced or not. Fake statistics normalize nothing."""
    dataset = open_feature_dataset(data_directory, _ALL_FRAMES_VAD)
    dataset = replace(dataset, data_dir=dataset.data_dir.remove_tables(["vad.scp"]))
    task = Task(
        "compute_cmvn_stats",
        data_directory / "cmvn.scp",
        inputs=[data_directory / "feats.scp", data_directory / "utt2spk"],
        referenced_files=dataset.list_referenced_files(),
        settings=[is_fake, locations.get_task_settings()],
        updates_tables=True,
        job_count=job_count,
    )

    def build() -> None:
        spk2utt = group_by_value({key: dataset.data_dir.utt2spk[key] for key in dataset.seconds})
        jobs = [
            _StatisticsJob(
                {speaker_id: len(spk2utt[speaker_id]) for speaker_id in block},
                dataset.create_loader([key for speaker_id in block for key in spk2utt[speaker_id]]),
            )
            for block in dataset.split_groups_into_blocks(spk2utt)
        ]
        run_job = functools.partial(_compute_speaker_statistics, is_fake)
        archive_name = f"data/cmvn-{task.key[:8]}.ark"
        (task.staging_directory / "data").mkdir()
        table = {}
        with (task.staging_directory / archive_name).open("wb") as file:
            for result in run_jobs(task.workers, run_job, jobs, "CMVN statistics"):
                for speaker_id, statistics in result.items():
                    offset = append_array(file, speaker_id, statistics, np.float64)
                    table[speaker_id] = f"{task.output_directory / archive_name}:{offset}"
        write_table(task.staged_output, table)

    locations.run_task(task, build)


def _compute_speaker_statistics(is_fake: bool, job: _StatisticsJob) -> dict[str, Array]:
    utterances = job.loader()
    statistics = {}
    for speaker_id, utterance_count in job.utterance_counts.items():
        matrices = (item.values for item in itertools.islice(utterances, utterance_count))
        total = np.sum([_accumulate_frames(frames) for frames in matrices], axis=0)
        if is_fake:  # One frame with a mean of 0 and a variance of 1.
            total[0, :-1] = 0
            total[1, :-1] = 1
            total[0, -1] = 1
        statistics[speaker_id] = total
    return statistics


def _accumulate_frames(frames: Array) -> Array:
    """Return Kaldi's (2, D + 1) layout: [sums, frame count] above [sums of squares, 0]."""
    frames = frames.astype(np.float64)
    return np.array([[*frames.sum(axis=0), len(frames)], [*(frames * frames).sum(axis=0), 0]])
