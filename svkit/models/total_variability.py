"""The total variability model, whose posterior means are i-vectors.

Dehak et al., "Front-End Factor Analysis for Speaker Verification", 2011, on whitened Baum-Welch
statistics, with the UBM's variances fixed and a minimum-divergence step in every update.
Shapes use C for components, D for feature dimensions, R for the rank and N for utterances.
"""

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from svkit.arrays import Array, Arrays, iter_slices

_OVERSAMPLING_AXES = 10  # Extra axes in the subspace iteration, which speed up its convergence.
_INITIALIZATION_RELEVANCE = 1
_BATCH_ELEMENTS = 1 << 21  # In one batch's stack of precision matrices.
_MIN_BATCH_SIZE = 16
_MAX_DIRECT_INVERSE_SIZE = 8


class _SymmetricPacking(NamedTuple):
    """Index arrays between symmetric (R, R) matrices and their upper triangles."""

    upper_indices: Array  # The upper triangle's indices in a flattened matrix.
    packed_indices: Array  # (R, R): each entry's index in the upper triangle.

    def pack(self, matrices: Array) -> Array:
        return matrices.reshape(len(matrices), -1).take(self.upper_indices, axis=1)

    def unpack(self, triangles: Array) -> Array:
        return triangles.take(self.packed_indices, axis=1)


