"""Choosing GMM sizes by the error of dynamic-threshold verification on held-out training speech.

Dynamic-threshold verification accepts a test whose likelihood under the claimed speaker's GMM is
above its likelihood under one GMM of all speakers' pooled speech.
"""

import functools
import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from svkit.arrays import Array, create_rng
from svkit.config import Settings
from svkit.data.chunking import split_evenly
from svkit.data.datasets import FeatureDataset, open_feature_dataset
from svkit.data.utterance import get_voiced_features
from svkit.errors import InputError, quote_text
from svkit.io.config_file import list_given_keys
from svkit.io.text import write_lines
from svkit.models.gmm_scoring import compute_mean_log_likelihoods
from svkit.models.gmm_training import MIN_FRAMES_PER_COMPONENT, train_gmm
from svkit.runtime.parallel import Workers, run_jobs
from svkit.workflows.dataset_tasks import create_dataset_task
from svkit.workflows.settings import load_settings

_PART_COUNT = 5  # Each speaker's frames are split into this many consecutive parts.
_HELD_OUT_PARTS = (4, 2)  # The part that each fold holds out.
_MAX_SPEAKER_FRAMES = 6000
_POOLED_FRAME_TARGET = 30_000  # Pooled frames are subsampled to less than twice this count.


class _ModelSizes(NamedTuple):
    """The component counts of the speaker GMMs and of the pooled GMM."""

    speaker: int
    pooled: int


class _TrainingJob(NamedTuple):
    fold_index: int
    component_count: int
    is_pooled: bool


class _HeldOutScores(NamedTuple):
    log_likelihoods: Array  # (models, chunks)
    speaker_indices: Array  # (chunks,)


def write_model_sizes(
    data_directory: Path,
    output_path: Path,
    *,
    speaker_list: Path | None,
    config_paths: Sequence[Path],
    job_count: int | None,
) -> None:
    """Write a settings file with the best pair of sizes, and every pair's error in comments."""
    settings = _fix_explicit_sizes(load_settings(config_paths), config_paths)
    dataset = open_feature_dataset(data_directory, settings.vad, speaker_list)
    task = create_dataset_task(
        "choose_sizes",
        output_path,
        dataset,
        inputs=[speaker_list],
        config_paths=config_paths,
        settings=[
            settings.seed,
            settings.features.frame_shift,
            settings.vad,
            settings.pipeline,
            settings.ubm,
            settings.speaker_gmm,
            settings.protocol,
        ],
        job_count=job_count,
    )

    def write_settings() -> None:
        lines = []
        if settings.protocol.choose_sizes:
            lines = _format_settings(_compute_half_total_errors(dataset, settings, task.workers))
        write_lines(task.staged_output, lines)

    task.run(write_settings)


def _fix_explicit_sizes(settings: Settings, config_paths: Sequence[Path]) -> Settings:
    """Make a size that a file sets the only candidate, and skip the search if both are set."""
    protocol = settings.protocol
    is_speaker_size_given = any(
        "speaker_gmm.components" in list_given_keys(path) for path in config_paths
    )
    if is_speaker_size_given:
        protocol = replace(protocol, speaker_sizes=(settings.speaker_gmm.components,))
    if settings.ubm.components:
        protocol = replace(protocol, pooled_sizes=(settings.ubm.components,))
    if is_speaker_size_given and settings.ubm.components:
        protocol = replace(protocol, choose_sizes=False)
    return replace(settings, protocol=protocol)


def _format_settings(error_rates: dict[_ModelSizes, float]) -> list[str]:
    best_sizes = min(error_rates, key=lambda sizes: error_rates[sizes])
    comments = [
        f"# {sizes.speaker} and {sizes.pooled} components: {100 * error_rate:.2f} %"
        for sizes, error_rate in error_rates.items()
    ]
    return [
        f"speaker_gmm: {{components: {best_sizes.speaker}}}",
        f"ubm: {{components: {best_sizes.pooled}}}",
        *comments,
    ]


