"""The system kaldi-plda: embeddings scored exactly as by Kaldi's ivector-plda-scoring."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from msgspec import field

from svkit.arrays import Array, Arrays
from svkit.config import ConfigSection
from svkit.data.utterance import InputSpec, Utterance
from svkit.models.kaldi_plda import KaldiPlda, normalize_to_dimension
from svkit.systems.base import Component, SystemComponents, TrialIndices
from svkit.systems.embedding import EmbeddingSystem
from svkit.systems.kaldi_conversion import convert_to_kaldi_plda, split_into_affine_stages
from svkit.systems.records import RecordingRecord, SpeakerRecord
from svkit.systems.registry import SystemSpec
from svkit.systems.scorer import EmbeddingScorer
from svkit.systems.training_data import TrainingConfiguration, TrainingData


class _ExtractorConfig(ConfigSection, frozen=True):
    normalize_first: bool = field(name="normalize_first")


@dataclass(frozen=True)
class KaldiPldaSystem:
    """A voiceprint is the number of embeddings, followed by their sum.

    Attributes:
        model: The mean, transform and PLDA.
        normalize_first: Length-normalize each embedding, and each speaker's mean, before anything
            else, as Kaldi's sre08 and sre10 recipes do.
    """

    model: KaldiPlda
    normalize_first: bool = False

    @classmethod
    def prepare_training_data(
        cls, configuration: TrainingConfiguration, utterances: Iterable[Utterance]
    ) -> Arrays:
        return EmbeddingSystem.prepare_training_data(configuration, utterances)

    @classmethod
    def train(cls, configuration: TrainingConfiguration, training_data: TrainingData) -> Self:
        """Estimate the parameters as the system vectors does."""
        system = EmbeddingSystem.train(configuration, training_data)
        (scorer,), (dimension,) = system.scorers, system.extractor.stream_dimensions
        return cls(convert_to_kaldi_plda(split_into_affine_stages(scorer, dimension)))

    @classmethod
    def from_components(
        cls, spec: SystemSpec, input_spec: InputSpec, components: SystemComponents
    ) -> Self:
        config = components.extractor.parse_config(_ExtractorConfig)
        return cls(KaldiPlda.from_parameters(components.scorer.parameters), config.normalize_first)

    def get_components(self) -> SystemComponents:
        extractor = Component(_ExtractorConfig(self.normalize_first))
        return SystemComponents(extractor, Component(None, self.model.get_parameters()))

    def encode_utterances(self, utterances: Iterable[Utterance]) -> list[Array]:
        return [self.normalize_if_required(utterance.values) for utterance in utterances]

    def merge_representations(self, parts: Sequence[Array], seconds: Array) -> Array:
        return np.asarray(np.average(parts, axis=0, weights=seconds))

    def get_raw_embedding(self, representation: Array) -> None:
        return None

    def update_voiceprint(
        self, representations: Sequence[Array], previous: Array | None, rng: np.random.Generator
    ) -> Array:
        total = np.sum(representations, axis=0, dtype=np.float64)
        voiceprint = np.concatenate([[len(representations)], total])
        if previous is not None:
            voiceprint += previous
        return voiceprint.astype(np.float32)

    def rebuild_voiceprint(
        self, speaker: SpeakerRecord, recordings: Sequence[RecordingRecord]
    ) -> Array:
        return speaker.voiceprint  # It does not depend on the scorer.

    def prepare_speaker_models(self, voiceprints: Array) -> Array:
        counts = voiceprints[:, 0].astype(np.float64)
        means = self.normalize_if_required(voiceprints[:, 1:] / counts[:, None])
        transformed = self.model.transform_means(means, counts)
        return np.column_stack([counts, *self.model.plda.compute_model_terms(transformed, counts)])

    def score_trials(
        self, speaker_models: Array, tests: Sequence[Array], trials: TrialIndices
    ) -> Array:
        transformed = self.model.transform_means(np.array(tests), np.ones(len(tests)))
        scorer = EmbeddingScorer(plda=self.model.plda)
        return scorer.score_trials(speaker_models[:, 1:], speaker_models[:, 0], transformed, trials)

    def normalize_if_required(self, vectors: Array) -> Array:
        return normalize_to_dimension(vectors) if self.normalize_first else vectors
