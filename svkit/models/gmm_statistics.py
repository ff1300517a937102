"""Sufficient statistics of a GMM: the two steps of EM, and Baum-Welch statistics."""

from collections.abc import Sequence

import numpy as np

from svkit.arrays import Array, Arrays
from svkit.models.gmm import Gmm, Whitening, exponentiate_in_place

MIN_OCCUPANCY = 1.0  # In frames; a component with less cannot be estimated.
_MIN_SPARSE_COMPONENTS = 256  # From this size on, pruning the posteriors makes EM faster.
# The log density, relative to the frame's maximum, below which a component is pruned. On speech
# about 20 components remain, and the pruned ones hold about 0.002 % of the posterior mass.
_LOG_PRUNING_THRESHOLD = -12


def accumulate_em_statistics(gmm: Gmm, frames: Array, posterior_scale: float = 1) -> Arrays:
    """Run the E-step, with the log-densities multiplied by `posterior_scale`.

    Returns:
        float64 sums that add over blocks of frames: "moments", the (C, 2D + 1) posterior-weighted
        sums of the expanded frames, and the scalar "log_likelihood".
    """
    coefficients = gmm.coefficients * np.float32(posterior_scale)
    if posterior_scale == 1 and len(coefficients) >= _MIN_SPARSE_COMPONENTS:
        compute_posteriors = _compute_sparse_posteriors
    else:
        compute_posteriors = _compute_dense_posteriors
    moments = np.zeros(coefficients.shape)
    total_log_likelihood = 0.0
    for _, expanded in gmm.iter_expanded_blocks(frames):
        posteriors, log_likelihoods = compute_posteriors(coefficients @ expanded.T)
        moments += posteriors @ expanded
        total_log_likelihood += log_likelihoods.sum(dtype=np.float64)
    return {"moments": moments, "log_likelihood": np.array(total_log_likelihood)}


def update_gmm(gmm: Gmm, moments: Array, variance_floor: Array) -> Gmm:
    """Run the M-step. A component with almost no occupancy keeps its mean and variance.

    Args:
        gmm: The model that `moments` were accumulated with.
        moments: (C, 2D + 1), from `accumulate_em_statistics`.
        variance_floor: (D,) minimum variances.
    """
    dimension = gmm.means.shape[1]
    occupancies = moments[:, -1:]
    averages = moments / np.maximum(occupancies, 1e-10)
    first_order = averages[:, :dimension]
    second_order = averages[:, dimension:-1]
    std = gmm.global_std.astype(np.float64)
    means = first_order * std + gmm.global_mean
    variances = np.maximum((second_order - first_order**2) * std**2, variance_floor)

    is_occupied = occupancies >= MIN_OCCUPANCY / 2
    weights = np.maximum(occupancies[:, 0], MIN_OCCUPANCY / 100)
    return Gmm(
        weights / weights.sum(),
        np.where(is_occupied, means, gmm.means),
        np.where(is_occupied, variances, gmm.variances),
    )


def compute_expected_moments(gmm: Gmm, frame_count: float) -> Array:
    """Return the moments of `frame_count` frames for which `update_gmm` returns `gmm` itself."""
    first_order = (gmm.means - gmm.global_mean) / gmm.global_std
    second_order = first_order**2 + gmm.variances / gmm.global_std.astype(np.float64) ** 2
    averages = np.column_stack([first_order, second_order, np.ones(len(gmm.weights))])
    moments: Array = frame_count * gmm.weights[:, None] * averages
    return moments


def compute_baum_welch_statistics(
    gmm: Gmm,
    utterances: Sequence[Array],
    posterior_scale: float = 1,
    whitening: Whitening | None = None,
    frame_weight: float = 1,
) -> Array:
    """Return the statistics for MAP adaptation and i-vectors, which add over utterances.

    Args:
        gmm: The model that gives the posteriors.
        utterances: Each utterance's (T, D) frames.
        posterior_scale: Multiplies the log-densities before posteriors are computed.
        whitening: Replaces `gmm.whitening`, to center and scale by other means and variances.
        frame_weight: Multiplies every posterior.

    Returns:
        (utterances, C, D + 1) float32. A row holds the posterior-weighted sum of
        (frame - mean) / std, and then the occupancy.
    """
    component_count, dimension = gmm.means.shape
    if whitening is None:
        whitening = gmm.whitening
    # An extra column with gain 1 and offset 0 passes the occupancies through.
    gains = np.pad(whitening.gains, [(0, 0), (0, 1)], constant_values=1)
    offsets = np.pad(whitening.offsets, [(0, 0), (0, 1)])
    coefficients = gmm.coefficients * np.float32(posterior_scale)

    all_statistics = np.zeros((len(utterances), component_count, dimension + 1), np.float32)
    for statistics, frames in zip(all_statistics, utterances):
        for _, expanded in gmm.iter_expanded_blocks(frames):
            densities = coefficients @ expanded.T
            density_sums, _ = exponentiate_in_place(densities)
            expanded[:, dimension] = 1  # The first D + 1 columns are now [z, 1].
            # Normalizing the frames instead of the densities takes fewer multiplications.
            frame_scales = (frame_weight / density_sums)[:, None]
            statistics += densities @ (expanded[:, : dimension + 1] * frame_scales)
        weighted_offsets = statistics[:, -1:] * offsets
        statistics *= gains
        statistics -= weighted_offsets
    return all_statistics


def compute_utterance_moments(
    gmm: Gmm, utterances: Sequence[Array], posterior_scale: float
) -> Array:
    """Return each utterance's (C, 2D + 1) "moments" of `accumulate_em_statistics`, stacked."""
    coefficients = gmm.coefficients * np.float32(posterior_scale)
    all_moments = np.zeros((len(utterances), *coefficients.shape), np.float32)
    for moments, frames in zip(all_moments, utterances):
        for _, expanded in gmm.iter_expanded_blocks(frames):
            posteriors, _ = _compute_dense_posteriors(coefficients @ expanded.T)
            moments += posteriors @ expanded
    return all_moments


def _compute_dense_posteriors(log_densities: Array) -> tuple[Array, Array]:
    """Return (C, T) posteriors, which overwrite `log_densities`, and (T,) log-likelihoods."""
    density_sums, log_likelihoods = exponentiate_in_place(log_densities)
    posteriors = log_densities
    posteriors *= 1 / density_sums
    return posteriors, log_likelihoods


def _compute_sparse_posteriors(log_densities: Array) -> tuple[Array, Array]:
    """Return pruned (C, T) posteriors as a CSR matrix, and (T,) log-likelihoods."""
    from scipy.sparse import csr_array  # Slow to import, and needed only for large GMMs.

    frame_count = log_densities.shape[1]
    maxima = log_densities.max(axis=0)
    flat_indices = np.flatnonzero(log_densities >= maxima + _LOG_PRUNING_THRESHOLD)
    row_starts = flat_indices.searchsorted(np.arange(0, log_densities.size + 1, frame_count))
    frame_indices = flat_indices - flat_indices // frame_count * frame_count  # Faster than %.
    densities = np.exp(log_densities.take(flat_indices) - maxima.take(frame_indices))
    density_sums = np.bincount(frame_indices, densities).astype(np.float32)
    densities /= density_sums.take(frame_indices)
    posteriors = csr_array((densities, frame_indices, row_starts), log_densities.shape)
    return posteriors, np.log(density_sums) + maxima
