"""Scoring a trial list, one block of test utterances at a time."""

import functools
import itertools
import logging
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np

from svkit.arrays import Array, Arrays, group_indices
from svkit.config import AudioOptions
from svkit.data.datasets import Dataset
from svkit.data.id_resolution import IdResolver, ResolvedTrials, resolve_trials
from svkit.data.loaders import Loader
from svkit.data.unusable_utterances import NO_SPEECH, UnusableReason, check_unusable_utterances
from svkit.data.utterance import Utterance
from svkit.errors import InputError, format_id_list
from svkit.io.columns import CategoricalColumn
from svkit.io.scores import get_skipped_path, write_scores
from svkit.io.tables import read_id_lines
from svkit.io.trials import Trials, read_trials, write_trials
from svkit.runtime.shards import Shards, save_array
from svkit.runtime.task import Task
from svkit.systems.base import TrialIndices
from svkit.systems.speaker_gmm import SpeakerGmmSystem
from svkit.systems.speaker_store import open_store
from svkit.systems.trained_model import TrainedModel
from svkit.workflows.dataset_tasks import create_dataset_task
from svkit.workflows.enrollment import encode_recordings, iter_current_speakers
from svkit.workflows.model_handle import ModelHandle
from svkit.workflows.trial_decisions import TrialDecider, create_trial_decider, write_decisions

logger = logging.getLogger("svkit")

_SPEAKERS_PER_BATCH = 64
_UNUSABLE_KEY = "unusable"  # In a block's result: its unusable tests, as JSON bytes.
_DECISIONS_KEY = "decisions"  # In a block's result: 1 for each accepted trial.
# A test without speech gets no decision from the verifier, so it must fail any usable threshold.
_NO_SPEECH_SCORE = -30.0

type _ScoreFunction = Callable[[TrainedModel, Array, Sequence[Any], TrialIndices], Arrays]


@dataclass(frozen=True, kw_only=True)
class ScoringInputs:
    """The arguments that score.py and score_gmm.py share."""

    model_directory: Path
    store_path: Path
    data_directory: Path
    trials_path: Path
    column_spec: str | None
    audio_options: AudioOptions
    decide: bool = False


class _ScoredTrials(NamedTuple):
    trials: Trials
    scores_by_method: Arrays
    skipped_trials: Trials | None

    def write_method_scores(self, method_name: str, path: Path) -> None:
        write_scores(path, self.trials, self.scores_by_method[method_name])
        if _DECISIONS_KEY in self.scores_by_method:
            write_decisions(path, self.trials, self.scores_by_method[_DECISIONS_KEY] == 1)
        if self.skipped_trials:
            write_trials(get_skipped_path(path), self.skipped_trials)


class _TrialBlock(NamedTuple):
    """Some tests and their trials. The test indices count from the block's first test."""

    test_ids: list[str]
    loader: Loader
    trials: TrialIndices


def write_trial_scores(inputs: ScoringInputs, output_path: Path, job_count: int | None) -> None:
    """Write one "model test score" line for each trial."""
    handle = ModelHandle.open(inputs.model_directory)
    dataset = handle.open_dataset(inputs.data_directory, inputs.audio_options)
    task = create_dataset_task(
        "score",
        output_path,
        dataset,
        inputs=[*handle.files, inputs.store_path, inputs.trials_path],
        settings=[inputs.column_spec, inputs.decide],
        job_count=job_count,
    )

    def write_output() -> None:
        scored = _score_trial_list(task, handle, dataset, inputs, _compute_calibrated_scores)
        scored.write_method_scores("score", task.staged_output)

    task.run(write_output)


def write_method_scores(
    inputs: ScoringInputs,
    output_directory: Path,
    method_names: Sequence[str],
    job_count: int | None,
) -> None:
    """Write one score file for each method of a speaker GMM system; by default for all."""
    handle = ModelHandle.open(inputs.model_directory)
    system = handle.model.system
    if not isinstance(system, SpeakerGmmSystem):
        raise InputError("this model has no speaker GMMs; use score.py", inputs.model_directory)
    method_names = method_names or system.method_names
    if unsupported := sorted(set(method_names) - set(system.method_names)):
        message = f"{' and '.join(unsupported)} need a model of the system cohort"
        raise InputError(message, inputs.model_directory)
    dataset = handle.open_dataset(inputs.data_directory, inputs.audio_options)
    task = create_dataset_task(
        "score_gmm",
        output_directory,
        dataset,
        inputs=[*handle.files, inputs.store_path, inputs.trials_path],
        settings=[inputs.column_spec, method_names],
        is_directory=True,
        job_count=job_count,
    )

    def write_output() -> None:
        compute_scores = functools.partial(_compute_method_scores, method_names)
        scored = _score_trial_list(task, handle, dataset, inputs, compute_scores)
        for name in method_names:
            scored.write_method_scores(name, task.staged_output / name)

    task.run(write_output)


