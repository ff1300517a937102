"""GMM training and scoring, against scikit-learn and the definitions."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logsumexp, softmax
from scipy.stats import norm
from sklearn.mixture import GaussianMixture

from svkit.errors import InputError
from svkit.models.gmm import Gmm
from svkit.models.gmm_scoring import (
    compute_adapted_coefficients,
    compute_map_offsets,
    compute_mean_log_likelihoods,
    score_adapted_models,
)
from svkit.models.gmm_statistics import (
    accumulate_em_statistics,
    compute_baum_welch_statistics,
    compute_expected_moments,
    update_gmm,
)
from svkit.models.gmm_training import train_gmm, update_and_split_components

SEEDS = st.integers(0, 10_000)
NEGLIGIBLE_VARIANCE_FLOOR = np.array(1e-9)


def generate_gmm(rng, component_count=6, dimension=4):
    shape = (component_count, dimension)
    weights = rng.dirichlet([5] * component_count)
    return Gmm(weights, rng.normal(20, 1.5, shape), rng.uniform(0.5, 2, shape))


def sample_frames(gmm, frame_count, rng):
    components = rng.choice(len(gmm.weights), frame_count, p=gmm.weights)
    frames = rng.normal(gmm.means[components], np.sqrt(gmm.variances[components]))
    return frames.astype(np.float32)


def compute_log_densities(gmm, frames):
    """Return (frames, components) weighted log-densities, from SciPy."""
    log_densities = norm.logpdf(frames[:, None], gmm.means, np.sqrt(gmm.variances)).sum(axis=-1)
    return log_densities + np.log(gmm.weights)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    ("component_count", "tolerance_factor"), [(6, 1), (256, 10)], ids=["dense", "sparse"]
)
@given(seed=SEEDS)
def test_em_iteration_matches_scikit_learn(component_count, tolerance_factor, seed):
    rng = np.random.default_rng(seed)
    initial_gmm = generate_gmm(rng, component_count)
    frames = sample_frames(initial_gmm, 1500 + 10 * component_count, rng)
    moments = accumulate_em_statistics(initial_gmm, frames)["moments"]
    actual = update_gmm(initial_gmm, moments, NEGLIGIBLE_VARIANCE_FLOOR)
    expected = GaussianMixture(
        component_count,
        covariance_type="diag",
        max_iter=1,
        reg_covar=0,
        init_params="random",
        weights_init=initial_gmm.weights,
        means_init=initial_gmm.means,
        precisions_init=1 / initial_gmm.variances,
    ).fit(frames.astype(float))
    np.testing.assert_allclose(actual.weights, expected.weights_, atol=1e-5)
    np.testing.assert_allclose(actual.means, expected.means_, atol=1e-4 * tolerance_factor)
    np.testing.assert_allclose(
        actual.variances, expected.covariances_, rtol=1e-3 * tolerance_factor
    )


@given(SEEDS)
def test_expected_moments_are_a_fixed_point_of_the_update(seed):
    gmm = generate_gmm(np.random.default_rng(seed))
    updated = update_gmm(gmm, compute_expected_moments(gmm, 1000), NEGLIGIBLE_VARIANCE_FLOOR)
    for key, expected in gmm.get_parameters().items():
        np.testing.assert_allclose(updated.get_parameters()[key], expected)


def test_empty_component_is_replaced_by_splitting_the_most_occupied_one():
    gmm = Gmm(np.array([0.6, 0.3, 0.1]), np.array([[0.0], [5], [90]]), np.full((3, 1), 4.0))
    moments = compute_expected_moments(gmm, 1000)
    moments[2] = 0
    updated = update_and_split_components(gmm, moments, NEGLIGIBLE_VARIANCE_FLOOR)
    np.testing.assert_allclose(updated.means[:, 0], [-0.4, 5, 0.4])
    np.testing.assert_allclose(updated.weights, [1 / 3, 1 / 3, 1 / 3], atol=1e-4)


@given(SEEDS)
def test_batched_log_likelihoods_match_the_definition(seed):
    rng = np.random.default_rng(seed)
    gmms = [generate_gmm(rng) for _ in range(3)]
    reference_gmm = gmms[0]
    utterances = [sample_frames(reference_gmm, frame_count, rng) for frame_count in (1, 300, 17)]
    coefficients = np.array(
        [reference_gmm.compute_coefficients(gmm.weights, gmm.means, gmm.variances) for gmm in gmms]
    )
    expected = [
        [logsumexp(compute_log_densities(gmm, frames), axis=1).mean() for frames in utterances]
        for gmm in gmms
    ]
    actual = compute_mean_log_likelihoods(reference_gmm, coefficients, utterances)
    np.testing.assert_allclose(actual, expected, atol=1e-4)


@given(SEEDS)
def test_map_adaptation_matches_the_definition(seed):
    rng = np.random.default_rng(seed)
    ubm = generate_gmm(rng)
    frames = sample_frames(generate_gmm(rng), 80, rng)
    relevance = 16
    posteriors = softmax(compute_log_densities(ubm, frames), axis=1)
    occupancies = posteriors.sum(axis=0)[:, None]
    expected_means = (posteriors.T @ frames + relevance * ubm.means) / (occupancies + relevance)

    (statistics,) = compute_baum_welch_statistics(ubm, [frames])
    actual_means = ubm.means + compute_map_offsets(statistics, relevance) * np.sqrt(ubm.variances)
    np.testing.assert_allclose(actual_means, expected_means, atol=1e-4)


@given(SEEDS, st.sampled_from([2, 6]))
def test_top_component_scoring_matches_the_definition(seed, top_count):
    rng = np.random.default_rng(seed)
    ubm = generate_gmm(rng)
    offsets = rng.normal(0, 0.5, ubm.means.shape)
    adapted_gmm = Gmm(ubm.weights, ubm.means + offsets * np.sqrt(ubm.variances), ubm.variances)
    frames = sample_frames(ubm, 50, rng)
    top_components = np.argsort(-compute_log_densities(ubm, frames), axis=1)[:, :top_count]

    def compute_top_log_likelihood(gmm):
        selected = np.take_along_axis(compute_log_densities(gmm, frames), top_components, axis=1)
        return logsumexp(selected, axis=1).mean()

    expected = compute_top_log_likelihood(adapted_gmm) - compute_top_log_likelihood(ubm)
    coefficients = compute_adapted_coefficients(ubm, offsets[None])
    scores = score_adapted_models(ubm, coefficients, [frames], top_count)
    assert scores.item() == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    "distort_frames",
    [
        pytest.param(lambda frames: frames * 1e6 + 1e9, id="large values"),
        pytest.param(lambda frames: frames * [1, 0, 0] + [0, 0, 5], id="constant columns"),
        pytest.param(lambda frames: np.tile(frames[:2], (200, 1)), id="two distinct frames"),
    ],
)
def test_degenerate_frames_give_a_finite_model(distort_frames):
    rng = np.random.default_rng(0)
    frames = distort_frames(rng.normal(size=(400, 3)).astype(np.float32)).astype(np.float32)
    gmm = train_gmm(frames, 16, 5, 0.01, rng)
    assert (gmm.variances > 0).all()
    assert (gmm.weights > 0).all()
    assert np.isfinite(accumulate_em_statistics(gmm, frames)["log_likelihood"])


def test_error_for_too_few_frames_names_both_counts():
    with pytest.raises(InputError, match=r"20 voiced frames .* 64 components"):
        train_gmm(np.zeros((20, 3), np.float32), 64, 1, 0.01, np.random.default_rng(0))
