"""A scikit-learn estimator for svkit's diagonal GMMs."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, DensityMixin, clone
from sklearn.utils.validation import check_is_fitted, validate_data

from svkit.arrays import Array, create_rng, iter_slices
from svkit.config import MapConfig, SpeakerGmmConfig
from svkit.errors import InputError
from svkit.models.gmm import Gmm, exponentiate_in_place
from svkit.models.gmm_scoring import compute_map_offsets
from svkit.models.gmm_statistics import compute_baum_welch_statistics
from svkit.systems.cohort_training import train_speaker_gmm
from svkit.systems.gmm_ubm import GmmUbmSystem
from svkit.systems.serialization import load_model
from svkit.systems.speaker_gmm import SpeakerGmmSystem
from svkit.toolkit.files import PathLike
from svkit.toolkit.signals import parse_options
from svkit.workflows.training import train_diagonal_ubm

_FRAMES_PER_BLOCK = 4096


class DiagonalGmm(DensityMixin, BaseEstimator):  # type: ignore[misc]
    """A Gaussian mixture with diagonal covariances, trained as svkit trains a speaker's GMM.

    Args:
        n_components: The number of Gaussians.
        max_iter: The number of EM iterations, all of which are run.
        variance_floor: The minimum variance, as a fraction of the data's.
        random_state: A seed, or a tuple of seeds and ids. enroll.py uses (seed, speaker).

    Attributes:
        weights_: (n_components,) mixture weights.
        means_: (n_components, n_features) means.
        covariances_: (n_components, n_features) variances.
    """

    def __init__(
        self,
        n_components: int = 16,
        *,
        max_iter: int = 10,
        variance_floor: float = 0.1,
        random_state: int | tuple[int | str, ...] = 0,
    ) -> None:
        self.n_components = n_components
        self.max_iter = max_iter
        self.variance_floor = variance_floor
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        """Estimate the mixture from (frames, features) by k-means and then EM."""
        frames = validate_data(self, X, dtype=np.float32)
        options: dict[str, object] = {
            "components": self.n_components,
            "iterations": self.max_iter,
            "variance_floor": self.variance_floor,
        }
        config = parse_options(options, SpeakerGmmConfig)
        seed = self.random_state
        rng = create_rng(*seed) if isinstance(seed, tuple) else create_rng(seed)
        return self._set_gmm(train_speaker_gmm(frames, config, rng))

    def adapt(self, X: ArrayLike, relevance: float = 8) -> Self:
        """Return a new mixture whose means are MAP-adapted to the frames."""
        frames = self._validate_frames(X)
        config = parse_options({"relevance": relevance}, MapConfig)
        (statistics,) = compute_baum_welch_statistics(self._gmm, [frames])
        offsets = compute_map_offsets(statistics, config.relevance)
        means = self.means_ + offsets * np.sqrt(self.covariances_)
        adapted: Self = clone(self)
        return adapted._set_gmm(Gmm(self.weights_, means, self.covariances_))

    def score_samples(self, X: ArrayLike) -> Array:
        """Return each frame's log-likelihood."""
        frames = self._validate_frames(X)
        log_likelihoods = np.empty(len(frames))
        for rows in iter_slices(len(frames), _FRAMES_PER_BLOCK):
            _, log_likelihoods[rows] = exponentiate_in_place(
                self._compute_log_densities(frames[rows])
            )
        return log_likelihoods

    def score(self, X: ArrayLike, y: None = None) -> float:
        """Return the mean log-likelihood of a frame."""
        return float(self.score_samples(X).mean())

    def predict_proba(self, X: ArrayLike) -> Array:
        """Return the (frames, n_components) posteriors."""
        densities = self._compute_log_densities(self._validate_frames(X))
        totals, _ = exponentiate_in_place(densities)
        return np.asarray(densities / totals).T

    def predict(self, X: ArrayLike) -> Array:
        """Return each frame's most probable component."""
        return np.asarray(self.predict_proba(X).argmax(axis=1))

    def _set_gmm(self, gmm: Gmm) -> Self:
        self._gmm = gmm
        self.weights_, self.means_, self.covariances_ = gmm.weights, gmm.means, gmm.variances
        self.n_features_in_ = gmm.means.shape[1]
        return self

    def _validate_frames(self, X: ArrayLike) -> Array:
        check_is_fitted(self)
        return np.asarray(validate_data(self, X, dtype=np.float32, reset=False))

    def _compute_log_densities(self, frames: Array) -> Array:
        return np.asarray(self._gmm.coefficients @ self._gmm.expand_frames(frames).T)


def load_ubm(model_directory: PathLike) -> DiagonalGmm:
    """Return the UBM of a model of the system gmm-ubm, csv, dtsv, cohort or tnorm."""
    system = load_model(Path(model_directory)).system
    if not isinstance(system, GmmUbmSystem | SpeakerGmmSystem):
        raise InputError("this model is not a GMM system", model_directory)
    return DiagonalGmm(len(system.ubm.weights))._set_gmm(system.ubm)


def train_ubm(
    data_directory: PathLike,
    *,
    speakers: PathLike | None = None,
    config: Sequence[PathLike] = (),
    nj: int | None = None,
) -> DiagonalGmm:
    """Train a UBM as train_diag_ubm.py does, on features that need not fit in memory.

    Args:
        data_directory: A data directory with feats.scp.
        speakers: A file that lists the speakers to use. Default: all.
        config: YAML settings files; `pipeline` and `ubm` apply.
        nj: The maximum number of worker processes. Default: one per core.
    """
    with tempfile.TemporaryDirectory() as temporary_directory:
        model_directory = Path(temporary_directory, "ubm")
        train_diagonal_ubm(
            Path(data_directory),
            model_directory,
            speaker_list=Path(speakers) if speakers else None,
            config_paths=[Path(path) for path in config],
            overrides=[],
            use_kaldi_pipeline=False,
            job_count=nj,
        )
        return load_ubm(model_directory)
