"""Gaussian mixture models (GMMs) with diagonal covariances.

Shapes use C for components, D for feature dimensions and T for frames. Frames are standardized
to z and expanded to [z, z², 1], so that one float32 matrix product gives every log-density and
a second one gives the sufficient statistics.
"""

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from svkit.arrays import Array, Arrays, iter_slices

_BLOCK_FRAMES = 1024  # Keeps a block's log-densities in the CPU cache.
_MIN_LOG_RELATIVE_DENSITY = -35  # Lower values would produce slow denormal numbers.


class Whitening(NamedTuple):
    """(C, D) arrays with (frame - means[c]) / std[c] = z * gains[c] - offsets[c]."""

    gains: Array
    offsets: Array


@dataclass(frozen=True)
class Gmm:
    """Weights (C,), means (C, D) and variances (C, D), in float64."""

    weights: Array
    means: Array
    variances: Array

    @classmethod
    def from_parameters(cls, parameters: Arrays) -> Self:
        return cls(parameters["weights"], parameters["means"], parameters["variances"])

    def get_parameters(self) -> Arrays:
        return {"weights": self.weights, "means": self.means, "variances": self.variances}

    @functools.cached_property
    def global_mean(self) -> Array:
        """The (D,) mean of the whole mixture, by which frames are standardized."""
        return np.asarray(self.weights @ self.means, np.float32)

    @functools.cached_property
    def global_std(self) -> Array:
        """The (D,) standard deviation of the whole mixture, by which frames are standardized."""
        variance = self.weights @ (self.variances + (self.means - self.global_mean) ** 2)
        return np.asarray(np.sqrt(variance), np.float32)

    @functools.cached_property
    def coefficients(self) -> Array:
        """The (C, 2D + 1) matrix that maps an expanded frame to the weighted log-densities."""
        return self.compute_coefficients(self.weights, self.means, self.variances)

    @functools.cached_property
    def whitening(self) -> Whitening:
        return self.compute_whitening(self)

    def compute_whitening(self, other: Gmm) -> Whitening:
        """Return the whitening by `other`'s components, for frames that this GMM standardized."""
        component_stds = np.sqrt(other.variances)
        gains = self.global_std / component_stds
        offsets = (other.means - self.global_mean) / component_stds
        return Whitening(gains.astype(np.float32), offsets.astype(np.float32))

    def compute_coefficients(self, weights: Array, means: Array, variances: Array) -> Array:
        """Return other GMMs' (..., C, 2D + 1) coefficients, for frames that this GMM expanded.

        Several GMMs may be stacked on leading axes.
        """
        offsets = means - self.global_mean
        std = self.global_std.astype(np.float64)
        linear = offsets * std / variances
        quadratic = std**2 / variances / -2
        normalizers = np.log(2 * np.pi * variances) + offsets**2 / variances
        constant = np.log(weights) - normalizers.sum(axis=-1) / 2
        return np.concatenate([linear, quadratic, constant[..., None]], axis=-1, dtype=np.float32)

    def expand_frames(self, frames: Array) -> Array:
        """Return (T, 2D + 1) float32 rows of [z, z², 1]."""
        standardized = frames - self.global_mean
        standardized *= 1 / self.global_std
        ones = np.ones((len(frames), 1), np.float32)
        squares = standardized * standardized
        return np.concatenate([standardized, squares, ones], axis=1, dtype=np.float32)

    def iter_expanded_blocks(self, frames: Array) -> Iterator[tuple[slice, Array]]:
        """Yield each cache-sized block's frame range and its expanded frames."""
        for rows in iter_slices(len(frames), _BLOCK_FRAMES):
            yield rows, self.expand_frames(frames[rows])


def exponentiate_in_place(log_densities: Array) -> tuple[Array, Array]:
    """Overwrite (..., C, T) log-densities with densities relative to each frame's maximum.

    Returns:
        The (..., T) sums of those relative densities, and the (..., T) log-likelihoods.
    """
    maxima = log_densities.max(axis=-2, keepdims=True)
    log_densities -= maxima
    log_densities.clip(_MIN_LOG_RELATIVE_DENSITY, 0, out=log_densities)
    densities = np.exp(log_densities, out=log_densities)
    density_sums = np.ones(densities.shape[-2], np.float32) @ densities
    return density_sums, np.log(density_sums) + maxima[..., 0, :]
