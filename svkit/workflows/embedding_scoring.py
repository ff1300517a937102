"""Scoring stored embeddings directly, without a speaker store, for lists with many models.

Every embedding is read, transformed and compared with the cohort once, even if it serves both as
a model and as a test.
"""

import functools
import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from svkit.arrays import Array, iter_slices
from svkit.config import AudioOptions
from svkit.data.datasets import EmbeddingDataset, open_dataset
from svkit.data.embedding_blocks import EmbeddingBlock
from svkit.data.evaluation_protocol import EvaluationProtocol
from svkit.data.utterance import InputSpec
from svkit.errors import InputError, quote_text
from svkit.io.scores import write_scores
from svkit.io.trials import read_trials
from svkit.runtime.parallel import Workers, run_jobs
from svkit.runtime.task import Task
from svkit.systems.base import TrialIndices
from svkit.systems.cohort_normalization import normalize_trial_scores
from svkit.systems.embedding import EmbeddingSystem
from svkit.systems.trained_model import TrainedModel
from svkit.workflows.adaptation import AdaptationData, adapt_model, create_cosine_model
from svkit.workflows.model_handle import RAW_SCORING_STEP, ModelHandle
from svkit.workflows.settings import load_settings

_EMBEDDINGS_PER_JOB = 8192
_TRIALS_PER_BLOCK = 8192


@dataclass(frozen=True, kw_only=True)
class EmbeddingScoringInputs:
    """The arguments of score_embeddings.py."""

    enrollment_directory: Path
    test_directory: Path
    trials_path: Path
    model_directory: Path | None
    cohort_directory: Path | None
    model_list_path: Path | None
    config_paths: Sequence[Path]
    column_spec: str | None


class _EncodedEmbeddings(NamedTuple):
    """Rows that can each serve as a speaker model.

    Attributes:
        vectors: Transformed embeddings, or a speaker's mean of them.
        counts: The number of embeddings behind each row.
        statistics: (rows, 2) cohort statistics; zeros without a cohort.
    """

    vectors: Array
    counts: Array
    statistics: Array


def write_embedding_scores(
    inputs: EmbeddingScoringInputs, output_path: Path, job_count: int | None
) -> None:
    """Write one "model test score" line for each trial."""
    config = load_settings(inputs.config_paths).adaptation
    handle = ModelHandle.open(inputs.model_directory) if inputs.model_directory else None
    if handle and not _can_score_directly(handle.model):
        message = f"this model's system is {handle.model.system_name}; use enroll.py and score.py"
        raise InputError(message, handle.directory)
    enrollment = tests = _open_embeddings(inputs.enrollment_directory)
    datasets = [enrollment]
    if inputs.test_directory.resolve() != inputs.enrollment_directory.resolve():
        tests = _open_embeddings(inputs.test_directory)
        datasets.append(tests)
    cohort = None
    if inputs.cohort_directory:
        cohort = _open_embeddings(inputs.cohort_directory)
        datasets.append(cohort)
    task = Task(
        "score_embeddings" if handle and not cohort else RAW_SCORING_STEP,
        output_path,
        inputs=[
            inputs.trials_path,
            *filter(None, [inputs.model_list_path]),
            *(handle.files if handle else ()),
            *(path for dataset in datasets for path in dataset.data_dir.list_files()),
        ],
        referenced_files=[path for data in datasets for path in data.list_referenced_files()],
        config_paths=inputs.config_paths,
        settings=[inputs.column_spec, tests is enrollment, config if cohort else None],
        job_count=job_count,
    )

    def write_output() -> None:
        protocol = EvaluationProtocol(
            enrollment.data_dir, tests.data_dir, model_list_path=inputs.model_list_path
        )
        trials = read_trials(inputs.trials_path, inputs.column_spec)
        resolved, enrollment_list = protocol.resolve_trials(trials)
        model_utterances = [enrollment_list[model_id] for model_id in resolved.model_ids]
        pool = _EmbeddingPool()
        enrollment_rows = pool.add_utterances(enrollment, list(itertools.chain(*model_utterances)))
        test_rows = pool.add_utterances(tests, resolved.test_ids)

        model = handle.model if handle else create_cosine_model(enrollment.read_dimension())
        if cohort:
            pool.reject_shared_entries(cohort)
            model = adapt_model(model, AdaptationData(None, cohort), config, task.workers)
        assert isinstance(model.system, EmbeddingSystem)
        encoded = pool.encode_embeddings(model.system, task.workers)
        group_sizes = np.array(list(map(len, model_utterances)))
        encoded, model_rows = _add_speakers(model.system, encoded, enrollment_rows, group_sizes)
        trials = resolved.trials
        indices = TrialIndices(model_rows[trials.models.codes], test_rows[trials.tests.codes])
        scores = _score_trials(model.system, encoded, indices)
        if model.calibration:
            scores = model.calibration.calibrate_scores(scores)
        write_scores(task.staged_output, trials, scores)

    task.run(write_output)


def _can_score_directly(model: TrainedModel) -> bool:
    return model.input_spec.kind == "embeddings" and isinstance(model.system, EmbeddingSystem)


