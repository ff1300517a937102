"""Reconstruction of the frequency bands that a telephone line, codec or resampler removed.

An empty band would otherwise dominate every cepstral coefficient. The log filter-bank energies are
modeled as one Gaussian, and unreliable bands are replaced by their conditional mean, as in Raj,
Seltzer and Stern, "Reconstruction of Missing Features for Robust Speech Recognition", 2004.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from msgspec import Struct, field

from svkit.arrays import Array, Arrays
from svkit.features.morphology import apply_dilation

_DB_PER_LOG_MAGNITUDE = 20 / math.log(10)
_MIN_RELIABILITY = 1e-4


class BandImputationConfig(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """When a band is missing, by how far the long-term spectrum is below that of training.

    Attributes:
        high_deficit_db: A band is unreliable if it and all higher bands lack this much.
        low_deficit_db: The same for a band and all lower ones.
        transition_db: With this much more, the band is replaced completely.
    """

    high_deficit_db: float = field(name="high_deficit_db", default=20.0)
    low_deficit_db: float = field(name="low_deficit_db", default=12.0)
    transition_db: float = field(name="transition_db", default=10.0)


@dataclass(frozen=True)
class BandImputer:
    """The statistics of the training speech's log energies in B bands.

    Attributes:
        mean: (B,) mean over frames.
        covariance: (B, B) covariance over frames.
        reference_db: (B,) median over utterances of `compute_long_term_spectrum`.
    """

    mean: Array
    covariance: Array
    reference_db: Array

    @classmethod
    def from_parameters(cls, parameters: Arrays) -> Self:
        return cls(parameters["mean"], parameters["covariance"], parameters["reference_db"])

    def get_parameters(self) -> Arrays:
        return {"mean": self.mean, "covariance": self.covariance, "reference_db": self.reference_db}

    def impute_missing_bands(self, log_energies: Array, config: BandImputationConfig) -> Array:
        """Return (frames, B) log energies; the argument itself if no band is missing."""
        unreliability = self._estimate_unreliability(log_energies, config)
        if not unreliability.any():
            return log_energies
        # Each band is an observation with a noise variance, which is 0 for a reliable band.
        noise_variances = (unreliability / (1 + _MIN_RELIABILITY - unreliability)) ** 2
        gain = np.linalg.solve(self.covariance + np.diag(noise_variances), self.covariance)
        return np.asarray((log_energies - self.mean) @ gain.astype(np.float32) + self.mean)

    def _estimate_unreliability(self, log_energies: Array, config: BandImputationConfig) -> Array:
        """Return (B,) values from 0, for an intact band, to 1, for a missing one."""
        deficit_db = self.reference_db - compute_long_term_spectrum(log_energies)
        # Every channel passes the lower half of the bands, apart from the lowest two.
        passband_deficit_db = np.sort(deficit_db[2 : len(deficit_db) // 2])
        deficit_db -= passband_deficit_db[len(passband_deficit_db) // 2]
        low_excess_db = np.minimum.accumulate(deficit_db) - config.low_deficit_db
        high_excess_db = np.minimum.accumulate(deficit_db[::-1])[::-1] - config.high_deficit_db
        unreliability = np.maximum(low_excess_db, high_excess_db) / config.transition_db
        # The band next to a missing one holds the channel filter's slope.
        return apply_dilation(unreliability.clip(0, 1), 1)


def compute_long_term_spectrum(log_energies: Array) -> Array:
    """Return each band's mean magnitude over (frames, B) log energies, in dB."""
    return np.asarray(_DB_PER_LOG_MAGNITUDE * np.log(np.exp(log_energies / 2).mean(axis=0)))
