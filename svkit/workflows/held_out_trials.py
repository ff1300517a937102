"""Trials of speakers who were held out from the models that score them.

Folds of the training speakers are held out in turn. A model trained on the other speakers enrolls
and tests them.
"""

import functools
import itertools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from svkit.arrays import Array, Arrays, create_rng
from svkit.data.chunking import split_evenly
from svkit.data.datasets import Dataset
from svkit.data.loaders import Loader
from svkit.data.utterance import Utterance
from svkit.errors import InputError
from svkit.runtime.parallel import run_jobs
from svkit.systems.base import SpeakerSystem, score_all_pairs
from svkit.systems.training_data import TrainingConfiguration, TrainingData
from svkit.workflows.training_selection import count_utterances_within

_MIN_SPEAKER_COUNT = 5
_MAX_FOLD_COUNT = 4
_SUFFICIENT_SPEAKER_COUNT = 60  # No further fold is trained once this many are held out.
_MAX_FOLD_SIZE = 150
_MAX_SECONDS_PER_SPEAKER = 60
_CHUNK_SECONDS = 3  # Longer utterances are cut, so that the threshold holds for short tests.
_ENROLLMENT_CHUNK_COUNT = 3
_JOBS_PER_FOLD = 4


class Fold(NamedTuple):
    """The held-out utterances by speaker index, and the speakers to exclude from training."""

    utterances_by_speaker: dict[int, list[str]]
    excluded_speakers: frozenset[int]


class HeldOutTrials(NamedTuple):
    """Each trial's uncalibrated score, and the speaker indices of its model and its test."""

    scores: Array
    model_speakers: Array
    test_speakers: Array


class _EncodedSpeakers(NamedTuple):
    """Voiceprints and test representations, each paired with its speaker index."""

    voiceprints: list[tuple[int, Array]]
    tests: list[tuple[int, Any]]


def get_speaker_sexes(dataset: Dataset, speaker_ids: Iterable[str]) -> Array:
    """Return "f" or "m" for each speaker, or empty strings without spk2gender."""
    sex_by_speaker = dataset.data_dir.tables.get("spk2gender", {})
    return np.array([sex_by_speaker.get(speaker, "") for speaker in speaker_ids])


def plan_folds(dataset: Dataset, selection: Mapping[str, list[str]], seed: int) -> list[Fold]:
    """Choose the folds. `selection` has each speaker's utterances, in order of speaker index.

    An augmented copy is never tested, and is excluded along with the speaker of its original.
    """
    utt2spk = dataset.data_dir.utt2spk
    utt2uniq = dataset.data_dir.tables.get("utt2uniq", {})
    original_ids = {key: original for key, original in utt2uniq.items() if original in utt2spk}
    original_speakers = []
    testable_utterances = {}
    for speaker_index, utterance_ids in enumerate(selection.values()):
        original_speakers.append(utt2spk[original_ids.get(utterance_ids[0], utterance_ids[0])])
        if originals := [key for key in utterance_ids if original_ids.get(key, key) == key]:
            count = count_utterances_within(originals, dataset.seconds, _MAX_SECONDS_PER_SPEAKER)
            testable_utterances[speaker_index] = originals[:count]
    testable_speakers = list(testable_utterances)
    if len(testable_speakers) < _MIN_SPEAKER_COUNT:
        raise InputError(
            f"setting a threshold needs {_MIN_SPEAKER_COUNT} training speakers;"
            f" there are {len(testable_speakers)}"
        )
    sexes = get_speaker_sexes(dataset, selection)[testable_speakers]
    folds = []
    for positions in _partition_speakers(sexes, create_rng("folds", seed)):
        held_out = [testable_speakers[position] for position in positions]
        held_out_ids = {original_speakers[index] for index in held_out}
        excluded = (i for i, speaker in enumerate(original_speakers) if speaker in held_out_ids)
        utterances = {index: testable_utterances[index] for index in held_out}
        folds.append(Fold(utterances, frozenset(excluded)))
    return folds


def score_held_out_trials(
    configuration: TrainingConfiguration,
    training_data: TrainingData,
    dataset: Dataset,
    folds: Sequence[Fold],
) -> HeldOutTrials:
    """Train a system for each fold, and score all pairs of that fold's speakers."""
    results = []
    for number, fold in enumerate(folds, 1):
        fold_data = TrainingData(
            training_data.shards,
            training_data.shard_speakers,
            fold.excluded_speakers,
            f"fold {number}",
        )
        score_fold = functools.partial(_score_fold, configuration, fold_data, dataset, fold)
        results.append(training_data.shards.load_or_compute(f"fold {number} trials", score_fold))
    columns = (np.concatenate([result[key] for result in results]) for key in HeldOutTrials._fields)
    return HeldOutTrials(*columns)


