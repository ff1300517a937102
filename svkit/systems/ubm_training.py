"""Streaming EM for the universal background model (UBM)."""

import functools
import logging
import math

import numpy as np

from svkit.arrays import Array, Arrays, create_rng
from svkit.config import UbmConfig
from svkit.models import gmm_training
from svkit.models.gmm import Gmm
from svkit.models.gmm_statistics import accumulate_em_statistics, update_gmm
from svkit.runtime.shards import Shards
from svkit.systems.training_data import TrainingConfiguration, TrainingData

logger = logging.getLogger("svkit")

# Early iterations need only rough statistics, and the last one gains little from more frames.
_FIRST_FRAMES_PER_COMPONENT, _MIN_FIRST_FRAME_COUNT = 150, 20_000
_LAST_FRAMES_PER_COMPONENT, _MIN_LAST_FRAME_COUNT = 4000, 500_000
_SCALED_FRAMES_PER_COMPONENT, _MIN_SCALED_FRAME_COUNT = 300, 100_000


def get_or_train_ubm(configuration: TrainingConfiguration, training_data: TrainingData) -> Gmm:
    """Return the pretrained UBM if there is one, or else train one with the `ubm` settings."""
    if configuration.pretrained_ubm:
        return configuration.pretrained_ubm
    settings = configuration.settings
    checkpoint_key = f"{training_data.run_name} UBM"
    return train_ubm(training_data.select_shards(), settings.ubm, settings.seed, checkpoint_key)


def train_ubm(shards: Shards[Arrays], config: UbmConfig, seed: int, checkpoint_key: str) -> Gmm:
    """Run EM over the shards' "frames", on a subsample that grows with each iteration."""
    frame_count = _count_frames(shards, checkpoint_key)
    component_count = config.components or _choose_component_count(frame_count)
    gmm_training.check_frame_count(frame_count, component_count)

    stride = max(1, frame_count // gmm_training.get_initialization_frame_count(component_count))
    sample_job = functools.partial(_subsample_frames, stride)
    sample = np.concatenate(list(shards.map_blocks(sample_job, f"{checkpoint_key} initialization")))
    variance_floor = gmm_training.compute_variance_floor(sample, config.variance_floor)
    rng = create_rng("ubm", seed)
    gmm = gmm_training.initialize_gmm(sample, component_count, variance_floor, rng)

    for iteration, stride in enumerate(_plan_strides(frame_count, component_count, config)):
        progress_label = f"{checkpoint_key} iteration {iteration + 1}/{config.iterations}"
        run_iteration = functools.partial(
            _run_iteration, shards, gmm, variance_floor, stride, iteration % stride, progress_label
        )
        parameters = shards.load_or_compute(f"{checkpoint_key} {iteration}", run_iteration)
        gmm = Gmm.from_parameters(parameters)
    return gmm


def estimate_scaled_posterior_gmm(
    shards: Shards[Arrays], ubm: Gmm, posterior_scale: float, progress_label: str
) -> Gmm:
    """Re-estimate `ubm` once, with its log-densities multiplied by `posterior_scale`."""
    frame_limit = max(_SCALED_FRAMES_PER_COMPONENT * len(ubm.weights), _MIN_SCALED_FRAME_COUNT)
    stride = max(1, _count_frames(shards, progress_label) // frame_limit)
    job = functools.partial(_accumulate_statistics, ubm, stride, 0, posterior_scale)
    statistics = shards.sum_blocks(job, f"{progress_label} scaled posteriors")
    return update_gmm(ubm, statistics["moments"], 0.01 * ubm.global_std**2)


def _choose_component_count(frame_count: int) -> int:
    """Return a power of two in [2, 512] that leaves at least 1,000 frames for each component."""
    exponent = int(np.clip(math.log2(max(frame_count, 1) / 1000), 1, 9))
    return 1 << exponent


def _plan_strides(frame_count: int, component_count: int, config: UbmConfig) -> list[int]:
    """Return each iteration's frame stride. Most of the growth is in the last iterations."""
    last_count = max(_LAST_FRAMES_PER_COMPONENT * component_count, _MIN_LAST_FRAME_COUNT)
    last_count = min(last_count, frame_count)
    first_count = max(_FIRST_FRAMES_PER_COMPONENT * component_count, _MIN_FIRST_FRAME_COUNT)
    first_count = min(first_count, last_count)
    strides = []
    for iteration in range(config.iterations):
        progress = ((iteration + 1) / config.iterations) ** 4
        strides.append(round(frame_count / (first_count * (last_count / first_count) ** progress)))
    return strides


def _run_iteration(
    shards: Shards[Arrays],
    gmm: Gmm,
    variance_floor: Array,
    stride: int,
    offset: int,
    progress_label: str,
) -> Arrays:
    job = functools.partial(_accumulate_statistics, gmm, stride, offset, 1)
    statistics = shards.sum_blocks(job, progress_label)
    moments = statistics["moments"]
    frame_count = moments[:, -1].sum()
    logger.debug(
        "%s: log-likelihood %.4f per frame on %.0f frames",
        progress_label,
        statistics["log_likelihood"] / frame_count,
        frame_count,
    )
    return gmm_training.update_and_split_components(gmm, moments, variance_floor).get_parameters()


def _count_frames(shards: Shards[Arrays], progress_label: str) -> int:
    return int(shards.sum_blocks(_count_shard_frames, f"{progress_label} frame count")["count"])


def _count_shard_frames(shard: Arrays) -> Arrays:
    return {"count": np.array(len(shard["frames"]))}


def _subsample_frames(stride: int, shard: Arrays) -> Array:
    return shard["frames"][::stride].copy()


def _accumulate_statistics(
    gmm: Gmm, stride: int, offset: int, posterior_scale: float, shard: Arrays
) -> Arrays:
    return accumulate_em_statistics(gmm, shard["frames"][offset::stride], posterior_scale)
