"""Scoring embeddings: a chain of optional transforms, then PLDA or cosine similarity."""

import functools
import itertools
from dataclasses import dataclass
from typing import ClassVar, Literal, Protocol, Self

import numpy as np
from msgspec import field

from svkit.arrays import Array, Arrays, add_key_prefix, iter_slices, select_key_prefix
from svkit.config import ConfigSection
from svkit.models.pca import normalize_length
from svkit.models.plda import Plda
from svkit.systems.base import TrialIndices

_MAX_DENSE_SCORES_PER_TRIAL = 50  # Up to this, one matrix product is faster than row products.
_TRIALS_PER_BLOCK = 1024


class EmbeddingTransform(Protocol):
    """One stage of a scorer's chain. `kind` is its stored name."""

    kind: ClassVar[str]

    @classmethod
    def from_parameters(cls, parameters: Arrays) -> Self: ...

    def get_parameters(self) -> Arrays: ...

    def transform_vectors(self, vectors: Array) -> Array: ...


@dataclass(frozen=True)
class MeanSubtraction:
    mean: Array

    kind: ClassVar[str] = "mean_subtraction"

    @classmethod
    def from_parameters(cls, parameters: Arrays) -> Self:
        return cls(parameters["mean"])

    def get_parameters(self) -> Arrays:
        return {"mean": self.mean}

    def transform_vectors(self, vectors: Array) -> Array:
        return np.asarray(vectors - self.mean)


@dataclass(frozen=True)
class Projection:
    """A linear map such as PCA or LDA, as an (input dimension, output dimension) matrix."""

    matrix: Array

    kind: ClassVar[str] = "projection"

    @classmethod
    def from_parameters(cls, parameters: Arrays) -> Self:
        return cls(parameters["matrix"])

    def get_parameters(self) -> Arrays:
        return {"matrix": self.matrix}

    def transform_vectors(self, vectors: Array) -> Array:
        return np.asarray(vectors @ self.matrix)


@dataclass(frozen=True)
class LengthNormalization:
    kind: ClassVar[str] = "length_normalization"

    @classmethod
    def from_parameters(cls, parameters: Arrays) -> Self:
        return cls()

    def get_parameters(self) -> Arrays:
        return {}

    def transform_vectors(self, vectors: Array) -> Array:
        return normalize_length(vectors)


_TRANSFORM_TYPES: tuple[type[EmbeddingTransform], ...] = (
    MeanSubtraction,
    Projection,
    LengthNormalization,
)


class ScorerLayout(ConfigSection, frozen=True):
    """The stored description of an `EmbeddingScorer`."""

    transform_kinds: tuple[str, ...] = field(name="transforms")
    similarity: Literal["plda", "cosine"] = field(name="similarity")
    residual_weight: float = field(name="residual_weight", default=0.0)


