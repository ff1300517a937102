"""Maximum-likelihood GMM training: seeded k-means initialization, then EM."""

import numpy as np

from svkit.arrays import Array
from svkit.errors import InputError
from svkit.models.gmm import Gmm
from svkit.models.gmm_statistics import MIN_OCCUPANCY, accumulate_em_statistics, update_gmm

MIN_FRAMES_PER_COMPONENT = 3
_KMEANS_FRAMES_PER_COMPONENT = 40
_MIN_KMEANS_FRAMES = 2000
_KMEANS_ITERATIONS = 4
_SPLIT_PERTURBATION = 0.2  # In standard deviations.


def train_gmm(
    frames: Array,
    component_count: int,
    iteration_count: int,
    variance_fraction: float,
    rng: np.random.Generator,
) -> Gmm:
    """Train on (T, D) frames in memory, flooring variances at `variance_fraction` of theirs."""
    check_frame_count(len(frames), component_count)
    variance_floor = compute_variance_floor(frames, variance_fraction)
    gmm = initialize_gmm(frames, component_count, variance_floor, rng)
    for iteration in range(1, iteration_count + 1):
        moments = accumulate_em_statistics(gmm, frames)["moments"]
        if iteration < iteration_count:
            gmm = update_and_split_components(gmm, moments, variance_floor)
        else:  # No further iteration would re-estimate a component that was split now.
            gmm = update_gmm(gmm, moments, variance_floor)
    return gmm


def check_frame_count(frame_count: int, component_count: int) -> None:
    """Raise InputError if `frame_count` frames cannot train `component_count` components."""
    required_count = MIN_FRAMES_PER_COMPONENT * component_count
    if frame_count < required_count:
        raise InputError(
            f"{frame_count} voiced frames are too few for {component_count} components,"
            f" which need {required_count}; add speech or use fewer components"
        )


def get_initialization_frame_count(component_count: int) -> int:
    """Return the maximum number of frames that `initialize_gmm` samples."""
    return max(_MIN_KMEANS_FRAMES, _KMEANS_FRAMES_PER_COMPONENT * component_count)


def compute_variance_floor(frames: Array, variance_fraction: float) -> Array:
    """Return (D,) floors: a fraction of the data's variance, but above float32 rounding error."""
    rounding_variance = np.square(np.abs(frames).max(axis=0) * 1e-5, dtype=np.float64) + 1e-10
    data_variance = frames.var(axis=0, dtype=np.float64)
    variance_floor: Array = np.maximum(variance_fraction * data_variance, rounding_variance)
    return variance_floor


def initialize_gmm(
    frames: Array, component_count: int, variance_floor: Array, rng: np.random.Generator
) -> Gmm:
    """Return equal weights, k-means centroids and the pooled within-cluster variance."""
    sample_size = get_initialization_frame_count(component_count)
    sample = frames[rng.permutation(len(frames))[:sample_size]].astype(np.float64)
    mean = sample.mean(axis=0)
    std = np.sqrt(np.maximum(sample.var(axis=0), variance_floor))
    points = ((sample - mean) / std).astype(np.float32)

    centroids, labels = _run_kmeans(points, component_count)
    within_variance = np.mean((points - centroids[labels]) ** 2, axis=0) * std**2
    variances = np.tile(np.maximum(within_variance, variance_floor), (component_count, 1))
    weights = np.full(component_count, 1 / component_count)
    return Gmm(weights, centroids * std + mean, variances)


def update_and_split_components(gmm: Gmm, moments: Array, variance_floor: Array) -> Gmm:
    """Run the M-step, then replace each empty component by splitting a highly occupied one."""
    gmm = update_gmm(gmm, moments, variance_floor)
    occupancies = moments[:, -1]
    empty_indices = np.flatnonzero(occupancies < MIN_OCCUPANCY)[: len(occupancies) // 2]
    if len(empty_indices) == 0:
        return gmm
    split_indices = np.argsort(-occupancies, kind="stable")[: len(empty_indices)]

    weights, means, variances = gmm.weights.copy(), gmm.means.copy(), gmm.variances.copy()
    shared_weights = (weights[empty_indices] + weights[split_indices]) / 2
    weights[empty_indices] = shared_weights
    weights[split_indices] = shared_weights
    perturbations = _SPLIT_PERTURBATION * np.sqrt(variances[split_indices])
    means[empty_indices] = means[split_indices] + perturbations
    means[split_indices] -= perturbations
    variances[empty_indices] = variances[split_indices]
    return Gmm(weights, means, variances)


def _run_kmeans(points: Array, cluster_count: int) -> tuple[Array, Array]:
    """Return the centroids and each point's label, starting from the first points as centroids."""
    centroids = points[:cluster_count].copy()
    for _ in range(_KMEANS_ITERATIONS):
        # The nearest centroid c maximizes x @ c - c @ c / 2.
        similarities = points @ centroids.T
        similarities -= np.vecdot(centroids, centroids) / 2
        labels = similarities.argmax(axis=1)
        order = np.argsort(labels, kind="stable")
        clusters, starts, sizes = np.unique(labels[order], return_index=True, return_counts=True)
        centroids[clusters] = np.add.reduceat(points[order], starts) / sizes[:, None]
    return centroids, labels
