"""Two-covariance probabilistic linear discriminant analysis (PLDA), and LDA."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from svkit.arrays import Array, Arrays
from svkit.models.pca import compute_cholesky_whitening

# There are fewer speakers than vectors, so the between-speaker covariance is shrunk more.
_BETWEEN_SHRINKAGE_FACTOR = 5 / 3


def accumulate_scatter(vectors: Array, speaker_indices: Array) -> Arrays:
    """Return the statistics of the within- and between-speaker covariances, for one block.

    "counts" and "sums" have one row for each of the block's "speakers". "squares" is the sum of
    the (N, D) vectors' outer products.
    """
    speakers, rows, counts = np.unique(speaker_indices, return_inverse=True, return_counts=True)
    membership = rows == np.arange(len(speakers))[:, None]
    return {
        "speakers": speakers,
        "counts": counts,
        "sums": membership @ vectors,
        "squares": vectors.T @ vectors,
    }


def merge_scatter(blocks: Iterable[Arrays], speaker_count: int, dimension: int) -> Arrays:
    """Sum results of `accumulate_scatter`, into one row for each of `speaker_count` speakers."""
    counts = np.zeros(speaker_count)
    sums = np.zeros((speaker_count, dimension))
    squares = np.zeros((dimension, dimension))
    for block in blocks:
        counts[block["speakers"]] += block["counts"]
        sums[block["speakers"]] += block["sums"]
        squares += block["squares"]
    return {"counts": counts, "sums": sums, "squares": squares}


class PldaModelTerms(NamedTuple):
    """The terms of the log-likelihood ratio that depend on the M enrolled speakers."""

    linear: Array  # (M, D).
    constant: Array  # (M,).


@dataclass(frozen=True)
class Plda:
    """After `rotation`, the within-speaker covariance is I, and the between-speaker diag(psi).

    Ioffe, "Probabilistic Linear Discriminant Analysis", 2006, with both covariances estimated
    from the scatter matrices and regularized by a multiple of the identity.
    """

    mean: Array
    rotation: Array
    psi: Array

    @classmethod
    def from_parameters(cls, parameters: Arrays) -> Self:
        return cls(parameters["mean"], parameters["rotation"], parameters["psi"])

    def get_parameters(self) -> Arrays:
        return {"mean": self.mean, "rotation": self.rotation, "psi": self.psi}

    @classmethod
    def fit(cls, scatter: Arrays, shrinkage: float, dimension: int | None = None) -> Self:
        """Estimate the model.

        Args:
            scatter: From `accumulate_scatter` or `merge_scatter`.
            shrinkage: The fraction of the mean within-speaker variance added to each variance.
            dimension: The number of discriminant directions to keep, as in LDA. Default: all.
        """
        has_vectors = scatter["counts"] > 0
        counts = scatter["counts"][has_vectors]
        speaker_means = scatter["sums"][has_vectors] / counts[:, None]
        mean = speaker_means.mean(axis=0)
        within_scatter = scatter["squares"] - (speaker_means.T * counts) @ speaker_means
        within = within_scatter / (counts.sum() - len(counts))
        between = (speaker_means - mean).T @ (speaker_means - mean) / len(speaker_means)

        variance_floor = 1e-9 * np.trace(within + between) / len(mean) + 1e-30
        within = _regularize_covariance(within, shrinkage, variance_floor)
        between_shrinkage = _BETWEEN_SHRINKAGE_FACTOR * shrinkage
        between = _regularize_covariance(between, between_shrinkage, variance_floor)

        whitening = compute_cholesky_whitening(within)
        eigenvalues, eigenvectors = np.linalg.eigh(whitening.T @ between @ whitening)
        rotation = (whitening @ eigenvectors)[:, ::-1]
        psi = eigenvalues[::-1]
        return cls(mean, rotation[:, :dimension].copy(), psi[:dimension].copy())

    def transform(self, vectors: Array) -> Array:
        """Center, rotate and length-normalize single vectors."""
        return self.rescale_length((vectors - self.mean) @ self.rotation, 1)

    def rescale_length(self, vectors: Array, counts: Array | float) -> Array:
        """Give each rotated vector the weighted norm expected of a mean of `counts` vectors."""
        weights = (self.psi + 1) ** -0.5
        expected_squared_norms = self.psi @ weights + weights.sum() / np.asarray(counts)
        squared_norms = (vectors * vectors) @ weights + 1e-30
        return np.asarray(vectors * np.sqrt(expected_squared_norms / squared_norms)[..., None])

    def compute_model_terms(self, means: Array, counts: Array) -> PldaModelTerms:
        """Return the terms of speakers enrolled on (M,) `counts` vectors with (M, D) `means`.

        All vectors are transformed. The log-likelihood ratio of a test vector is
        linear @ test + constant + compute_test_terms(test, count).
        """
        posterior_variances = self._compute_posterior_variances(counts)
        posterior_means = counts[:, None] * posterior_variances * means
        linear = posterior_means / (1 + posterior_variances)
        log_variance_ratios = np.log((1 + self.psi) / (1 + posterior_variances))
        constant = (log_variance_ratios - linear * posterior_means).sum(axis=1) / 2
        return PldaModelTerms(linear, constant)

    def compute_test_terms(self, tests: Array, counts: Array) -> Array:
        """Return the (counts, tests) quadratic terms, for each number of enrollment vectors."""
        posterior_variances = self._compute_posterior_variances(counts)
        precision_differences = 1 / (1 + self.psi) - 1 / (1 + posterior_variances)
        return np.asarray(precision_differences @ (tests * tests).T / 2)

    def _compute_posterior_variances(self, counts: Array) -> Array:
        """Return the (counts, D) variances of a speaker's mean, given that many vectors."""
        return np.asarray(self.psi / (counts[:, None] * self.psi + 1))


def _regularize_covariance(covariance: Array, shrinkage: float, variance_floor: float) -> Array:
    dimension = len(covariance)
    added_variance = shrinkage * np.trace(covariance) / dimension + variance_floor
    return np.asarray(covariance + added_variance * np.eye(dimension))