def _compute_calibrated_scores(
    model: TrainedModel, speaker_models: Array, tests: Sequence[Any], trials: TrialIndices
) -> Arrays:
    return {"score": model.score_trials(speaker_models, tests, trials)}


def _compute_method_scores(
    method_names: Sequence[str],
    model: TrainedModel,
    speaker_models: Array,
    tests: Sequence[Any],
    trials: TrialIndices,
) -> Arrays:
    assert isinstance(model.system, SpeakerGmmSystem)
    return model.system.score_methods(method_names, speaker_models, tests, trials)


def _score_trial_list(
    task: Task,
    handle: ModelHandle,
    dataset: Dataset,
    inputs: ScoringInputs,
    compute_scores: _ScoreFunction,
) -> _ScoredTrials:
    speaker_models_path = task.scratch_directory / "speaker_models.npy"
    enrolled_names = _save_speaker_models(handle.model, inputs.store_path, speaker_models_path)
    skipped_path = get_skipped_path(inputs.store_path)
    skipped_models: Collection[str] = ()
    if inputs.audio_options.skip_bad and skipped_path.exists():
        skipped_models = read_id_lines(skipped_path)
    data_dir = dataset.data_dir
    resolved = resolve_trials(
        read_trials(inputs.trials_path, inputs.column_spec),
        IdResolver({*enrolled_names, *skipped_models}, f"enrolled in {inputs.store_path}"),
        IdResolver(data_dir.utt2spk, f"in {data_dir.path}", data_dir),
    )
    dataset = dataset.select_utterances(resolved.test_ids)
    check_unusable_utterances(dataset.data_dir, dataset.unusable, inputs.audio_options)

    test_ids = sorted(dataset.seconds)
    trials = _index_trials(resolved, enrolled_names, test_ids)
    decider = None
    if inputs.decide and handle.model.threshold:
        decider = create_trial_decider(handle.model, inputs.store_path, resolved, data_dir.utt2spk)
    job = functools.partial(_score_block, handle, speaker_models_path, compute_scores, decider)
    scores_by_method, unusable = _score_blocks(task, dataset, test_ids, trials, job)
    unusable |= dataset.unusable
    unusable = _report_non_speech_tests(dataset, unusable)
    check_unusable_utterances(dataset.data_dir, unusable, inputs.audio_options)
    if not unusable and not skipped_models:
        return _ScoredTrials(resolved.trials, scores_by_method, None)

    kept, skipped_trials = resolved.exclude_ids(skipped_models, unusable)
    logger.warning("skipped %d trials of unusable recordings", len(skipped_trials))
    is_kept = np.isin(resolved.trials.line_numbers, kept.trials.line_numbers)
    kept_scores = {name: scores[is_kept] for name, scores in scores_by_method.items()}
    return _ScoredTrials(kept.trials, kept_scores, skipped_trials)


def _report_non_speech_tests(
    dataset: Dataset, reasons: dict[str, UnusableReason]
) -> dict[str, UnusableReason]:
    """Warn of the tests without speech, and return the other reasons; all if no test is left."""
    non_speech_ids = [key for key, reason in reasons.items() if reason == NO_SPEECH]
    if not non_speech_ids or len(reasons) == len(dataset.data_dir.utt2spk):
        return reasons
    logger.warning(
        "no speech was found in %s; their trials are rejected with the score %g",
        format_id_list(non_speech_ids),
        _NO_SPEECH_SCORE,
    )
    return {key: reason for key, reason in reasons.items() if reason != NO_SPEECH}


