"""GMM-UBM: each speaker model is the UBM with MAP-adapted means."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from msgspec import field

from svkit.arrays import Array, add_key_prefix, select_key_prefix
from svkit.config import ConfigSection, FeatureTransformConfig, MapConfig
from svkit.data.utterance import InputSpec
from svkit.models.gmm import Gmm
from svkit.models.gmm_scoring import (
    compute_adapted_coefficients,
    compute_map_offsets,
    score_adapted_models,
)
from svkit.models.gmm_statistics import compute_baum_welch_statistics
from svkit.systems.base import Component, SystemComponents, TrialIndices
from svkit.systems.frame_system import FrameSystem, score_in_dense_blocks
from svkit.systems.registry import SystemSpec
from svkit.systems.training_data import TrainingConfiguration, TrainingData
from svkit.systems.ubm_training import get_or_train_ubm


class _ExtractorConfig(ConfigSection, frozen=True):
    transform: FeatureTransformConfig = field(name="transform")


@dataclass(frozen=True)
class GmmUbmSystem(FrameSystem):
    """A voiceprint is the speaker's flattened Baum-Welch statistics."""

    ubm: Gmm
    map_config: MapConfig

    @classmethod
    def train(cls, configuration: TrainingConfiguration, training_data: TrainingData) -> Self:
        settings = configuration.settings
        return cls(settings.pipeline, get_or_train_ubm(configuration, training_data), settings.map)

    @classmethod
    def from_components(
        cls, spec: SystemSpec, input_spec: InputSpec, components: SystemComponents
    ) -> Self:
        return cls(
            components.extractor.parse_config(_ExtractorConfig).transform,
            Gmm.from_parameters(select_key_prefix("ubm", components.extractor.parameters)),
            components.scorer.parse_config(MapConfig),
        )

    def get_components(self) -> SystemComponents:
        parameters = add_key_prefix("ubm", self.ubm.get_parameters())
        extractor = Component(_ExtractorConfig(self.transform_config), parameters)
        return SystemComponents(extractor, Component(self.map_config))

    def update_voiceprint(
        self, representations: Sequence[Array], previous: Array | None, rng: np.random.Generator
    ) -> Array:
        frames = np.concatenate(representations)
        statistics = compute_baum_welch_statistics(self.ubm, [frames]).ravel()
        return statistics if previous is None else statistics + previous

    def prepare_speaker_models(self, voiceprints: Array) -> Array:
        statistics = voiceprints.reshape(len(voiceprints), len(self.ubm.weights), -1)
        offsets = compute_map_offsets(statistics, self.map_config.relevance)
        return compute_adapted_coefficients(self.ubm, offsets)

    def score_trials(
        self, speaker_models: Array, tests: Sequence[Array], trials: TrialIndices
    ) -> Array:
        return score_in_dense_blocks(self._compute_score_matrix, speaker_models, tests, trials)

    def _compute_score_matrix(self, speaker_models: Array, tests: list[Array]) -> Array:
        return score_adapted_models(self.ubm, speaker_models, tests, self.map_config.top)