def _compute_half_total_errors(
    dataset: FeatureDataset, settings: Settings, workers: Workers
) -> dict[_ModelSizes, float]:
    """Return (FA + FR) / 2, averaged over the folds, for each pair of sizes."""
    frames_by_speaker = _load_speaker_frames(dataset, settings)
    speaker_sizes, pooled_sizes = _select_trainable_sizes(
        frames_by_speaker, settings, dataset.data_dir.path
    )
    fold_indices = range(len(_HELD_OUT_PARTS))
    jobs = []
    for fold_index in fold_indices:
        jobs += [_TrainingJob(fold_index, size, is_pooled=False) for size in speaker_sizes]
        jobs += [_TrainingJob(fold_index, size, is_pooled=True) for size in pooled_sizes]
    score_job = functools.partial(_score_held_out_part, settings, list(frames_by_speaker.values()))
    scores_by_job = dict(zip(jobs, run_jobs(workers, score_job, jobs, "model sizes")))

    error_rates = {}
    for sizes in itertools.starmap(_ModelSizes, itertools.product(speaker_sizes, pooled_sizes)):
        rates = []
        for fold_index in fold_indices:
            speaker_scores = scores_by_job[_TrainingJob(fold_index, sizes.speaker, is_pooled=False)]
            pooled_scores = scores_by_job[_TrainingJob(fold_index, sizes.pooled, is_pooled=True)]
            is_accepted = speaker_scores.log_likelihoods > pooled_scores.log_likelihoods
            model_indices = np.arange(len(frames_by_speaker))[:, np.newaxis]
            is_target = model_indices == speaker_scores.speaker_indices
            rates += [np.mean(~is_accepted[is_target]), np.mean(is_accepted[~is_target])]
        error_rates[sizes] = float(np.mean(rates))
    return error_rates


def _load_speaker_frames(dataset: FeatureDataset, settings: Settings) -> dict[str, Array]:
    frames_by_speaker = {}
    for speaker_id, utterance_ids in dataset.data_dir.spk2utt.items():
        load_utterances = dataset.create_loader(
            [utterance_id for utterance_id in utterance_ids if utterance_id in dataset.seconds]
        )
        frames = np.concatenate(
            [get_voiced_features(utterance, settings.pipeline) for utterance in load_utterances()]
        )
        frames_by_speaker[speaker_id] = frames[:_MAX_SPEAKER_FRAMES]
    return frames_by_speaker


def _select_trainable_sizes(
    frames_by_speaker: dict[str, Array], settings: Settings, data_directory: Path
) -> tuple[list[int], list[int]]:
    """Return the configured speaker sizes and pooled sizes for which there are enough frames."""
    speaker_count = len(frames_by_speaker)
    shortest_speaker = min(frames_by_speaker, key=lambda speaker: len(frames_by_speaker[speaker]))
    frame_count = len(frames_by_speaker[shortest_speaker]) * (_PART_COUNT - 1) // _PART_COUNT
    max_size = frame_count // MIN_FRAMES_PER_COMPONENT
    protocol = settings.protocol
    speaker_sizes = [size for size in protocol.speaker_sizes if size <= max_size]
    pooled_sizes = [size for size in protocol.pooled_sizes if size <= max_size * speaker_count]
    if not speaker_sizes or not pooled_sizes or speaker_count < 2:
        raise InputError(
            f"{quote_text(shortest_speaker)}, one of {speaker_count} speakers, has {frame_count}"
            " voiced training frames: too few for protocol.speaker_sizes and protocol.pooled_sizes,"
            " or for speaker_gmm.components and ubm.components where those are set",
            data_directory,
        )
    return speaker_sizes, pooled_sizes


def _score_held_out_part(
    settings: Settings, speaker_frames: list[Array], job: _TrainingJob
) -> _HeldOutScores:
    """Train the job's GMMs without the fold's held-out part, and score that part in chunks."""
    chunk_length = settings.protocol.test_seconds * 1000 / settings.features.frame_shift
    training_sets = []
    chunks = []
    speaker_indices = []
    for speaker_index, frames in enumerate(speaker_frames):
        parts = [frames[rows] for rows in split_evenly(len(frames), _PART_COUNT)]
        held_out_frames = parts.pop(_HELD_OUT_PARTS[job.fold_index])
        training_sets.append(np.concatenate(parts))
        chunk_count = max(1, round(len(held_out_frames) / chunk_length))
        chunks += [held_out_frames[r] for r in split_evenly(len(held_out_frames), chunk_count)]
        speaker_indices += [speaker_index] * chunk_count

    if job.is_pooled:
        pooled_frames = np.concatenate(training_sets)
        frame_stride = max(1, len(pooled_frames) // _POOLED_FRAME_TARGET)
        training_sets = [pooled_frames[::frame_stride]]
    config = settings.ubm if job.is_pooled else settings.speaker_gmm
    rng = create_rng("sizes", settings.seed, *job)
    gmms = [
        train_gmm(frames, job.component_count, config.iterations, config.variance_floor, rng)
        for frames in training_sets
    ]
    reference_gmm = gmms[0]
    coefficients = np.array(
        [reference_gmm.compute_coefficients(gmm.weights, gmm.means, gmm.variances) for gmm in gmms]
    )
    log_likelihoods = compute_mean_log_likelihoods(reference_gmm, coefficients, chunks)
    return _HeldOutScores(log_likelihoods, np.array(speaker_indices))