def _save_speaker_models(model: TrainedModel, store_path: Path, output_path: Path) -> list[str]:
    """Write every speaker's model as one array for the workers to map; return their names."""
    with open_store(store_path, model.extractor_id) as store:
        names = store.list_speaker_names()
        voiceprints = (speaker.voiceprint for speaker in iter_current_speakers(model, store))
        batches = itertools.batched(voiceprints, _SPEAKERS_PER_BATCH, strict=False)
        rows = (model.system.prepare_speaker_models(np.array(batch)) for batch in batches)
        save_array(output_path, rows, len(names))
    return names


def _index_trials(
    resolved: ResolvedTrials, model_ids: list[str], test_ids: list[str]
) -> TrialIndices:
    """Return each trial's indices in the two lists; -1 marks a skipped model or test."""
    models = CategoricalColumn(resolved.model_ids, resolved.trials.models.codes)
    tests = CategoricalColumn(resolved.test_ids, resolved.trials.tests.codes)
    return TrialIndices(models.find_indices(model_ids), tests.find_indices(test_ids))


def _score_blocks(
    task: Task,
    dataset: Dataset,
    test_ids: list[str],
    trials: TrialIndices,
    job: Callable[[_TrialBlock], Arrays],
) -> tuple[Arrays, dict[str, UnusableReason]]:
    """Run `job` on the blocks that no interrupted run finished.

    Unscored trials get _NO_SPEECH_SCORE; the caller drops those of unusable recordings.
    """
    id_blocks = dataset.split_into_blocks(test_ids)
    block_starts = np.cumulative_sum([len(ids) for ids in id_blocks], include_initial=True)
    block_numbers = np.searchsorted(block_starts, trials.test_indices, side="right")
    block_numbers[trials.model_indices < 0] = 0  # Blocks count from 1; 0 is for skipped trials.
    rows_by_block = group_indices(block_numbers, len(id_blocks) + 1)[1:]
    block_loaders = [
        functools.partial(
            _TrialBlock,
            ids,
            dataset.create_part_loader(ids),
            TrialIndices(trials.model_indices[rows], trials.test_indices[rows] - start),
        )
        for ids, rows, start in zip(id_blocks, rows_by_block, block_starts)
    ]
    shards = Shards(block_loaders, task.workers, task.scratch_directory)
    scores_by_method: Arrays = {}
    unusable: dict[str, UnusableReason] = {}
    for rows, load_result in zip(rows_by_block, shards.store_blocks(job, "scoring").loaders):
        result = load_result()
        reasons_json = result.pop(_UNUSABLE_KEY).tobytes()
        unusable |= msgspec.json.decode(reasons_json, type=dict[str, UnusableReason])
        for name, block_scores in result.items():
            if name not in scores_by_method:
                scores_by_method[name] = np.full(len(block_numbers), _NO_SPEECH_SCORE)
            scores_by_method[name][rows] = block_scores
    return scores_by_method, unusable


def _score_block(
    handle: ModelHandle,
    speaker_models_path: Path,
    compute_scores: _ScoreFunction,
    decider: TrialDecider | None,
    block: _TrialBlock,
) -> Arrays:
    non_speech_ids = []

    def iter_speech_utterances() -> Iterator[Utterance]:
        for utterance in block.loader():
            if utterance.seconds:
                yield utterance
            else:
                non_speech_ids.append(utterance.utterance_id)

    model = handle.model
    utterances = iter_speech_utterances()
    recordings = encode_recordings(model, utterances, measure_conditions=decider is not None)
    tests = [recording.representation for recording in recordings]
    unusable = block.loader.unusable | dict.fromkeys(non_speech_ids, NO_SPEECH)
    result: Arrays = {_UNUSABLE_KEY: np.frombuffer(msgspec.json.encode(unusable), np.uint8)}
    is_test_usable = np.array([key not in unusable for key in block.test_ids])
    is_scored = is_test_usable[block.trials.test_indices]
    if not is_scored.any():
        return result
    loaded_test_indices = np.cumsum(is_test_usable) - 1
    trials = TrialIndices(
        block.trials.model_indices[is_scored],
        loaded_test_indices[block.trials.test_indices[is_scored]],
    )
    speaker_models = np.asarray(np.load(speaker_models_path, mmap_mode="r"))
    columns = compute_scores(model, speaker_models, tests, trials)
    if decider:
        columns[_DECISIONS_KEY] = decider.decide_trials(
            model, speaker_models, recordings, trials, columns["score"]
        )
    for name, scores in columns.items():
        result[name] = np.full(len(is_scored), _NO_SPEECH_SCORE)
        result[name][is_scored] = scores
    return result
