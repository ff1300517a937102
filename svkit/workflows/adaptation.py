"""Adapting a model to unlabeled in-domain data, and giving it a cohort for AS-norm."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from svkit.arrays import Array
from svkit.config import AdaptationConfig, AudioOptions
from svkit.data.datasets import Dataset, EmbeddingDataset, open_dataset
from svkit.data.utterance import InputSpec
from svkit.errors import InputError
from svkit.runtime.parallel import Workers
from svkit.runtime.task import Task
from svkit.systems.cohort_normalization import Cohort
from svkit.systems.domain_adaptation import adapt_kaldi_plda, adapt_scorer
from svkit.systems.embedding import EmbeddingSystem
from svkit.systems.extractors.precomputed import PrecomputedExtractor
from svkit.systems.kaldi_plda import KaldiPldaSystem
from svkit.systems.model_creation import create_uncalibrated_model
from svkit.systems.registry import SYSTEMS, get_fallback_system_name
from svkit.systems.scorer import EmbeddingScorer
from svkit.systems.serialization import save_model
from svkit.systems.trained_model import TrainedModel
from svkit.workflows.embedding_loading import extract_group_means, load_stored_means, sample_groups
from svkit.workflows.model_handle import ModelHandle, require_model_features
from svkit.workflows.settings import load_settings

logger = logging.getLogger("svkit")

_MIN_VECTOR_COUNT = 10


class AdaptationDirectories(NamedTuple):
    """The values of --adapt and --cohort."""

    unlabeled: Path | None = None
    cohort: Path | None = None


NO_ADAPTATION = AdaptationDirectories()


class AdaptationData(NamedTuple):
    """The datasets of `AdaptationDirectories`."""

    unlabeled: Dataset | None
    cohort: Dataset | None

    def list_tables(self) -> list[Path]:
        return [path for data in self if data for path in data.data_dir.list_files()]

    def list_referenced_files(self) -> list[str]:
        return [path for data in self if data for path in data.list_referenced_files()]


def write_adapted_model(
    model_directory: Path,
    output_directory: Path,
    directories: AdaptationDirectories,
    *,
    config_paths: Sequence[Path],
    audio_options: AudioOptions,
    job_count: int | None,
) -> None:
    """Write an adapted copy of a model."""
    if not any(directories):
        raise InputError("pass --adapt, --cohort or both")
    config = load_settings(config_paths).adaptation
    handle = ModelHandle.open(model_directory)
    require_adaptable_system(handle.model.system_name, directories)
    if directories.unlabeled and handle.model.summary.adaptation_count:
        raise InputError("this model is already adapted; start from the original", model_directory)
    if handle.model.summary.cohort_size and not directories.cohort:
        raise InputError(
            "adaptation invalidates this model's cohort; pass --cohort", model_directory
        )
    data = open_adaptation_data(handle.model, model_directory, directories, audio_options)
    task = Task(
        "adapt_model",
        output_directory,
        inputs=[*handle.files, *data.list_tables()],
        referenced_files=data.list_referenced_files(),
        config_paths=config_paths,
        settings=[describe_adaptation(data, config), audio_options.channel, audio_options.skip_bad],
        is_directory=True,
        job_count=job_count,
    )

    def write_model() -> None:
        model = adapt_model(handle.model, data, config, task.workers)
        save_model(model, task.staged_output)
        logger.info("%s", model.format_summary())

    task.run(write_model)


def require_adaptable_system(system_name: str, directories: AdaptationDirectories) -> None:
    """Reject --adapt or --cohort for a system that cannot use it."""
    system_class = SYSTEMS[system_name].import_system_class()
    if system_class is EmbeddingSystem:
        return
    if directories.cohort or (directories.unlabeled and system_class is not KaldiPldaSystem):
        raise InputError(
            f"the system {system_name} does not support"
            f" {'--cohort' if directories.cohort else '--adapt'}; default, accurate, ivector and"
            " vectors do.\n  For a neural network, run extract_embeddings.py and use vectors."
        )


def open_adaptation_data(
    model: TrainedModel,
    model_directory: Path,
    directories: AdaptationDirectories,
    audio_options: AudioOptions,
) -> AdaptationData:
    """Open the directories as the model's input."""

    def open_directory(directory: Path) -> Dataset:
        dataset = open_dataset(directory, model.input_spec, audio_options, allow_unlabeled=True)
        require_model_features(dataset, model_directory)
        return dataset

    return AdaptationData._make(open_directory(path) if path else None for path in directories)


