"""Training a model on a dataset, with its calibration and threshold."""

import functools
import itertools
import logging
import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np

from svkit.arrays import Arrays
from svkit.config import Settings
from svkit.data.audio_cache import AudioCache, SpeechCache
from svkit.data.audio_scan import ScanResult, scan_utterances, select_training_sample_rate
from svkit.data.audio_segments import SegmentDecoder, decode_segments
from svkit.data.datasets import ArchiveDataset, AudioDataset, Dataset, FeatureDataset
from svkit.data.unusable_utterances import check_unusable_utterances
from svkit.data.utterance import InputSpec, Utterance
from svkit.errors import InputError
from svkit.features.speech_detection import DEFAULT_SPEECH_DETECTOR
from svkit.models.calibration import Calibration
from svkit.models.gmm import Gmm
from svkit.runtime.shards import Shards
from svkit.runtime.task import Task
from svkit.systems.extractors.network_cache import open_local_extractor
from svkit.systems.model_creation import create_uncalibrated_model
from svkit.systems.registry import get_system_spec
from svkit.systems.trained_model import (
    DecisionThreshold,
    TrainedModel,
)
from svkit.systems.training_data import TrainingConfiguration, TrainingData
from svkit.workflows.acoustic_conditions import (
    estimate_condition_profile,
    select_profile_utterances,
)
from svkit.workflows.held_out_trials import (
    Fold,
    get_speaker_sexes,
    plan_folds,
    score_held_out_trials,
)
from svkit.workflows.pretrained_model import (
    apply_shipped_parameters,
    find_shipped_calibration,
)
from svkit.workflows.threshold_estimation import (
    estimate_calibration,
    estimate_threshold,
    select_calibration_trials,
)
from svkit.workflows.training_selection import select_training_utterances

logger = logging.getLogger("svkit")

_AUDIO_CACHE_NAME = "audio"
_SPEAKER_INDICES_KEY = "speaker_indices"  # In a shard: those of the utterances that have speech.
_MIN_SPEAKER_COUNT_TO_REPLACE_SHIPPED = 30  # Fewer give a less reliable threshold.


def get_used_settings(settings: Settings) -> dict[str, Any]:
    """Return the sections of `settings` that its system depends on, as JSON-compatible values."""
    sections = msgspec.to_builtins(settings)
    names = "system", "seed", *get_system_spec(settings.system).config_sections, "training"
    return {name: sections[name] for name in names}


def train_model(
    task: Task, dataset: Dataset, settings: Settings, pretrained_ubm: Gmm | None = None
) -> TrainedModel:
    """Train the system that `settings` names, with the task's workers and checkpoints."""
    cache_directory = task.scratch_directory / _AUDIO_CACHE_NAME
    cache_directory.mkdir(exist_ok=True)
    try:
        if isinstance(dataset, AudioDataset):
            dataset = _scan_audio(task, dataset, settings)
        else:
            assert isinstance(dataset, ArchiveDataset)
            dataset, settings = _describe_archives(dataset, settings)
        if dataset.unusable:
            unusable_count = len(dataset.unusable)
            logger.warning(
                "skipped %d unusable utterances of %s", unusable_count, dataset.data_dir.path
            )
        spec = get_system_spec(settings.system)
        configuration = TrainingConfiguration(spec, settings, dataset.input_spec, pretrained_ubm)
        return _train_and_calibrate(task, dataset, configuration)
    except InputError as error:
        error.path = error.path or dataset.data_dir.path
        raise
    finally:
        shutil.rmtree(cache_directory, ignore_errors=True)


def _scan_audio(task: Task, dataset: AudioDataset, settings: Settings) -> AudioDataset:
    """Check all the audio, and choose the sample rate.

    The decoded audio is cached for training, unless it exceeds training.max_hours.
    """
    scan, cache = dataset.scan, None
    if scan is None:
        decode: SegmentDecoder = decode_segments
        if sum(dataset.seconds.values()) <= 3600 * settings.training.max_hours:
            cache = AudioCache(task.scratch_directory / _AUDIO_CACHE_NAME)
            decode = cache.decode_segments
        scan = scan_utterances(dataset.data_dir, dataset.audio_options, task.workers, decode=decode)
    input_spec = _create_audio_spec(scan, settings)
    dataset = replace(dataset, input_spec=input_spec, computed_scan=scan, cache=cache)
    check_unusable_utterances(dataset.data_dir, dataset.unusable, dataset.audio_options)
    return dataset


def _create_audio_spec(scan: ScanResult, settings: Settings) -> InputSpec:
    spec = get_system_spec(settings.system)
    if spec.is_pretrained:
        return open_local_extractor(settings.neural).input_spec
    sample_rates = (info.sample_rate for info in scan.usable.values())
    sample_rate = select_training_sample_rate(sample_rates, settings.features)
    detector = DEFAULT_SPEECH_DETECTOR
    if spec.speech_hangover_frames:
        detector = msgspec.structs.replace(detector, hangover_radius=spec.speech_hangover_frames)
    return InputSpec(kind="audio", sample_rate=sample_rate, speech_detector=detector)