def _partition_speakers(sexes: Array, rng: np.random.Generator) -> list[list[int]]:
    """Return each fold's positions in `sexes`, with the same mix of sexes in every fold."""
    order = sorted(rng.permutation(len(sexes)).tolist(), key=lambda position: sexes[position])
    if len(order) < 2 * _MAX_FOLD_COUNT:  # Hold out pairs, leaving most speakers for training.
        pairs = [sorted(pair) for pair in itertools.pairwise(order)]
        return pairs[::2] if len(order) > _MIN_SPEAKER_COUNT else pairs
    stride = max(_MAX_FOLD_COUNT, math.ceil(len(order) / _MAX_FOLD_SIZE))
    fold_size = len(order) // stride
    fold_count = min(_MAX_FOLD_COUNT, math.ceil(_SUFFICIENT_SPEAKER_COUNT / fold_size))
    return [sorted(order[offset::stride]) for offset in range(fold_count)]


def _score_fold(
    configuration: TrainingConfiguration, training_data: TrainingData, dataset: Dataset, fold: Fold
) -> Arrays:
    system = configuration.spec.import_system_class().train(configuration, training_data)
    utterances = fold.utterances_by_speaker
    speaker_indices = {dataset.data_dir.utt2spk[ids[0]]: index for index, ids in utterances.items()}
    speakers_per_job = math.ceil(len(utterances) / _JOBS_PER_FOLD)
    loaders = [
        dataset.create_loader(list(itertools.chain(*id_lists)), speaker_indices)
        for id_lists in itertools.batched(utterances.values(), speakers_per_job, strict=False)
    ]
    job = functools.partial(_encode_speakers, system, configuration)
    progress_label = f"{training_data.run_name} speakers"
    voiceprints: list[tuple[int, Array]] = []
    tests: list[tuple[int, Any]] = []
    for encoded in run_jobs(training_data.shards.workers, job, loaders, progress_label):
        voiceprints += encoded.voiceprints
        tests += encoded.tests
    if not voiceprints or not tests:
        return HeldOutTrials(np.empty(0), np.empty(0, int), np.empty(0, int))._asdict()
    model_speakers, voiceprint_rows = zip(*voiceprints)
    test_speakers, representations = zip(*tests)
    speaker_models = system.prepare_speaker_models(np.array(voiceprint_rows))
    return HeldOutTrials(
        score_all_pairs(system, speaker_models, representations).ravel(),
        np.repeat(model_speakers, len(test_speakers)),
        np.tile(test_speakers, len(model_speakers)),
    )._asdict()


def _encode_speakers(
    system: SpeakerSystem[Any], configuration: TrainingConfiguration, loader: Loader
) -> _EncodedSpeakers:
    """Enroll each speaker on its first chunks, and test it on chunks of its other utterances."""
    encoded = _EncodedSpeakers([], [])
    for speaker_index, utterances in itertools.groupby(loader(), lambda u: u.speaker_index):
        chunks = [chunk for u in utterances for chunk in _cut_chunks(u, configuration)]
        enrollment_count = min(_ENROLLMENT_CHUNK_COUNT, len(chunks) // 2)
        last_enrolled_id = chunks[max(enrollment_count - 1, 0)].utterance_id
        remaining_chunks = chunks[enrollment_count:]
        tests = [chunk for chunk in remaining_chunks if chunk.utterance_id != last_enrolled_id]
        tests = tests or remaining_chunks
        tests = tests[:: math.ceil(len(tests) * _CHUNK_SECONDS / _MAX_SECONDS_PER_SPEAKER)]
        representations = system.encode_utterances(chunks[:enrollment_count] + tests)
        encoded.tests.extend((speaker_index, test) for test in representations[enrollment_count:])
        if enrollment_count == 0:
            continue
        rng = create_rng(configuration.settings.seed, speaker_index)
        try:
            voiceprint = system.update_voiceprint(representations[:enrollment_count], None, rng)
        except InputError:  # Too little speech for a speaker GMM; it still serves as an impostor.
            continue
        encoded.voiceprints.append((speaker_index, voiceprint))
    return encoded


def _cut_chunks(utterance: Utterance, configuration: TrainingConfiguration) -> Iterator[Utterance]:
    """Cut an utterance into chunks of about _CHUNK_SECONDS, dropping those without speech."""
    input_spec, values = configuration.input_spec, utterance.values
    if input_spec.kind == "embeddings":
        yield utterance
    elif utterance.is_voiced is not None:
        seconds = len(values) * configuration.settings.features.frame_shift / 1000
        for rows in split_evenly(len(values), _count_chunks(seconds)):
            if utterance.is_voiced[rows].any():
                yield utterance._replace(values=values[rows], is_voiced=utterance.is_voiced[rows])
    else:
        for rows in split_evenly(len(values), _count_chunks(utterance.seconds)):
            yield utterance._replace(values=values[rows])


def _count_chunks(seconds: float) -> int:
    """Round down, unless the remainder is at least 0.65 of a chunk."""
    return max(1, int(seconds / _CHUNK_SECONDS + 0.35))
