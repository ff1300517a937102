"""The papers' systems: one maximum-likelihood GMM for each speaker.

CSV, DTSV, cohort scoring and T-norm differ only in how they normalize its log-likelihood.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Self

import numpy as np
from msgspec import field

from svkit.arrays import Array, Arrays, add_key_prefix, select_key_prefix
from svkit.config import ConfigSection, FeatureTransformConfig, SpeakerGmmConfig
from svkit.data.utterance import InputSpec
from svkit.errors import InputError
from svkit.models.gmm import Gmm
from svkit.models.gmm_scoring import compute_mean_log_likelihoods
from svkit.models.gmm_statistics import (
    accumulate_em_statistics,
    compute_expected_moments,
    update_gmm,
)
from svkit.models.score_normalization import (
    CohortStatistics,
    compute_cohort_statistics,
    compute_identification_margins,
    normalize_scores,
)
from svkit.systems.base import Component, SystemComponents, TrialIndices
from svkit.systems.cohort_training import train_cohort_gmms, train_speaker_gmm
from svkit.systems.frame_system import FrameSystem, score_in_dense_blocks
from svkit.systems.registry import SystemSpec
from svkit.systems.training_data import TrainingConfiguration, TrainingData
from svkit.systems.ubm_training import get_or_train_ubm

_METHODS_WITHOUT_COHORT = ("csv", "csv_total", "dtsv", "identification")
_METHODS_WITH_COHORT = ("cohort", "tnorm")


class _ExtractorConfig(ConfigSection, frozen=True):
    transform: FeatureTransformConfig = field(name="transform")
    speaker_gmm: SpeakerGmmConfig = field(name="speaker_gmm")


class _ScorerConfig(ConfigSection, frozen=True, omit_defaults=True):
    closest_cohort_count: int | None = field(default=None, name="closest_cohort_count")


class _VoiceprintFields(NamedTuple):
    """The parts of a voiceprint in stored order; stacked voiceprints add a leading axis."""

    frame_count: Array  # (1,)
    weights: Array  # (C,)
    means: Array  # (C, D)
    variances: Array  # (C, D)
    cohort_log_likelihoods: Array  # (cohort size,), summed over the enrollment frames.


@dataclass(frozen=True)
class SpeakerGmmSystem(FrameSystem):
    """A speaker model is a GMM's coefficients, followed by a mask of its closest cohort GMMs."""

    speaker_gmm_config: SpeakerGmmConfig
    ubm: Gmm
    cohort_coefficients: Array  # (cohort size, C, 2D + 1); empty without a cohort.
    closest_cohort_count: int | None

    default_method: ClassVar[str]
    uses_cohort: ClassVar[bool] = False

    @classmethod
    def train(cls, configuration: TrainingConfiguration, training_data: TrainingData) -> Self:
        settings = configuration.settings
        ubm = get_or_train_ubm(configuration, training_data)
        cohort_gmms = train_cohort_gmms(settings, training_data) if cls.uses_cohort else []
        coefficients = [
            ubm.compute_coefficients(g.weights, g.means, g.variances) for g in cohort_gmms
        ]
        shape = len(coefficients), settings.speaker_gmm.components, ubm.coefficients.shape[1]
        return cls(
            settings.pipeline,
            settings.speaker_gmm,
            ubm,
            np.array(coefficients, np.float32).reshape(shape),
            settings.cohort.closest if cls.uses_cohort else None,
        )

    @classmethod
    def from_components(
        cls, spec: SystemSpec, input_spec: InputSpec, components: SystemComponents
    ) -> Self:
        config = components.extractor.parse_config(_ExtractorConfig)
        parameters = components.extractor.parameters
        return cls(
            config.transform,
            config.speaker_gmm,
            Gmm.from_parameters(select_key_prefix("ubm", parameters)),
            parameters["cohort_coefficients"],
            components.scorer.parse_config(_ScorerConfig).closest_cohort_count,
        )

    def get_components(self) -> SystemComponents:
        parameters = add_key_prefix("ubm", self.ubm.get_parameters())
        parameters["cohort_coefficients"] = self.cohort_coefficients
        config = _ExtractorConfig(self.transform_config, self.speaker_gmm_config)
        scorer = Component(_ScorerConfig(self.closest_cohort_count))
        return SystemComponents(Component(config, parameters), scorer)

    @property
    def method_names(self) -> tuple[str, ...]:
        """The methods that `score_methods` supports."""
        if self.uses_cohort:
            return _METHODS_WITHOUT_COHORT + _METHODS_WITH_COHORT
        return _METHODS_WITHOUT_COHORT

    def update_voiceprint(
        self, representations: Sequence[Array], previous: Array | None, rng: np.random.Generator
    ) -> Array:
        frames = np.concatenate(representations)
        frame_count = float(len(frames))
        cohort_log_likelihoods = frame_count * self._score_cohort([frames])[:, 0]
        if previous is None:
            gmm = train_speaker_gmm(frames, self.speaker_gmm_config, rng)
        else:
            fields = self._unpack_voiceprints(previous)
            gmm = self._update_speaker_gmm(fields, frames)
            frame_count += fields.frame_count[0]
            cohort_log_likelihoods += fields.cohort_log_likelihoods
        updated = _VoiceprintFields(
            np.array([frame_count]), gmm.weights, gmm.means, gmm.variances, cohort_log_likelihoods
        )
        return np.concatenate([values.ravel() for values in updated], dtype=np.float32)

    def prepare_speaker_models(self, voiceprints: Array) -> Array:
        fields = self._unpack_voiceprints(voiceprints)
        coefficients = self.ubm.compute_coefficients(fields.weights, fields.means, fields.variances)
        cohort_order = np.argsort(-fields.cohort_log_likelihoods, axis=1, kind="stable")
        is_closest = np.argsort(cohort_order, axis=1) < (self.closest_cohort_count or 0)
        return np.column_stack([coefficients.reshape(len(voiceprints), -1), is_closest])

    def score_trials(
        self, speaker_models: Array, tests: Sequence[Array], trials: TrialIndices
    ) -> Array:
        scores = self.score_methods([self.default_method], speaker_models, tests, trials)
        return scores[self.default_method]

    def score_methods(
        self,
        method_names: Sequence[str],
        speaker_models: Array,
        tests: Sequence[Array],
        trials: TrialIndices,
    ) -> Arrays:
        """Return each method's scores of the trials, computing each likelihood once."""
        scores: Arrays = {}
        if "identification" in method_names:  # The only method that needs every enrolled speaker.
            if len(speaker_models) < 2:
                raise InputError("identification needs two enrolled speakers")
            matrix = self._compute_log_likelihoods(speaker_models, list(tests))
            log_likelihoods = matrix[trials]
            scores["identification"] = compute_identification_margins(matrix)[trials]
        else:
            log_likelihoods = score_in_dense_blocks(
                self._compute_log_likelihoods, speaker_models, tests, trials
            )
        frame_counts = np.array([len(frames) for frames in tests])
        scores["csv"] = log_likelihoods
        scores["csv_total"] = log_likelihoods * frame_counts[trials.test_indices]
        if "dtsv" in method_names:
            ubm_scores = compute_mean_log_likelihoods(self.ubm, self.ubm.coefficients[None], tests)
            scores["dtsv"] = log_likelihoods - ubm_scores[0, trials.test_indices]
        if any(name in _METHODS_WITH_COHORT for name in method_names):
            scores |= self._normalize_by_cohort(log_likelihoods, speaker_models, tests, trials)
        return {name: scores[name] for name in method_names}

    @property
    def _coefficient_count(self) -> int:
        return int(np.prod(self.cohort_coefficients.shape[1:]))

    def _compute_log_likelihoods(self, speaker_models: Array, tests: list[Array]) -> Array:
        coefficients = speaker_models[:, : self._coefficient_count]
        coefficients = coefficients.reshape(-1, *self.cohort_coefficients.shape[1:])
        return compute_mean_log_likelihoods(self.ubm, coefficients, tests)

    def _normalize_by_cohort(
        self,
        log_likelihoods: Array,
        speaker_models: Array,
        tests: Sequence[Array],
        trials: TrialIndices,
    ) -> Arrays:
        cohort_scores = self._score_cohort(tests)
        closest_masks = speaker_models[:, self._coefficient_count :].astype(np.float64)
        closest_means = (closest_masks @ cohort_scores)[trials] / closest_masks[0].sum()
        mean, std = compute_cohort_statistics(cohort_scores.T)
        trial_statistics = CohortStatistics(mean[trials.test_indices], std[trials.test_indices])
        return {
            "cohort": log_likelihoods - closest_means,
            "tnorm": normalize_scores(log_likelihoods, trial_statistics),
        }

    def _score_cohort(self, tests: Sequence[Array]) -> Array:
        """Return the (cohort size, tests) mean log-likelihoods."""
        if not self.uses_cohort:
            return np.empty((0, len(tests)))
        return compute_mean_log_likelihoods(self.ubm, self.cohort_coefficients, tests)

    def _update_speaker_gmm(self, fields: _VoiceprintFields, frames: Array) -> Gmm:
        """Run one step of incremental EM, with the previous frames as sufficient statistics."""
        gmm = Gmm(fields.weights, fields.means, fields.variances)
        moments = compute_expected_moments(gmm, fields.frame_count[0])
        moments = moments + accumulate_em_statistics(gmm, frames)["moments"]
        global_variance = gmm.global_std.astype(np.float64) ** 2
        return update_gmm(gmm, moments, self.speaker_gmm_config.variance_floor * global_variance)

    def _unpack_voiceprints(self, voiceprints: Array) -> _VoiceprintFields:
        component_count, dimension = self.speaker_gmm_config.components, self.ubm.means.shape[1]
        mean_count = component_count * dimension
        boundaries = np.cumsum([1, component_count, mean_count, mean_count])
        fields = _VoiceprintFields(*np.split(voiceprints.astype(np.float64), boundaries, axis=-1))
        shape = (*fields.weights.shape, dimension)
        return fields._replace(
            means=fields.means.reshape(shape), variances=fields.variances.reshape(shape)
        )


class CsvSystem(SpeakerGmmSystem):
    """Conventional speaker verification: the mean log-likelihood of a frame."""

    default_method = "csv"


class DtsvSystem(SpeakerGmmSystem):
    """Dynamic-threshold speaker verification: the log-likelihood ratio against the UBM."""

    default_method = "dtsv"


class CohortSystem(SpeakerGmmSystem):
    """The log-likelihood ratio against the mean of the speaker's closest cohort GMMs."""

    default_method = "cohort"
    uses_cohort = True


class TnormSystem(SpeakerGmmSystem):
    """The log-likelihood, standardized by the test's scores against the whole cohort."""

    default_method = "tnorm"
    uses_cohort = True