@dataclass(frozen=True)
class EmbeddingScorer:
    """`EmbeddingScorer()` is plain cosine similarity, and needs no training.

    Attributes:
        transforms: Applied in order.
        plda: Compares the transformed vectors; None for cosine similarity.
        residual_weight: With PLDA after centering and a projection on orthogonal axes, adds this
            multiple of the cosine similarity of what the projection discards. Axes learned from
            few speakers miss much of what distinguishes new ones.
    """

    transforms: tuple[EmbeddingTransform, ...] = ()
    plda: Plda | None = None
    residual_weight: float = 0.0

    @classmethod
    def from_parameters(cls, layout: ScorerLayout, parameters: Arrays) -> Self:
        types_by_kind = {transform_type.kind: transform_type for transform_type in _TRANSFORM_TYPES}
        transforms = tuple(
            types_by_kind[kind].from_parameters(select_key_prefix(f"transform{index}", parameters))
            for index, kind in enumerate(layout.transform_kinds)
        )
        if layout.similarity == "cosine":
            return cls(transforms)
        plda = Plda.from_parameters(select_key_prefix("plda", parameters))
        return cls(transforms, plda, layout.residual_weight)

    def get_layout(self) -> ScorerLayout:
        kinds = tuple(transform.kind for transform in self.transforms)
        return ScorerLayout(kinds, "plda" if self.plda else "cosine", self.residual_weight)

    def get_parameters(self) -> Arrays:
        parameters = add_key_prefix("plda", self.plda.get_parameters()) if self.plda else {}
        for index, transform in enumerate(self.transforms):
            parameters |= add_key_prefix(f"transform{index}", transform.get_parameters())
        return parameters

    def get_output_dimension(self, input_dimension: int) -> int:
        """Return the dimension of the results of `transform_embeddings`."""
        if self.plda:
            return len(self.plda.psi) + (input_dimension if self.residual_weight else 0)
        dimension = input_dimension
        for transform in self.transforms:
            if isinstance(transform, Projection):
                dimension = transform.matrix.shape[1]
        return dimension

    def project_embeddings(self, vectors: Array) -> Array:
        """Apply only the transforms that precede the first length normalization."""
        for transform in itertools.takewhile(_is_affine, self.transforms):
            vectors = transform.transform_vectors(vectors)
        return vectors

    def transform_embeddings(self, vectors: Array) -> Array:
        """Map raw embeddings to the space in which they are averaged and compared.

        With `residual_weight`, the unit-length residual follows PLDA's dimensions.
        """
        stages = [vectors]
        for transform in self.transforms:
            stages.append(transform.transform_vectors(stages[-1]))
        if not self.plda:
            return normalize_length(stages[-1])
        transformed = self.plda.transform(stages[-1])
        if not self.residual_weight:
            return transformed
        centered, projected = stages[1:3]
        residuals = normalize_length(centered - projected @ self._reconstruction_matrix)
        return np.hstack([transformed, residuals], dtype=np.float32)

    def prepare_speaker_models(self, means: Array, enrollment_counts: Array) -> Array:
        """Convert means of transformed embeddings to rows of linear terms and a constant term."""
        if not self.plda:
            return np.column_stack([normalize_length(means), np.zeros(len(means), means.dtype)])
        plda_means, residuals = np.hsplit(means, [len(self.plda.psi)])
        rescaled_means = self.plda.rescale_length(plda_means, enrollment_counts)
        linear, constant = self.plda.compute_model_terms(rescaled_means, enrollment_counts)
        return np.column_stack(
            [linear, self.residual_weight * normalize_length(residuals), constant]
        )

    def score_trials(
        self, speaker_models: Array, enrollment_counts: Array, tests: Array, trials: TrialIndices
    ) -> Array:
        """Score speaker models against transformed test embeddings."""
        affine_tests = np.hstack([tests, np.ones((len(tests), 1))], dtype=speaker_models.dtype)
        scores = compute_dot_products(speaker_models, affine_tests, trials)
        if not self.plda:
            return np.asarray(scores, np.float64)
        distinct_counts, count_indices = np.unique(enrollment_counts, return_inverse=True)
        test_terms = self.plda.compute_test_terms(tests[:, : len(self.plda.psi)], distinct_counts)
        trial_count_indices = count_indices[trials.model_indices]
        return np.asarray(scores + test_terms[trial_count_indices, trials.test_indices])

    def compute_test_terms(self, tests: Array, enrollment_count: float) -> Array:
        """Return the part of each test's scores that does not depend on the model's row."""
        if not self.plda:
            return np.zeros(len(tests))
        counts = np.array([enrollment_count])
        return np.asarray(self.plda.compute_test_terms(tests[:, : len(self.plda.psi)], counts)[0])

    @functools.cached_property
    def _reconstruction_matrix(self) -> Array:
        """The pseudo-inverse of the projection, whose columns are orthogonal."""
        matrix = self.transforms[1].get_parameters()["matrix"]
        squares: Array = matrix * matrix
        squared_norms: Array = squares.sum(axis=0)
        pseudo_inverse: Array = matrix.T / squared_norms[:, None]
        return pseudo_inverse


def _is_affine(transform: EmbeddingTransform) -> bool:
    return not isinstance(transform, LengthNormalization)


def compute_dot_products(speaker_models: Array, tests: Array, trials: TrialIndices) -> Array:
    """Return the dot product of each trial's row of `speaker_models` and row of `tests`."""
    trial_count = len(trials.model_indices)
    if len(speaker_models) * len(tests) < _MAX_DENSE_SCORES_PER_TRIAL * trial_count:
        return np.asarray((speaker_models @ tests.T)[trials])
    products = np.empty(trial_count)
    for rows in iter_slices(trial_count, _TRIALS_PER_BLOCK):
        products[rows] = np.vecdot(
            speaker_models.take(trials.model_indices[rows], axis=0),
            tests.take(trials.test_indices[rows], axis=0),
        )
    return products