def _describe_archives(dataset: ArchiveDataset, settings: Settings) -> tuple[Dataset, Settings]:
    """Complete the input spec from the data. Stored features bring their own settings."""
    dimension = dataset.input_spec.dimension or dataset.read_dimension()
    input_spec = InputSpec(kind=dataset.input_spec.kind, dimension=dimension)
    if isinstance(dataset, FeatureDataset):
        if metadata := dataset.feature_metadata:
            settings = msgspec.structs.replace(
                settings, features=metadata.features, vad=metadata.vad
            )
            input_spec = msgspec.structs.replace(
                input_spec,
                sample_rate=metadata.features.sample_frequency,
                features=metadata.features,
            )
        input_spec = msgspec.structs.replace(input_spec, vad=settings.vad, seed=settings.seed)
    return replace(dataset, input_spec=input_spec), settings


def _train_and_calibrate(
    task: Task, dataset: Dataset, configuration: TrainingConfiguration
) -> TrainedModel:
    settings, input_spec = configuration.settings, configuration.input_spec
    selection = select_training_utterances(dataset, configuration)
    shipped = find_shipped_calibration(settings)
    has_few_speakers = len(selection) < _MIN_SPEAKER_COUNT_TO_REPLACE_SHIPPED
    folds = []
    if settings.training.calibrate and not (shipped and has_few_speakers):
        folds = plan_folds(dataset, selection, settings.seed)
    if isinstance(dataset, AudioDataset) and folds:
        dataset = replace(dataset, speech_cache=_create_speech_cache(task, selection, folds))
    training_data = _prepare_training_data(task, dataset, selection, configuration)
    calibration, threshold = None, None
    if folds:
        calibration, threshold = _calibrate(configuration, training_data, dataset, selection, folds)
    condition_profile = None
    if threshold and input_spec.kind == "audio":
        condition_profile = estimate_condition_profile(dataset, selection, task.workers)
    system = configuration.spec.import_system_class().train(configuration, training_data)

    seconds = sum(dataset.seconds[key] for key in itertools.chain(*selection.values()))
    model = create_uncalibrated_model(
        settings.system,
        system,
        input_spec,
        get_used_settings(settings),
        speaker_count=len(selection),
        seconds=None if input_spec.kind == "embeddings" else round(seconds, 2),
    )
    model = replace(
        model, calibration=calibration, threshold=threshold, condition_profile=condition_profile
    )
    if shipped:
        return apply_shipped_parameters(model, shipped, settings.training.fa_percent)
    return model


def _create_speech_cache(
    task: Task, selection: Mapping[str, list[str]], folds: Sequence[Fold]
) -> SpeechCache:
    """Cache the utterances that a fold or the condition profile reads again after training."""
    id_lists = select_profile_utterances(selection)
    for fold in folds:
        id_lists += fold.utterances_by_speaker.values()
    utterance_ids = frozenset(itertools.chain(*id_lists))
    return SpeechCache(task.scratch_directory / _AUDIO_CACHE_NAME, utterance_ids)


def _prepare_training_data(
    task: Task,
    dataset: Dataset,
    selection: Mapping[str, list[str]],
    configuration: TrainingConfiguration,
) -> TrainingData:
    speaker_indices = {speaker: index for index, speaker in enumerate(selection)}
    blocks = dataset.split_into_blocks(key for ids in selection.values() for key in sorted(ids))
    loaders = [dataset.create_loader(block, speaker_indices) for block in blocks]
    job = functools.partial(_prepare_block, configuration)
    shards = Shards(loaders, task.workers, task.scratch_directory)
    prepared = shards.store_blocks(job, "training data")
    shard_speakers = list(prepared.map_blocks(_get_shard_speakers, "training blocks"))
    has_speech = [bool(speakers) for speakers in shard_speakers]
    if not any(has_speech):
        raise InputError("no speech was found in any of the training utterances")
    prepared = replace(prepared, loaders=list(itertools.compress(prepared.loaders, has_speech)))
    return TrainingData(prepared, list(itertools.compress(shard_speakers, has_speech)))


def _prepare_block(configuration: TrainingConfiguration, utterances: Iterator[Utterance]) -> Arrays:
    """Return the system's shard and its speakers; nothing if the block contains no speech."""
    first_utterance = next(utterances, None)
    if first_utterance is None:
        return {}
    speaker_indices = []

    def iter_utterances() -> Iterator[Utterance]:
        for utterance in itertools.chain([first_utterance], utterances):
            speaker_indices.append(utterance.speaker_index)
            yield utterance

    system_class = configuration.spec.import_system_class()
    shard: Arrays = system_class.prepare_training_data(configuration, iter_utterances())
    return shard | {_SPEAKER_INDICES_KEY: np.array(speaker_indices)}


def _get_shard_speakers(shard: Arrays) -> set[int]:
    return set(shard[_SPEAKER_INDICES_KEY].tolist()) if shard else set()


def _calibrate(
    configuration: TrainingConfiguration,
    training_data: TrainingData,
    dataset: Dataset,
    selection: Mapping[str, list[str]],
    folds: Sequence[Fold],
) -> tuple[Calibration | None, DecisionThreshold]:
    trials = score_held_out_trials(configuration, training_data, dataset, folds)
    trials = select_calibration_trials(trials, get_speaker_sexes(dataset, selection))
    fixed_threshold = configuration.spec.fixed_threshold
    calibration = None
    if fixed_threshold is None:
        calibration = estimate_calibration(trials)
        trials = trials._replace(scores=calibration.calibrate_scores(trials.scores))
    fa_percent = configuration.settings.training.fa_percent
    return calibration, estimate_threshold(trials, fa_percent, fixed_threshold)
