"""The system `neural`: a pretrained extractor and a scorer that needs no training."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from svkit.arrays import Array, Arrays
from svkit.data.utterance import InputSpec, Utterance
from svkit.models.neural_scoring import NeuralScorer, NeuralScoringConfig
from svkit.models.pca import normalize_length
from svkit.systems.base import Component, SystemComponents, TrialIndices
from svkit.systems.extractors.network_cache import open_local_extractor
from svkit.systems.extractors.pretrained import PretrainedExtractor
from svkit.systems.records import RawEmbedding, RecordingRecord, SpeakerRecord
from svkit.systems.registry import SystemSpec
from svkit.systems.scorer import compute_dot_products
from svkit.systems.shipped_parameters import ShippedParameters, find_shipped_parameters
from svkit.systems.training_data import (
    LabeledFrames,
    TrainingConfiguration,
    TrainingData,
    pack_frames,
)


@dataclass(frozen=True)
class NeuralSystem:
    """An utterance is represented by its raw embedding.

    A voiceprint is the seconds of speech, followed by the sum of the unit-length embeddings
    weighted by their seconds. It does not depend on the scorer.
    """

    extractor: PretrainedExtractor
    scorer: NeuralScorer

    @classmethod
    def from_extractor(
        cls, extractor: PretrainedExtractor, shipped: ShippedParameters | None
    ) -> Self:
        """Return the system without a background. `shipped` provides the condition directions."""
        condition_directions = np.empty((0, len(extractor.probe_embedding)))
        if shipped:
            condition_directions = np.array(shipped.condition_directions)
        return cls(extractor, NeuralScorer(condition_directions))

    @classmethod
    def prepare_training_data(
        cls, configuration: TrainingConfiguration, utterances: Iterable[Utterance]
    ) -> Arrays:
        extractor = open_local_extractor(configuration.settings.neural)
        return pack_frames(
            LabeledFrames(extractor.extract_embedding(item).vector[None], item.speaker_index)
            for item in utterances
        )

    @classmethod
    def train(cls, configuration: TrainingConfiguration, training_data: TrainingData) -> Self:
        extractor = open_local_extractor(configuration.settings.neural)
        system = cls.from_extractor(extractor, find_shipped_parameters(extractor.probe_embedding))
        shards = [load_shard() for load_shard in training_data.select_shards().loaders]
        embeddings = np.concatenate([shard["frames"] for shard in shards])
        speaker_labels = np.concatenate([shard["labels"] for shard in shards])
        return cls(extractor, system.scorer.adapt_to_background(embeddings, speaker_labels))

    @classmethod
    def from_components(
        cls, spec: SystemSpec, input_spec: InputSpec, components: SystemComponents
    ) -> Self:
        config = components.scorer.parse_config(NeuralScoringConfig)
        scorer = NeuralScorer.from_parameters(config, components.scorer.parameters)
        return cls(PretrainedExtractor.from_component(components.extractor), scorer)

    def get_components(self) -> SystemComponents:
        scorer = Component(self.scorer.config, self.scorer.get_parameters())
        return SystemComponents(self.extractor.get_component(), scorer)

    def encode_utterances(self, utterances: Iterable[Utterance]) -> list[RawEmbedding]:
        return list(map(self.extractor.extract_embedding, utterances))

    def merge_representations(self, parts: Sequence[RawEmbedding], seconds: Array) -> RawEmbedding:
        vectors, weights = _stack_embeddings(parts)
        mean = np.average(vectors, axis=0, weights=weights)
        return RawEmbedding(mean.astype(np.float32), float(weights.sum()))

    def get_raw_embedding(self, representation: RawEmbedding) -> RawEmbedding:
        return representation

    def update_voiceprint(
        self,
        representations: Sequence[RawEmbedding],
        previous: Array | None,
        rng: np.random.Generator,
    ) -> Array:
        vectors, seconds = _stack_embeddings(representations)
        voiceprint = np.concatenate([[seconds.sum()], seconds @ normalize_length(vectors)])
        if previous is not None:
            voiceprint += previous
        return voiceprint.astype(np.float32)

    def rebuild_voiceprint(
        self, speaker: SpeakerRecord, recordings: Sequence[RecordingRecord]
    ) -> Array:
        return speaker.voiceprint

    def prepare_speaker_models(self, voiceprints: Array) -> Array:
        rows = self.scorer.compute_model_rows(voiceprints[:, 1:], voiceprints[:, 0])
        return rows.astype(np.float32)

    def score_trials(
        self, speaker_models: Array, tests: Sequence[RawEmbedding], trials: TrialIndices
    ) -> Array:
        test_rows = self.scorer.compute_test_rows(*_stack_embeddings(tests)).astype(np.float32)
        return compute_dot_products(speaker_models, test_rows, trials).astype(np.float64)


def _stack_embeddings(embeddings: Sequence[RawEmbedding]) -> tuple[Array, Array]:
    vectors, seconds = zip(*embeddings)
    return np.array(vectors), np.array(seconds)