@dataclass(frozen=True)
class TotalVariabilityModel:
    """(C, D, R) float32 loadings, with mean[c] = ubm_mean[c] + ubm_std[c] * (loadings[c] @ w)."""

    loadings: Array

    @classmethod
    def from_parameters(cls, parameters: Arrays) -> Self:
        return cls(parameters["loadings"])

    @classmethod
    def from_principal_axes(cls, axes: Array, variances: Array, weights: Array, rank: int) -> Self:
        """Initialize from `compute_subspace_axes` and the UBM's `weights`.

        From random loadings, EM needs many iterations to find these axes.
        """
        loadings = (axes * np.sqrt(variances))[:, :rank].reshape(len(weights), -1, rank)
        return cls((loadings / np.sqrt(weights)[:, None, None]).astype(np.float32))

    def get_parameters(self) -> Arrays:
        return {"loadings": self.loadings}

    @property
    def rank(self) -> int:
        return int(self.loadings.shape[2])

    def extract_ivectors(self, statistics: Array) -> Array:
        """Return the (N, R) posterior means of w, from (N, C, D + 1) Baum-Welch statistics."""
        ivectors = []
        for batch in self._iter_batches(statistics):
            precisions, linear_terms = self._compute_natural_parameters(batch)
            ivectors.append(np.linalg.solve(precisions, linear_terms[..., None])[..., 0])
        return np.concatenate(ivectors)

    def accumulate_em_statistics(self, statistics: Array) -> Arrays:
        """Run the E-step on (N, C, D + 1) Baum-Welch statistics.

        Returns:
            Sums that add over utterances. "second_moments" has a packed E[w w'] weighted by each
            component's occupancy, and a last row that is unweighted. "cross_moments" is the
            (C * (D + 1), R) product of the statistics and E[w]. "count" is N.
        """
        totals: Arrays = {}
        for batch in self._iter_batches(statistics):
            for key, value in self._accumulate_batch(batch).items():
                totals[key] = totals[key] + value if key in totals else value
        return totals

    def reestimate(self, em_statistics: Arrays) -> Self:
        """Run the M-step, then the minimum-divergence step that gives w unit covariance."""
        second_moments = self._packing.unpack(em_statistics["second_moments"])
        cross_moments = em_statistics["cross_moments"].reshape(len(self.loadings), -1, self.rank)
        ridge = 1e-6 * np.eye(self.rank)  # For components with zero occupancy.
        loadings = cross_moments[:, :-1] @ invert_positive_definite(second_moments[:-1] + ridge)
        prior_covariance = second_moments[-1] / em_statistics["count"]
        return type(self)((loadings @ np.linalg.cholesky(prior_covariance)).astype(np.float32))

    @functools.cached_property
    def _packing(self) -> _SymmetricPacking:
        rows, columns = np.triu_indices(self.rank)
        packed_indices = np.empty((self.rank, self.rank), np.intp)
        packed_indices[rows, columns] = np.arange(len(rows))
        packed_indices[columns, rows] = np.arange(len(rows))
        return _SymmetricPacking(rows * self.rank + columns, packed_indices)

    @functools.cached_property
    def _packed_gram_matrices(self) -> Array:
        return self._packing.pack(self.loadings.swapaxes(1, 2) @ self.loadings)

    @functools.cached_property
    def _padded_loadings(self) -> Array:
        """The loadings with a zero row for each occupancy, so that statistics need no copy."""
        return np.pad(self.loadings, [(0, 0), (0, 1), (0, 0)]).reshape(-1, self.rank)

    def _iter_batches(self, statistics: Array) -> Iterator[Array]:
        batch_size = max(_MIN_BATCH_SIZE, _BATCH_ELEMENTS // self.rank**2)
        for rows in iter_slices(len(statistics), batch_size):
            yield statistics[rows]

    def _compute_natural_parameters(self, statistics: Array) -> tuple[Array, Array]:
        """Return the (N, R, R) precisions and (N, R) linear terms of the posteriors of w."""
        occupancies = np.ascontiguousarray(statistics[:, :, -1])
        packed_precisions = occupancies @ self._packed_gram_matrices
        packed_precisions[:, self._packing.packed_indices.diagonal()] += 1
        linear_terms = statistics.reshape(len(statistics), -1) @ self._padded_loadings
        return self._packing.unpack(packed_precisions), linear_terms

    def _accumulate_batch(self, statistics: Array) -> Arrays:
        utterance_count = len(statistics)
        precisions, linear_terms = self._compute_natural_parameters(statistics)
        covariances = invert_positive_definite(precisions)
        means = (covariances @ linear_terms[..., None])[..., 0]
        second_moments = covariances
        second_moments += means[:, :, None] * means[:, None, :]
        weights = np.column_stack([statistics[:, :, -1], np.ones(utterance_count, np.float32)])
        return {
            "second_moments": weights.T @ self._packing.pack(second_moments),
            "cross_moments": statistics.reshape(utterance_count, -1).T @ means,
            "count": np.array(utterance_count),
        }


def generate_random_axes(supervector_dimension: int, rank: int, rng: np.random.Generator) -> Array:
    """Return the starting axes of the subspace iteration that initializes the model."""
    axis_count = min(supervector_dimension, rank + _OVERSAMPLING_AXES)
    return rng.standard_normal((supervector_dimension, axis_count), np.float32)


def accumulate_subspace_statistics(axes: Array, weights: Array, statistics: Array) -> Arrays:
    """Multiply `axes` by the scatter matrix of the MAP offsets; the sums add over utterances.

    A component's offsets are scaled by the square root of its UBM weight, as in the likelihood.
    """
    first_order, occupancies = statistics[..., :-1], statistics[..., -1:]
    root_weights = np.sqrt(weights, dtype=np.float32)[:, None]
    gains = root_weights / (occupancies + _INITIALIZATION_RELEVANCE)
    supervectors = (first_order * gains).reshape(len(statistics), -1)
    return {
        "projected_scatter": supervectors.T @ (supervectors @ axes),
        "count": np.array(len(statistics)),
    }


def compute_subspace_axes(subspace_statistics: Arrays) -> tuple[Array, Array]:
    """Finish one subspace iteration: return orthonormal axes and their approximate variances."""
    product = subspace_statistics["projected_scatter"] / subspace_statistics["count"]
    eigenvalues, eigenvectors = np.linalg.eigh(product.T @ product)
    eigenvalue_floor = 1e-12 * eigenvalues[-1] + 1e-30
    floored_eigenvalues: Array = np.maximum(eigenvalues[::-1], eigenvalue_floor)
    variances = np.sqrt(floored_eigenvalues)
    axes = product @ (eigenvectors[:, ::-1] / variances)
    return axes.astype(np.float32), variances


def invert_positive_definite(matrices: Array) -> Array:
    """Invert a stack of positive definite matrices by recursive block inversion.

    The Schur complements turn nearly all the work into batched matrix products, which are
    several times faster than LAPACK's inverse at these sizes.
    """
    size = matrices.shape[-1]
    if size <= _MAX_DIRECT_INVERSE_SIZE:
        return np.linalg.inv(matrices)
    half = size // 2
    upper_left_inverse = invert_positive_definite(matrices[:, :half, :half])
    solution = upper_left_inverse @ matrices[:, :half, half:]
    schur_complement = matrices[:, half:, half:] - matrices[:, half:, :half] @ solution
    schur_inverse = invert_positive_definite(schur_complement)
    upper_right = -solution @ schur_inverse

    inverses = np.empty_like(matrices)
    inverses[:, half:, half:] = schur_inverse
    inverses[:, :half, half:] = upper_right
    inverses[:, half:, :half] = upper_right.swapaxes(1, 2)
    inverses[:, :half, :half] = upper_left_inverse - solution @ inverses[:, half:, :half]
    return inverses
