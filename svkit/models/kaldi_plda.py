"""PLDA scoring with the conventions of Kaldi's recipes.

They differ from those of `Plda.transform` in two ways: a speaker's embeddings are averaged before
any other step, and the final length normalization weights each axis by its inverse variance.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from svkit.arrays import Array, Arrays, add_key_prefix, select_key_prefix
from svkit.models.pca import compute_cholesky_whitening, normalize_length
from svkit.models.plda import Plda

_EM_ITERATION_COUNT = 10


def normalize_to_dimension(vectors: Array) -> Array:
    """Scale vectors to the length sqrt(dimension), as ivector-normalize-length does."""
    return np.asarray(normalize_length(vectors) * np.sqrt(vectors.shape[-1]))


@dataclass(frozen=True)
class KaldiPlda:
    """The files mean.vec, transform.mat and plda.

    Attributes:
        mean: (D,), subtracted first.
        transform: (K, D + 1); an affine map whose last column is the offset.
        plda: Applied after `normalize_to_dimension`.
    """

    mean: Array
    transform: Array
    plda: Plda

    @classmethod
    def from_parameters(cls, parameters: Arrays) -> Self:
        plda = Plda.from_parameters(select_key_prefix("plda", parameters))
        return cls(parameters["mean"], parameters["transform"], plda)

    def get_parameters(self) -> Arrays:
        plda_parameters = add_key_prefix("plda", self.plda.get_parameters())
        return {"mean": self.mean, "transform": self.transform} | plda_parameters

    def project_vectors(self, vectors: Array) -> Array:
        """Apply the mean, the transform and length normalization, giving the PLDA's input."""
        projected = (vectors - self.mean) @ self.transform[:, :-1].T + self.transform[:, -1]
        return normalize_to_dimension(projected)

    def transform_means(self, means: Array, counts: Array) -> Array:
        """Map (N, D) means of (N,) `counts` embeddings to the space in which they are scored."""
        rotated = (self.project_vectors(means) - self.plda.mean) @ self.plda.rotation
        variances = self.plda.psi + 1 / counts[:, None]
        mean_squares = (rotated * rotated / variances).mean(axis=1, keepdims=True)
        return np.asarray(rotated / np.sqrt(mean_squares + 1e-30))


def fit_plda_by_em(scatter: Arrays) -> Plda:
    """Return the maximum-likelihood model of ivector-compute-plda, from `merge_scatter`'s sums.

    EM starts from identity covariances. Each iteration works in the basis that diagonalizes both,
    where the posterior of every speaker's mean is diagonal too.
    """
    counts = scatter["counts"][:, None]
    speaker_means = scatter["sums"] / counts
    mean = speaker_means.mean(axis=0)
    within_scatter = scatter["squares"] - speaker_means.T @ scatter["sums"]
    rotation, psi = np.eye(len(mean)), np.ones(len(mean))
    for _ in range(_EM_ITERATION_COUNT):
        rotated_means = (speaker_means - mean) @ rotation
        variances = psi / (counts * psi + 1)
        posterior_means = counts * variances * rotated_means
        residuals = rotated_means - posterior_means
        between = posterior_means.T @ posterior_means + np.diag(variances.sum(axis=0))
        within = rotation.T @ within_scatter @ rotation + residuals.T @ (counts * residuals)
        within += np.diag((counts * variances).sum(axis=0))
        whitening = compute_cholesky_whitening(within / counts.sum())
        psi, eigenvectors = np.linalg.eigh(whitening.T @ between @ whitening / len(counts))
        rotation = rotation @ whitening @ eigenvectors
    return Plda(mean, rotation[:, ::-1].copy(), psi[::-1].clip(0))
