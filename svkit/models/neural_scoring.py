"""Scoring the embeddings of a pretrained network, with or without a background.

docs/neural.md gives the equations. Every score is the dot product of a model row and a test row,
so it depends on the claimed speaker and the test alone.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from msgspec import Struct, field

from svkit.arrays import Array, Arrays
from svkit.models.pca import normalize_length
from svkit.models.score_normalization import compute_cohort_statistics

_MIN_BACKGROUND_SPEAKER_COUNT = 3
_FULL_WEIGHT_SPEAKER_COUNT = 20
_WHITENING_WEIGHT = 0.15  # Of the within-speaker covariance, against the identity.
_MAX_COHORT_SIZE = 2000
_MIN_MEAN_SIMILARITY = 0.01  # Below this, the background's speakers have nothing in common.


class NeuralScoringConfig(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """The constants of the score.

    Attributes:
        noise_seconds: The amount of speech at which an embedding's noise equals its signal.
        min_seconds: Less speech is compensated as if it were this much.
        condition_penalty: The weight of the similarity along the condition directions.
        cohort_top_count: The number of closest background speakers that normalize a score.
        model_cohort_weight: The weight of their mean similarity to the claimed speaker.
        test_cohort_weight: The same for the test, whose similarities are noisier.
        domain_similarity_range: The similarities to the background between which the
            adapted score's weight rises from 0 to its maximum.
    """

    noise_seconds: float = field(default=1.0, name="noise_seconds")
    min_seconds: float = field(default=1.0, name="min_seconds")
    condition_penalty: float = field(default=0.2, name="condition_penalty")
    cohort_top_count: int = field(default=3, name="cohort_top_count")
    model_cohort_weight: float = field(default=0.5, name="model_cohort_weight")
    test_cohort_weight: float = field(default=0.25, name="test_cohort_weight")
    domain_similarity_range: tuple[float, float] = field(
        default=(0.5, 0.8), name="domain_similarity_range"
    )


class BackgroundAdaptation(NamedTuple):
    """What the scorer keeps of a background.

    Attributes:
        whitening: (D, D) partial whitening of the within-speaker covariance.
        cohort: (speakers, D) whitened speaker means of unit length.
        domain_direction: (D,) maps a unit-length embedding to its mean cosine to the background's
            speakers, relative to their own mean cosine to each other.
        top_similarity: The mean cosine between a cohort speaker and its closest others.
        max_fusion_weight: The weight of the adapted score for a speaker who is like the background.
    """

    whitening: Array
    cohort: Array
    domain_direction: Array
    top_similarity: Array
    max_fusion_weight: Array


@dataclass(frozen=True)
class NeuralScorer:
    """Duration-compensated cosine similarity, fused with an adapted score as far as that is safe.

    Attributes:
        condition_directions: (K, D) orthonormal shifts that recording conditions cause; K may be 0.
        adaptation: None without a background.
        config: The constants.
    """

    condition_directions: Array
    adaptation: BackgroundAdaptation | None = None
    config: NeuralScoringConfig = NeuralScoringConfig()  # noqa: RUF009

    @classmethod
    def from_parameters(cls, config: NeuralScoringConfig, parameters: Arrays) -> Self:
        adaptation = None
        if "cohort" in parameters:
            adaptation = BackgroundAdaptation(
                whitening=parameters["whitening"],
                cohort=parameters["cohort"],
                domain_direction=parameters["domain_direction"],
                top_similarity=parameters["top_similarity"],
                max_fusion_weight=parameters["max_fusion_weight"],
            )
        return cls(parameters["condition_directions"], adaptation, config)

    def get_parameters(self) -> Arrays:
        parameters = {"condition_directions": self.condition_directions}
        if adaptation := self.adaptation:
            parameters |= {
                "whitening": adaptation.whitening,
                "cohort": adaptation.cohort,
                "domain_direction": adaptation.domain_direction,
                "top_similarity": adaptation.top_similarity,
                "max_fusion_weight": adaptation.max_fusion_weight,
            }
        return parameters

    def adapt_to_background(self, embeddings: Array, speaker_labels: Array) -> Self:
        """Learn from (N, D) labeled embeddings. A background that is too small changes nothing."""
        speaker_ids, speaker_indices = np.unique(speaker_labels, return_inverse=True)
        speaker_count = len(speaker_ids)
        if speaker_count < _MIN_BACKGROUND_SPEAKER_COUNT:
            return self
        # Domain similarity includes the condition directions, which tell domains apart best.
        speakers = normalize_length(
            _average_by_speaker(normalize_length(embeddings), speaker_indices)
        )
        center = speakers.mean(axis=0)
        mean_similarity = (speaker_count * center @ center - 1) / (speaker_count - 1)
        if mean_similarity < _MIN_MEAN_SIMILARITY:
            return self

        vectors, _ = self._separate_conditions(embeddings)
        means = _average_by_speaker(vectors, speaker_indices)
        whitening = _fit_partial_whitening(vectors - means[speaker_indices], speaker_count)
        cohort_indices = np.linspace(0, speaker_count - 1, min(speaker_count, _MAX_COHORT_SIZE))
        cohort = normalize_length(means[cohort_indices.astype(int)] @ whitening)
        similarities = cohort @ cohort.T
        np.fill_diagonal(similarities, -np.inf)
        top_similarities = compute_cohort_statistics(
            similarities, self.config.cohort_top_count
        ).mean
        adaptation = BackgroundAdaptation(
            whitening=whitening,
            cohort=cohort,
            domain_direction=center / mean_similarity,
            top_similarity=np.array(top_similarities.mean()),
            max_fusion_weight=np.array(min(1.0, speaker_count / _FULL_WEIGHT_SPEAKER_COUNT)),
        )
        return replace(self, adaptation=adaptation)

    def compute_model_rows(self, mean_embeddings: Array, seconds: Array) -> Array:
        """Convert each speaker's mean embedding and seconds of speech to a model row."""
        vectors, conditions = self._separate_conditions(mean_embeddings)
        gains = self._compute_duration_gains(seconds)
        penalty_terms = -self.config.condition_penalty * conditions
        if self.adaptation is None:
            return np.hstack([penalty_terms, gains * vectors])
        whitened, cohort_offsets = self._compare_with_cohort(vectors, self.adaptation)
        cohort_offsets *= self.config.model_cohort_weight
        weights = self._compute_fusion_weights(mean_embeddings, self.adaptation)
        adapted_terms = np.column_stack([gains * whitened, np.ones(len(vectors)), cohort_offsets])
        return np.hstack([penalty_terms, (1 - weights) * gains * vectors, weights * adapted_terms])

    def compute_test_rows(self, embeddings: Array, seconds: Array) -> Array:
        """Convert each test's embedding and seconds of speech to a test row."""
        vectors, conditions = self._separate_conditions(embeddings)
        gains = self._compute_duration_gains(seconds)
        if self.adaptation is None:
            return np.hstack([conditions, gains * vectors])
        whitened, cohort_offsets = self._compare_with_cohort(vectors, self.adaptation)
        cohort_offsets *= self.config.test_cohort_weight
        adapted_terms = np.column_stack([gains * whitened, cohort_offsets, np.ones(len(vectors))])
        return np.hstack([conditions, gains * vectors, adapted_terms])

    def _separate_conditions(self, embeddings: Array) -> tuple[Array, Array]:
        """Return the unit vectors without the condition directions, and the removed coordinates."""
        vectors = normalize_length(embeddings.astype(np.float64))
        conditions = vectors @ self.condition_directions.T
        return normalize_length(vectors - conditions @ self.condition_directions), conditions

    def _compute_duration_gains(self, seconds: Array) -> Array:
        """Return the (N, 1) factors that undo the attenuation of a cosine by embedding noise."""
        noise_ratios = self.config.noise_seconds / np.maximum(seconds, self.config.min_seconds)
        return np.asarray(np.sqrt(1 + noise_ratios)[:, None])

    def _compare_with_cohort(
        self, vectors: Array, adaptation: BackgroundAdaptation
    ) -> tuple[Array, Array]:
        """Return the whitened unit vectors, and how unusually far each is from the cohort."""
        whitened = normalize_length(vectors @ adaptation.whitening)
        top_count = min(self.config.cohort_top_count, len(adaptation.cohort) - 1)
        top_similarities = compute_cohort_statistics(whitened @ adaptation.cohort.T, top_count).mean
        return whitened, adaptation.top_similarity - top_similarities

    def _compute_fusion_weights(self, embeddings: Array, adaptation: BackgroundAdaptation) -> Array:
        """Return the (N, 1) weights of the adapted score."""
        similarities: Array = normalize_length(embeddings) @ adaptation.domain_direction
        ramp = np.interp(similarities, self.config.domain_similarity_range, (0, 1))
        return np.asarray(adaptation.max_fusion_weight * ramp[:, None])


def _average_by_speaker(vectors: Array, speaker_indices: Array) -> Array:
    counts = np.bincount(speaker_indices)
    sums = np.zeros((len(counts), vectors.shape[1]))
    np.add.at(sums, speaker_indices, vectors)
    return np.asarray(sums / counts[:, None])


def _fit_partial_whitening(residuals: Array, speaker_count: int) -> Array:
    """Return the inverse square root of the within-speaker covariance, shrunk to the identity."""
    dimension = residuals.shape[1]
    scatter = residuals.T @ residuals
    # With fewer degrees of freedom than dimensions, shrink the estimate further.
    weight = _WHITENING_WEIGHT * min(1.0, (len(residuals) - speaker_count) / dimension)
    covariance = scatter * dimension / max(np.trace(scatter), 1e-12)
    variances, axes = np.linalg.eigh(weight * covariance + (1 - weight) * np.eye(dimension))
    return np.asarray((axes / np.sqrt(variances)) @ axes.T)
