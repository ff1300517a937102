"""Running the network once for all benchmarks of `neural`, by caching its outputs on disk."""

import functools
import hashlib
import shelve
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, override

import numpy as np

from benchmarks.conditions import apply_condition
from svkit.arrays import Array, create_rng
from svkit.config import AudioOptions, NeuralConfig
from svkit.data.audio_input import create_utterance, resample_for_model
from svkit.data.audio_segments import Waveform, decode_segments
from svkit.data.datasets import AudioDataset, Dataset, open_dataset
from svkit.data.utterance import Utterance
from svkit.io.onnx_network import OnnxNetwork
from svkit.systems.extractors.network_cache import open_local_extractor
from svkit.systems.extractors.pretrained import PretrainedExtractor
from svkit.systems.neural import NeuralSystem
from svkit.systems.records import RawEmbedding
from svkit.workflows.pretrained_model import resolve_neural_config


@dataclass(frozen=True)
class CachedNetwork(OnnxNetwork):
    """Looks an embedding up by its input features, so that a changed front end misses the cache."""

    cache_directory: Path

    @functools.cached_property
    def _cache(self) -> shelve.Shelf[Array]:
        return shelve.open(self.cache_directory / "embeddings")

    @override
    def compute_embedding(self, features: Array) -> Array:
        key = hashlib.sha256(features.tobytes()).hexdigest()
        if key not in self._cache:
            self._cache[key] = super().compute_embedding(features)
        return self._cache[key]


class LabeledEmbeddings(NamedTuple):
    """Utterance ids, with each one's speaker id and embedding."""

    utterance_ids: Array
    speaker_ids: Array
    embeddings: list[RawEmbedding]

    def stack_vectors(self) -> Array:
        return np.array([embedding.vector for embedding in self.embeddings])

    def enroll_speakers(self, system: NeuralSystem) -> tuple[Array, Array]:
        """Return the sorted speaker ids, and their speaker models."""
        speaker_ids = np.unique(self.speaker_ids)
        voiceprints = []
        for speaker_id in speaker_ids:
            indices = np.flatnonzero(self.speaker_ids == speaker_id)
            embeddings = [self.embeddings[index] for index in indices]
            voiceprints.append(system.update_voiceprint(embeddings, None, create_rng()))
        return speaker_ids, system.prepare_speaker_models(np.array(voiceprints))


def get_cache_directory(network_path: Path, work_directory: Path) -> Path:
    """Return the directory of a network's cached results, creating it if necessary."""
    directory = (
        work_directory / "neural" / hashlib.sha256(network_path.read_bytes()).hexdigest()[:8]
    )
    directory.mkdir(parents=True, exist_ok=True)
    return directory


def open_cached_extractor(extractor_name: str, work_directory: Path) -> PretrainedExtractor:
    extractor = open_local_extractor(resolve_neural_config(NeuralConfig(), extractor_name))
    path, device = extractor.network.path, extractor.network.device
    network = CachedNetwork(path, device, get_cache_directory(path, work_directory))
    return replace(extractor, network=network)


def open_audio(extractor: PretrainedExtractor, data_directory: Path) -> Dataset:
    return open_dataset(data_directory, extractor.input_spec, AudioOptions())


def load_utterances(
    dataset: Dataset, utterance_ids: Sequence[str], condition: str = "unchanged"
) -> Iterable[Utterance]:
    """Yield the network's input, in one of the mismatch grid's conditions."""
    assert isinstance(dataset, AudioDataset) and dataset.input_spec.sample_rate
    for segment, waveform in decode_segments(dataset.segments[key] for key in utterance_ids):
        assert isinstance(waveform, Waveform), waveform
        samples = resample_for_model(waveform, dataset.input_spec)
        utterance_id = segment.utterance_id
        samples = apply_condition(condition, samples, dataset.input_spec.sample_rate, utterance_id)
        yield create_utterance(samples, dataset.input_spec, utterance_id)


def embed_utterances(
    extractor: PretrainedExtractor,
    dataset: Dataset,
    utterance_ids: Sequence[str] | None = None,
    condition: str = "unchanged",
) -> LabeledEmbeddings:
    """Embed `utterance_ids`, or else the whole dataset in order of utterance id."""
    utterance_ids = utterance_ids or sorted(dataset.seconds)
    utterances = load_utterances(dataset, utterance_ids, condition)
    embeddings = list(map(extractor.extract_embedding, utterances))
    speaker_ids = [dataset.data_dir.utt2spk[key] for key in utterance_ids]
    return LabeledEmbeddings(np.array(utterance_ids), np.array(speaker_ids), embeddings)