def _open_embeddings(directory: Path) -> EmbeddingDataset:
    input_spec = InputSpec(kind="embeddings")
    dataset = open_dataset(directory, input_spec, AudioOptions(), allow_unlabeled=True)
    assert isinstance(dataset, EmbeddingDataset)
    return dataset


class _EmbeddingPool:
    """The distinct archive entries that the trials use, numbered in order of first use."""

    def __init__(self) -> None:
        self._row_by_entry: dict[str, int] = {}
        self._blocks: list[EmbeddingBlock] = []

    def add_utterances(self, dataset: EmbeddingDataset, utterance_ids: list[str]) -> Array:
        """Return the row of each utterance."""
        rows, new_ids = [], []
        for utterance_id in utterance_ids:
            next_row = len(self._row_by_entry)
            rows.append(self._row_by_entry.setdefault(dataset.entries[utterance_id], next_row))
            if rows[-1] == next_row:
                new_ids.append(utterance_id)
        for block in iter_slices(len(new_ids), _EMBEDDINGS_PER_JOB):
            self._blocks.append(EmbeddingBlock.from_dataset(dataset, new_ids[block]))
        return np.array(rows)

    def reject_shared_entries(self, cohort: EmbeddingDataset) -> None:
        for utterance_id, entry in cohort.entries.items():
            if entry in self._row_by_entry:
                message = f"{quote_text(utterance_id)} is in the cohort and in the trials"
                data_dir = cohort.data_dir
                raise data_dir.create_error(data_dir.archive_table_name, utterance_id, message)

    def encode_embeddings(self, system: EmbeddingSystem, workers: Workers) -> _EncodedEmbeddings:
        job = functools.partial(_encode_block, system)
        return _concatenate_embeddings(list(run_jobs(workers, job, self._blocks, "encoding")))


def _concatenate_embeddings(parts: Sequence[_EncodedEmbeddings]) -> _EncodedEmbeddings:
    return _EncodedEmbeddings(*map(np.concatenate, zip(*parts)))


def _encode_block(system: EmbeddingSystem, block: EmbeddingBlock) -> _EncodedEmbeddings:
    (dimension,), (scorer,) = system.extractor.stream_dimensions, system.scorers
    vectors = np.asarray(scorer.transform_embeddings(block.read_vectors(dimension)), np.float32)
    # The score of two single embeddings is symmetric, so these statistics serve both sides.
    statistics = np.zeros((len(vectors), 2), np.float32)
    if system.cohort:
        statistics = system.compute_test_statistics(vectors)
    return _EncodedEmbeddings(vectors, np.ones(len(vectors), np.float32), statistics)


def _add_speakers(
    system: EmbeddingSystem, encoded: _EncodedEmbeddings, rows: Array, group_sizes: Array
) -> tuple[_EncodedEmbeddings, Array]:
    """Append a row for each model of several embeddings, and return every model's row.

    `rows` lists the embeddings of all models in order, and `group_sizes` counts those of each.
    """
    group_ends = np.cumsum(group_sizes)
    model_rows = rows[group_ends - 1]
    speaker_indices = np.flatnonzero(group_sizes > 1)
    if len(speaker_indices) == 0:
        return encoded, model_rows
    means = np.empty((len(speaker_indices), encoded.vectors.shape[1]), np.float32)
    counts = np.empty(len(speaker_indices), np.float32)
    for index, speaker_index in enumerate(speaker_indices):
        end = group_ends[speaker_index]
        vectors = encoded.vectors[rows[end - group_sizes[speaker_index] : end]]
        # As in enroll.py, identical embeddings count once.
        members = {vector.tobytes(): vector for vector in vectors}
        means[index], counts[index] = np.mean(list(members.values()), axis=0), len(members)
    statistics = np.zeros((len(means), 2), np.float32)
    if system.cohort:
        statistics = system.compute_model_statistics(system.compute_model_rows(means, counts))
    model_rows[speaker_indices] = len(encoded.vectors) + np.arange(len(speaker_indices))
    return _concatenate_embeddings(
        [encoded, _EncodedEmbeddings(means, counts, statistics)]
    ), model_rows


def _score_trials(
    system: EmbeddingSystem, encoded: _EncodedEmbeddings, trials: TrialIndices
) -> Array:
    scores = np.empty(len(trials.model_indices))
    # Sorting by the side that has more distinct rows leaves the fewest in each block.
    larger_side = max(trials, key=lambda indices: np.count_nonzero(np.bincount(indices)))
    order = np.argsort(larger_side, kind="stable")
    for block in iter_slices(len(scores), _TRIALS_PER_BLOCK):
        rows = order[block]
        models, model_indices = np.unique(trials.model_indices[rows], return_inverse=True)
        tests, test_indices = np.unique(trials.test_indices[rows], return_inverse=True)
        scores[rows] = system.score_transformed_tests(
            system.compute_model_rows(encoded.vectors[models], encoded.counts[models]),
            encoded.vectors[tests],
            TrialIndices(model_indices, test_indices),
        )
    if system.cohort:
        return normalize_trial_scores(scores, encoded.statistics, encoded.statistics, trials)
    return scores
