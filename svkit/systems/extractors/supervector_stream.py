"""One stream of the supervector extractor: frames to a small GMM's MAP-adapted parameters."""

import functools
import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from svkit.arrays import Array, Arrays, add_key_prefix, select_key_prefix
from svkit.config import UbmConfig
from svkit.features.band_imputation import BandImputer, compute_long_term_spectrum
from svkit.features.supervector_config import SupervectorConfig
from svkit.features.supervector_frontend import (
    FilterBankFrames,
    apply_partial_cmvn,
    compute_stream_features,
)
from svkit.models.gmm import Gmm, Whitening
from svkit.models.gmm_statistics import compute_utterance_moments
from svkit.models.map_adaptation import compute_map_deviations
from svkit.models.pca import accumulate_moments, normalize_length
from svkit.runtime.shards import Shards
from svkit.systems.training_data import unpack_frames
from svkit.systems.ubm_training import estimate_scaled_posterior_gmm, train_ubm

_UBM_FRAME_COUNT = 100_000
_MIN_FRAMES_PER_COMPONENT = 100
_MOMENT_FRAME_STRIDE = 16
_MAX_STRIDE_WITHIN_CHUNK = 8
_MIN_BAND_VARIANCE = 1e-3


@dataclass(frozen=True)
class SupervectorStream:
    """A front end's normalization and GMMs.

    Attributes:
        config: The front end and the extraction settings.
        mean: The mean of the training frames.
        std: Their standard deviation.
        ubm: Gives the frames' posteriors.
        scaled_posterior_gmm: The moments under the scaled posteriors; offsets are relative to it.
        band_imputer: Present if `config.band_imputation` is.
    """

    config: SupervectorConfig
    mean: Array
    std: Array
    ubm: Gmm
    scaled_posterior_gmm: Gmm
    band_imputer: BandImputer | None

    @classmethod
    def estimate_parameters(
        cls,
        config: SupervectorConfig,
        chunks: Shards[Arrays],
        log_energies: Shards[Arrays],
        copy_count: int,
        seed: int,
        checkpoint_key: str,
    ) -> Arrays:
        """Train a stream, and return its `get_parameters`, which can be checkpointed.

        Args:
            chunks: Packed frames, in which each utterance has `copy_count` augmented copies.
            log_energies: A sample of each original utterance's filter-bank frames.
        """
        moments = chunks.sum_blocks(_accumulate_frame_moments, f"{checkpoint_key} moments")
        exact_mean = moments["sum"] / moments["count"]
        variance = moments["squares"].diagonal() / moments["count"] - exact_mean**2
        mean = exact_mean.astype(np.float32)
        std = np.sqrt(np.maximum(variance, 1e-6)).astype(np.float32)

        frame_count = int(moments["frame_count"])
        stride = max(1, frame_count // _UBM_FRAME_COUNT)
        sample_job = functools.partial(_sample_frames, config, mean, std, stride, copy_count)
        sample = chunks.store_blocks(sample_job, f"{checkpoint_key} sample")
        max_component_count = max(1, frame_count // _MIN_FRAMES_PER_COMPONENT)
        ubm_config = UbmConfig(
            components=min(config.component_count, max_component_count),
            iterations=10,
            variance_floor=0.01,
        )
        ubm = train_ubm(sample, ubm_config, seed, f"{checkpoint_key} UBM")
        scaled_gmm = estimate_scaled_posterior_gmm(
            sample, ubm, config.posterior_scale, checkpoint_key
        )
        imputer = None
        if config.band_imputation:
            imputer = _train_band_imputer(log_energies, f"{checkpoint_key} bands")
        return cls(config, mean, std, ubm, scaled_gmm, imputer).get_parameters()

    @classmethod
    def from_parameters(cls, config: SupervectorConfig, parameters: Arrays) -> Self:
        imputer = None
        if config.band_imputation:
            imputer = BandImputer.from_parameters(select_key_prefix("band_imputer", parameters))
        return cls(
            config,
            parameters["mean"],
            parameters["std"],
            Gmm.from_parameters(select_key_prefix("ubm", parameters)),
            Gmm.from_parameters(select_key_prefix("scaled_posterior_gmm", parameters)),
            imputer,
        )

    def get_parameters(self) -> Arrays:
        imputer_parameters = self.band_imputer.get_parameters() if self.band_imputer else {}
        return (
            {"mean": self.mean, "std": self.std}
            | add_key_prefix("ubm", self.ubm.get_parameters())
            | add_key_prefix("scaled_posterior_gmm", self.scaled_posterior_gmm.get_parameters())
            | add_key_prefix("band_imputer", imputer_parameters)
        )

    @property
    def dimension(self) -> int:
        """The length of a supervector."""
        dimension = self.ubm.means.size
        if self.config.variance_weight:
            dimension += self.ubm.variances.size
        if self.config.occupancy_weight:
            dimension += self.ubm.weights.size
        return dimension

    def compute_features(self, frames: FilterBankFrames) -> Array:
        """Return an utterance's features, after reconstructing any missing bands."""
        log_energies = np.log(frames.energies)
        if self.band_imputer and self.config.band_imputation:
            log_energies = self.band_imputer.impute_missing_bands(
                log_energies, self.config.band_imputation
            )
        return compute_stream_features(log_energies, frames.pitch_features, self.config)

    def extract_supervectors(self, utterance_frames: Sequence[Array]) -> Array:
        """Return one unit-length supervector for each utterance."""
        normalized_frames = [
            apply_partial_cmvn(frames, self.config, self.mean, self.std)
            for frames in utterance_frames
        ]
        config = self.config
        moments = compute_utterance_moments(self.ubm, normalized_frames, config.posterior_scale)
        weights = self.scaled_posterior_gmm.weights.astype(np.float32)
        deviations = compute_map_deviations(moments, self._whitening, weights, config.relevance)
        parts = [deviations.mean_offsets]
        if config.variance_weight:
            parts.append(config.variance_weight * deviations.log_variance_ratios)
        if config.occupancy_weight:
            parts.append(config.occupancy_weight * deviations.log_weight_ratios)
        supervectors = np.concatenate(parts, axis=2)
        supervectors *= np.sqrt(weights)[:, None]
        return normalize_length(supervectors.reshape(len(utterance_frames), -1))

    def extract_shard_supervectors(self, shard: Arrays) -> Arrays:
        vectors = self.extract_supervectors([chunk.frames for chunk in unpack_frames(shard)])
        return {"vectors": vectors, "labels": shard["labels"]}

    @functools.cached_property
    def _whitening(self) -> Whitening:
        return self.ubm.compute_whitening(self.scaled_posterior_gmm)


def _train_band_imputer(log_energies: Shards[Arrays], progress_label: str) -> BandImputer:
    blocks = list(log_energies.map_blocks(_accumulate_band_statistics, progress_label))
    frame_count = sum(block["count"] for block in blocks)
    mean = np.sum([block["sum"] for block in blocks], axis=0) / frame_count
    covariance = sum(block["squares"] for block in blocks) / frame_count - np.outer(mean, mean)
    covariance += _MIN_BAND_VARIANCE * np.eye(len(mean))
    reference_db = np.median(np.concatenate([block["spectra"] for block in blocks]), axis=0)
    return BandImputer(mean.astype(np.float32), covariance, reference_db)


def _accumulate_band_statistics(shard: Arrays) -> Arrays:
    spectra = [compute_long_term_spectrum(utterance.frames) for utterance in unpack_frames(shard)]
    return accumulate_moments(shard["frames"].astype(np.float64)) | {"spectra": np.array(spectra)}


def _accumulate_frame_moments(shard: Arrays) -> Arrays:
    frames = shard["frames"]
    moments = accumulate_moments(frames[::_MOMENT_FRAME_STRIDE].astype(np.float64))
    return moments | {"frame_count": np.array(len(frames))}


def _sample_frames(
    config: SupervectorConfig, mean: Array, std: Array, stride: int, copy_count: int, shard: Arrays
) -> Arrays:
    """Return one normalized frame in `stride`. Skipping whole chunks saves normalizing them."""
    chunk_stride = max(1, stride // _MAX_STRIDE_WITHIN_CHUNK)
    if chunk_stride > 1 and chunk_stride % copy_count == 0:
        chunk_stride += 1  # Otherwise only one kind of copy would be sampled.
    frame_stride = max(1, stride // chunk_stride)
    frames = [
        apply_partial_cmvn(chunk.frames, config, mean, std)[::frame_stride]
        for chunk in itertools.islice(unpack_frames(shard), 0, None, chunk_stride)
    ]
    return {"frames": np.concatenate(frames)}