def describe_adaptation(data: AdaptationData, config: AdaptationConfig) -> object:
    """Return what a task's key needs besides the contents of the data."""
    return [config, [dataset is not None for dataset in data]]


def create_cosine_model(dimension: int) -> TrainedModel:
    """Return the untrained model of stored embeddings: their cosine similarity."""
    input_spec = InputSpec(kind="embeddings", dimension=dimension)
    system = EmbeddingSystem(PrecomputedExtractor(input_spec), (EmbeddingScorer(),))
    return create_uncalibrated_model(
        get_fallback_system_name("embeddings"), system, input_spec, settings={}
    )


def adapt_model(
    model: TrainedModel, data: AdaptationData, config: AdaptationConfig, workers: Workers
) -> TrainedModel:
    """Return the model with another scorer, and so without its calibration and threshold."""
    system = model.system
    summary = msgspec.structs.replace(
        model.summary, settings=model.summary.settings | {"adaptation": msgspec.to_builtins(config)}
    )
    if data.unlabeled:
        utterances = {key: [key] for key in data.unlabeled.data_dir.utt2spk}
        vectors = _load_vectors(model, data.unlabeled, utterances, config, workers)
        summary = msgspec.structs.replace(summary, adaptation_count=len(vectors))
        if isinstance(system, KaldiPldaSystem):
            vectors = system.normalize_if_required(vectors)
            system = replace(system, model=adapt_kaldi_plda(system.model, vectors, config))
        else:
            assert isinstance(system, EmbeddingSystem)
            streams = zip(system.scorers, system.split_streams(vectors))
            scorers = tuple(adapt_scorer(scorer, stream, config) for scorer, stream in streams)
            system = replace(system, scorers=scorers)
    if data.cohort:
        assert isinstance(system, EmbeddingSystem)
        vectors = _load_vectors(model, data.cohort, data.cohort.data_dir.spk2utt, config, workers)
        summary = msgspec.structs.replace(summary, cohort_size=len(vectors))
        streams = zip(system.scorers, system.split_streams(vectors))
        members = [scorer.transform_embeddings(stream) for scorer, stream in streams]
        cohort = Cohort(np.hstack(members, dtype=np.float32), config.cohort_top)
        system = replace(system, cohort=cohort)
    return replace(model.replace_scorer(system), calibration=None, threshold=None, summary=summary)


def _load_vectors(
    model: TrainedModel,
    dataset: Dataset,
    groups: Mapping[str, Sequence[str]],
    config: AdaptationConfig,
    workers: Workers,
) -> Array:
    """Return the mean raw embedding of each group, for at most `config.max_vectors` groups."""
    if len(groups) > config.max_vectors:
        logger.info(
            "%s: sampling %d of %d vectors, to stay within adaptation.max_vectors",
            dataset.data_dir.path,
            config.max_vectors,
            len(groups),
        )
    groups = sample_groups(groups, config.max_vectors)
    if isinstance(dataset, EmbeddingDataset):
        assert model.input_spec.dimension
        vectors = load_stored_means(dataset, groups, model.input_spec.dimension, workers)
    else:
        assert isinstance(model.system, EmbeddingSystem)
        vectors = extract_group_means(dataset, groups, model.system.extractor, workers)
    if (distinct_count := len({vector.tobytes() for vector in vectors})) < _MIN_VECTOR_COUNT:
        raise InputError(
            f"adaptation needs at least {_MIN_VECTOR_COUNT} different utterances, and a cohort as"
            f" many speakers or unlabeled utterances; there are {distinct_count}",
            dataset.data_dir.path,
        )
    return vectors
