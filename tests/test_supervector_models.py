"""The mathematics of default and accurate, against closed forms and scikit-learn."""

import numpy as np
import pytest
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression

from svkit.features.band_imputation import (
    BandImputationConfig,
    BandImputer,
    compute_long_term_spectrum,
)
from svkit.features.spectral_augmentation import corrupt_energies
from svkit.features.supervector_config import SupervectorConfig
from svkit.models.gmm import Gmm
from svkit.models.gmm_statistics import compute_utterance_moments
from svkit.models.map_adaptation import compute_map_deviations
from svkit.models.pca import fit_pca_to_vectors
from svkit.models.plda import Plda
from svkit.systems.base import TrialIndices
from svkit.systems.scorer import EmbeddingScorer, LengthNormalization, MeanSubtraction, Projection

BAND_COUNT = 16


@pytest.fixture(scope="module")
def log_energies():
    """Frames whose neighboring bands are correlated."""
    steps = np.random.default_rng(0).normal(0, 0.5, (500, BAND_COUNT))
    return steps.cumsum(axis=1).astype(np.float32)


@pytest.fixture(scope="module")
def imputer(log_energies):
    reference_db = compute_long_term_spectrum(log_energies)
    return BandImputer(log_energies.mean(axis=0), np.cov(log_energies.T), reference_db)


@pytest.mark.parametrize(
    ("missing", "replaced"), [(slice(12, None), slice(11, None)), (slice(2), slice(3))]
)
def test_missing_bands_become_their_regression_on_the_others(
    log_energies, imputer, missing, replaced
):
    band_limited = log_energies.copy()
    band_limited[:, missing] = -12
    is_reliable = np.ones(BAND_COUNT, bool)
    is_reliable[replaced] = False
    predictors = log_energies[:, is_reliable]
    expected = LinearRegression().fit(predictors, log_energies).predict(predictors)
    actual = imputer.impute_missing_bands(band_limited, BandImputationConfig())
    np.testing.assert_allclose(actual, expected, atol=1e-3)


def test_a_gain_a_tilt_and_a_notch_are_not_imputed(log_energies, imputer):
    filtered = log_energies - 8 - np.linspace(0, 3, BAND_COUNT, dtype=np.float32)
    filtered[:, 10] -= 10
    actual = imputer.impute_missing_bands(filtered, BandImputationConfig())
    np.testing.assert_array_equal(actual, filtered)


def test_map_deviations_are_the_moments_of_the_frames_pooled_with_prior_frames():
    rng = np.random.default_rng(0)
    means, stds = np.array([[-30.0, 1], [30, -2]]), np.array([[1.0, 2], [3, 0.5]])
    gmm = Gmm(np.array([0.25, 0.75]), means, stds**2)
    whitened = [rng.normal(0.5, 0.7, (frame_count, 2)) for frame_count in (9, 19)]
    frames = np.concatenate([own * std + mean for own, std, mean in zip(whitened, stds, means)])

    moments = compute_utterance_moments(gmm, [frames.astype(np.float32)], posterior_scale=1)
    actual = compute_map_deviations(moments, gmm.whitening, gmm.weights, relevance=4)
    prior_frames = np.array([[1, 1], [1, 1], [-1, -1], [-1, -1]])  # Mean 0 and variance 1.
    pooled = [np.concatenate([own, prior_frames]) for own in whitened]
    np.testing.assert_allclose(actual.mean_offsets[0], [x.mean(axis=0) for x in pooled], atol=1e-3)
    variances = np.exp(actual.log_variance_ratios[0])
    np.testing.assert_allclose(variances, [x.var(axis=0) for x in pooled], atol=1e-3)
    np.testing.assert_allclose(np.exp(actual.log_weight_ratios).ravel(), [4 / 3, 8 / 9], atol=1e-4)


def test_pca_of_vectors_matches_scikit_learn():
    rng = np.random.default_rng(0)
    vectors = (rng.normal(size=(300, 4)) * [8, 4, 2, 1]) @ rng.normal(size=(4, 50)) + 3
    vectors += rng.normal(0, 0.05, vectors.shape)
    mean, projection = fit_pca_to_vectors(vectors.astype(np.float32), 4, whitening_exponent=1)
    expected = PCA(4, whiten=True).fit_transform(vectors)
    np.testing.assert_allclose(np.abs((vectors - mean) @ projection), np.abs(expected), atol=0.02)


def test_the_residual_adds_the_cosine_of_the_discarded_dimensions():
    transforms = (
        MeanSubtraction(np.ones(4)),
        Projection(np.eye(4, 2) * [2, 5]),
        LengthNormalization(),
    )
    plda = Plda(np.zeros(2), np.eye(2), np.array([3.0, 1]))
    vectors = 1 + np.array([[1.0, 2, 3, 4], [2, -1, 0, 7]])
    counts, trials = np.ones(1), TrialIndices(np.array([0]), np.array([0]))

    def compute_score(residual_weight):
        scorer = EmbeddingScorer(transforms, plda, residual_weight)
        enrollment, test = np.split(scorer.transform_embeddings(vectors), 2)
        speaker_models = scorer.prepare_speaker_models(enrollment, counts)
        return scorer.score_trials(speaker_models, counts, test, trials).item()

    assert compute_score(10) - compute_score(0) == pytest.approx(10 * 4 / 5, abs=1e-5)


@pytest.mark.parametrize("seed", range(8))
def test_corruption_fills_a_pause_with_less_energy_than_the_speech_has(seed):
    config = SupervectorConfig(preemphasis_coefficient=0)
    energies = np.ones((250, config.filter_count), np.float32)
    energies[100:105] = 0
    corrupted = corrupt_energies(energies, config, np.random.default_rng(seed))
    assert (corrupted >= energies).all()
    assert 10**-2.4 < corrupted[100:105].mean() < 1
