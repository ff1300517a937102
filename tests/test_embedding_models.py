"""I-vectors, PCA and PLDA, against scikit-learn and closed forms."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import multivariate_normal
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from svkit.models.gmm import Gmm
from svkit.models.pca import accumulate_moments, fit_pca
from svkit.models.plda import Plda, accumulate_scatter, merge_scatter
from svkit.models.total_variability import TotalVariabilityModel, invert_positive_definite

SEEDS = st.integers(0, 10_000)


@given(SEEDS)
def test_ivector_is_the_posterior_mean(seed):
    rng = np.random.default_rng(seed)
    component_count, dimension, rank = 5, 3, 12
    loadings = rng.normal(size=(component_count, dimension, rank)).astype(np.float32)
    occupancies = rng.uniform(0, 9, component_count)
    first_order = rng.normal(size=(component_count, dimension))
    matrix = loadings.reshape(-1, rank).astype(float)
    precision = np.eye(rank) + (matrix.T * np.repeat(occupancies, dimension)) @ matrix
    expected = np.linalg.solve(precision, matrix.T @ first_order.ravel())

    statistics = np.column_stack([first_order, occupancies]).astype(np.float32)
    (actual,) = TotalVariabilityModel(loadings).extract_ivectors(statistics[None])
    np.testing.assert_allclose(actual, expected, atol=1e-3)


def test_total_variability_training_recovers_the_true_subspace():
    rng = np.random.default_rng(0)
    true_loadings = rng.normal(size=(8, 4, 3)) * 0.4
    occupancies = rng.uniform(5, 30, (3000, 8, 1))
    offsets = np.einsum("cdr,nr->ncd", true_loadings, rng.normal(size=(3000, 3)))
    first_order = occupancies * offsets + np.sqrt(occupancies) * rng.normal(size=offsets.shape)
    statistics = np.concatenate([first_order, occupancies], axis=-1).astype(np.float32)

    model = TotalVariabilityModel(rng.standard_normal(true_loadings.shape, np.float32))
    for _ in range(10):
        model = model.reestimate(model.accumulate_em_statistics(statistics))
    # The loadings are identifiable only up to a rotation, so compare the covariances.
    actual, expected = model.loadings.reshape(-1, 3), true_loadings.reshape(-1, 3)
    np.testing.assert_allclose(actual @ actual.T, expected @ expected.T, atol=0.1)


@given(SEEDS, st.integers(1, 40))
def test_block_inversion_matches_lapack(seed, size):
    factors = np.random.default_rng(seed).normal(size=(3, size, size))
    matrices = factors @ factors.swapaxes(1, 2) + np.eye(size)
    expected = np.linalg.inv(matrices)
    np.testing.assert_allclose(invert_positive_definite(matrices), expected, atol=1e-9)


def test_full_whitening_gives_unit_covariance_and_drops_axes_without_variance():
    mixing_matrix = [[1, 2, 3, 3], [0, 1, 5, 5], [2, 0, 1, 1]]
    vectors = np.random.default_rng(0).normal(size=(500, 3)) @ mixing_matrix
    mean, projection = fit_pca(accumulate_moments(vectors), 4, whitening_exponent=1)
    whitened = (vectors - mean) @ projection
    np.testing.assert_allclose(np.cov(whitened.T, bias=True), np.eye(3), atol=1e-8)


def test_randomized_pca_matches_scikit_learn():
    vectors = np.random.default_rng(0).normal(size=(500, 60)) * 0.9 ** np.arange(60)
    actual = fit_pca(accumulate_moments(vectors), 5, whitening_exponent=0).projection
    expected = PCA(5, svd_solver="full").fit(vectors).components_
    np.testing.assert_allclose(np.abs(expected @ actual), np.eye(5), atol=1e-3)


@given(SEEDS, st.integers(1, 4))
def test_plda_score_is_the_log_ratio_of_joint_gaussians(seed, enrollment_count):
    rng = np.random.default_rng(seed)
    psi = rng.uniform(0.1, 5, 3)
    enrollment, test = rng.normal(size=(enrollment_count, 3)), rng.normal(size=(1, 3))

    def compute_same_speaker_log_density(vectors):
        between = np.kron(np.ones((len(vectors), len(vectors))), np.diag(psi))
        return multivariate_normal.logpdf(vectors.ravel(), cov=between + np.eye(vectors.size))

    expected = (
        compute_same_speaker_log_density(np.vstack([enrollment, test]))
        - compute_same_speaker_log_density(enrollment)
        - compute_same_speaker_log_density(test)
    )
    plda = Plda(np.zeros(3), np.eye(3), psi)
    counts = np.array([enrollment_count])
    terms = plda.compute_model_terms(enrollment.mean(axis=0, keepdims=True), counts)
    actual = terms.linear @ test.T + terms.constant + plda.compute_test_terms(test, counts)
    assert actual.item() == pytest.approx(expected)


def test_plda_directions_match_scikit_learn_lda():
    rng = np.random.default_rng(0)
    speaker_indices = np.repeat(np.arange(30), 6)
    speaker_means = rng.normal(size=(30, 4)) * [3, 2, 1, 0.5]
    vectors = (speaker_means[speaker_indices] + rng.normal(size=(180, 4))) @ rng.normal(size=(4, 4))
    blocks = [
        accumulate_scatter(vectors[rows], speaker_indices[rows])
        for rows in (slice(0, 100), slice(100, 180))
    ]
    actual = Plda.fit(merge_scatter(blocks, 30, 4), shrinkage=0, dimension=2).rotation
    expected = LinearDiscriminantAnalysis().fit(vectors, speaker_indices).scalings_[:, :2]
    np.testing.assert_allclose(np.abs(actual), np.abs(expected), rtol=0.1)
    np.testing.assert_allclose(actual / actual[0], expected / expected[0], rtol=1e-4)


@pytest.mark.parametrize(
    ("model_class", "stored_keys"),
    [
        (Gmm, ["weights", "means", "variances"]),
        (Plda, ["mean", "rotation", "psi"]),
        (TotalVariabilityModel, ["loadings"]),
    ],
)
def test_parameters_round_trip_under_their_stored_keys(model_class, stored_keys):
    parameters = {key: np.array([index]) for index, key in enumerate(stored_keys)}
    np.testing.assert_equal(model_class.from_parameters(parameters).get_parameters(), parameters)
