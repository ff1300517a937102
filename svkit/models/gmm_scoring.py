"""MAP adaptation, and batched scoring of many GMMs against many utterances."""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from svkit.arrays import Array, group_indices, iter_slices
from svkit.models.gmm import Gmm, exponentiate_in_place

# Batch sizes, which bound memory use and keep the innermost arrays in the CPU cache.
_MODELS_PER_BATCH = 128
_COMPONENTS_PER_BATCH = 512
_FRAMES_PER_SELECTION = 8192
_FRAMES_PER_BLOCK = 256
_MAX_LOG_DENSITY_RATIO = 70  # Its exponential is well within float32's range.


class _GaussianSelection(NamedTuple):
    """The N best UBM components of each of T frames, as T * N pairs sorted by component."""

    pair_frames: Array  # (T * N, D + 1) rows of [z, 1].
    component_ranges: list[tuple[int, int]]  # The start and stop of each component's pairs.
    pair_indices: Array  # (T, N): each frame's rows in `pair_frames`.
    posteriors: Array  # (T, N), normalized over the selected components.


def compute_mean_log_likelihoods(
    reference_gmm: Gmm, coefficients: Array, utterances: Sequence[Array]
) -> Array:
    """Return the (models, utterances) mean log-likelihood per frame.

    Args:
        reference_gmm: The GMM that expands the frames.
        coefficients: (models, C, 2D + 1), from `reference_gmm.compute_coefficients`.
        utterances: Each utterance's (T, D) frames.
    """
    model_count, component_count, column_count = coefficients.shape
    models_per_batch = max(1, _COMPONENTS_PER_BATCH // component_count)
    frames, utterance_indices = _concatenate_utterances(utterances)
    totals = np.zeros((model_count, len(utterances)))
    for rows in iter_slices(len(frames), _FRAMES_PER_BLOCK):
        expanded = reference_gmm.expand_frames(frames[rows])
        log_likelihoods = np.empty((model_count, len(expanded)), np.float32)
        for models in iter_slices(model_count, models_per_batch):
            log_densities = coefficients[models].reshape(-1, column_count) @ expanded.T
            log_densities = log_densities.reshape(-1, component_count, len(expanded))
            _, log_likelihoods[models] = exponentiate_in_place(log_densities)
        _add_to_utterance_totals(totals.T, log_likelihoods.T, utterance_indices[rows])
    return np.asarray(totals / np.bincount(utterance_indices))


def compute_map_offsets(statistics: Array, relevance: float) -> Array:
    """Return the (..., C, D) shifts of the means by MAP adaptation, in standard deviations.

        offset[c] = first_order[c] / (occupancy[c] + relevance)

    Reynolds, Quatieri and Dunn, "Speaker Verification Using Adapted Gaussian Mixture Models",
    Digital Signal Processing 10, with (..., C, D + 1) Baum-Welch statistics that are centered
    on the UBM's means.
    """
    first_order, occupancies = statistics[..., :-1], statistics[..., -1:]
    offsets: Array = first_order / (occupancies + relevance)
    return offsets


def compute_adapted_coefficients(ubm: Gmm, offsets: Array) -> Array:
    """Return (models, C, D + 1) coefficients for the MAP `offsets`.

    Their product with [z, 1] is each adapted component's log density ratio to the UBM's.
    """
    linear = offsets * ubm.whitening.gains
    constant = -np.vecdot(offsets, ubm.whitening.offsets + offsets / 2)
    return np.concatenate([linear, constant[..., None]], axis=-1, dtype=np.float32)


def score_adapted_models(
    ubm: Gmm, coefficients: Array, utterances: Sequence[Array], top_count: int
) -> Array:
    """Return the (models, utterances) mean log-likelihood ratio to the UBM, per frame.

    Args:
        ubm: The GMM that the models were adapted from.
        coefficients: (models, C, D + 1), from `compute_adapted_coefficients`.
        utterances: Each utterance's (T, D) frames.
        top_count: Both likelihoods use only the UBM's `top_count` best components per frame.
    """
    top_count = min(top_count, len(ubm.weights))
    frames, utterance_indices = _concatenate_utterances(utterances)
    totals = np.zeros((len(coefficients), len(utterances)))
    model_batches = [
        (models, np.ascontiguousarray(coefficients[models].transpose(1, 2, 0)))
        for models in iter_slices(len(coefficients), _MODELS_PER_BATCH)
    ]
    for rows in iter_slices(len(frames), _FRAMES_PER_SELECTION):
        selection = _select_gaussians(ubm, frames[rows], top_count)
        for models, batch_coefficients in model_batches:
            for block, llrs in _iter_frame_llrs(selection, batch_coefficients):
                _add_to_utterance_totals(totals.T[:, models], llrs, utterance_indices[rows][block])
    return np.asarray(totals / np.bincount(utterance_indices))


def _select_gaussians(ubm: Gmm, frames: Array, top_count: int) -> _GaussianSelection:
    frame_count, dimension = frames.shape
    augmented_frames = np.ones((frame_count, dimension + 1), np.float32)
    top_components = np.empty((frame_count, top_count), np.int16)
    top_densities = np.empty((top_count, frame_count), np.float32)
    for rows, expanded in ubm.iter_expanded_blocks(frames):
        augmented_frames[rows, :-1] = expanded[:, :dimension]
        log_densities = expanded @ ubm.coefficients.T
        frame_indices = np.arange(len(expanded))
        for rank in range(top_count):  # For a small top_count this is faster than argpartition.
            best_components = log_densities.argmax(axis=1)
            top_components[rows, rank] = best_components
            top_densities[rank, rows] = log_densities[frame_indices, best_components]
            log_densities[frame_indices, best_components] = -np.inf
    density_sums, _ = exponentiate_in_place(top_densities)

    pairs_by_component = group_indices(top_components.ravel(), len(ubm.weights))
    order = np.concatenate(pairs_by_component)
    inverse_order = np.empty_like(order)
    inverse_order[order] = np.arange(len(order))
    boundaries = itertools.accumulate(map(len, pairs_by_component), initial=0)
    return _GaussianSelection(
        pair_frames=augmented_frames[order // top_count],
        component_ranges=list(itertools.pairwise(boundaries)),
        pair_indices=inverse_order.reshape(frame_count, top_count),
        posteriors=np.ascontiguousarray((top_densities / density_sums).T),
    )


def _iter_frame_llrs(
    selection: _GaussianSelection, coefficients: Array
) -> Iterator[tuple[slice, Array]]:
    """Yield frame ranges with their (frames, models) log-likelihood ratios.

    `coefficients` is (C, D + 1, models), so one product per component serves every model.
    """
    pair_frames = selection.pair_frames
    log_ratios = np.empty((len(pair_frames), coefficients.shape[2]), np.float32)
    for component, (start, stop) in enumerate(selection.component_ranges):
        if stop > start:
            frames, component_ratios = pair_frames[start:stop], log_ratios[start:stop]
            component_coefficients = coefficients[component]
            np.matmul(frames, component_coefficients, out=component_ratios)
    for block in iter_slices(len(selection.posteriors), _FRAMES_PER_BLOCK):
        ratios = log_ratios.take(selection.pair_indices[block], axis=0)
        ratios.clip(-_MAX_LOG_DENSITY_RATIO, _MAX_LOG_DENSITY_RATIO, out=ratios)
        np.exp(ratios, out=ratios)
        likelihood_ratios = selection.posteriors[block, None, :] @ ratios
        yield block, np.log(likelihood_ratios[:, 0])


def _concatenate_utterances(utterances: Sequence[Array]) -> tuple[Array, Array]:
    """Return all the frames, and the index of each frame's utterance."""
    frame_counts = [len(frames) for frames in utterances]
    return np.concatenate(utterances), np.repeat(np.arange(len(utterances)), frame_counts)


def _add_to_utterance_totals(totals: Array, frame_values: Array, utterance_indices: Array) -> None:
    """Add (frames, models) values to the (utterances, models) totals, in place."""
    starts = np.flatnonzero(np.diff(utterance_indices, prepend=-1)).tolist()
    for start, stop in itertools.pairwise([*starts, len(utterance_indices)]):
        sums = frame_values[start:stop].sum(axis=0, dtype=np.float64)
        totals[utterance_indices[start]] += sums
