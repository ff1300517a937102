"""The mathematics of the score of `neural`, on synthetic embeddings."""

import numpy as np
import pytest
from scipy.linalg import null_space
from sklearn.metrics import roc_auc_score
from sklearn.metrics.pairwise import cosine_similarity

from svkit.models.neural_scoring import NeuralScorer, NeuralScoringConfig

DIMENSION = 24
PLAIN_SCORER = NeuralScorer(np.empty((0, DIMENSION)))


def compute_scores(scorer, models, tests, model_seconds=9.0, test_seconds=3.0):
    model_rows = scorer.compute_model_rows(models, np.full(len(models), model_seconds))
    return model_rows @ scorer.compute_test_rows(tests, np.full(len(tests), test_seconds)).T


def draw_domain(seed, domain_axis, speaker_count=60):
    """Return (speakers, 8, DIMENSION) embeddings that share an axis, and are noisy on another."""
    rng = np.random.default_rng(seed)
    embeddings = rng.normal(size=(speaker_count, 1, DIMENSION))
    embeddings = embeddings + rng.normal(0, 0.7, (speaker_count, 8, DIMENSION))
    embeddings[..., domain_axis] = 4
    embeddings[..., domain_axis + 1] += rng.normal(0, 5, (speaker_count, 8))
    return embeddings


def adapt_scorer(background):
    labels = np.repeat(np.arange(len(background)), background.shape[1])
    return PLAIN_SCORER.adapt_to_background(background.reshape(-1, DIMENSION), labels)


def score_domain(scorer, embeddings):
    return compute_scores(scorer, embeddings[:, 1:].mean(axis=1), embeddings[:, 0])


@pytest.mark.parametrize(("seconds", "gain"), [(4.0, 1.25), (0.6, 2.0), (1e9, 1.0)])
def test_plain_score_is_the_cosine_times_the_duration_gains(seconds, gain):
    models, tests = np.random.default_rng(0).normal(size=(2, 5, DIMENSION))
    scores = compute_scores(PLAIN_SCORER, models, tests, seconds, seconds)
    np.testing.assert_allclose(scores, gain * cosine_similarity(models, tests))


def test_condition_directions_are_removed_and_penalized():
    models, tests = np.random.default_rng(0).normal(size=(2, 5, DIMENSION))
    direction = np.full((1, DIMENSION), DIMENSION**-0.5)
    config = NeuralScoringConfig(noise_seconds=0.0, condition_penalty=0.3)
    complement = null_space(direction)
    penalties = cosine_similarity(models, direction) @ cosine_similarity(direction, tests)
    expected = cosine_similarity(models @ complement, tests @ complement) - 0.3 * penalties
    scores = compute_scores(NeuralScorer(direction, config=config), models, tests)
    np.testing.assert_allclose(scores, expected)


def test_matching_background_improves_the_scores():
    scorer, embeddings = adapt_scorer(draw_domain(0, 0)), draw_domain(1, 0, 200)
    is_target = np.eye(len(embeddings)).ravel()
    plain_error, adapted_error = (
        1 - roc_auc_score(is_target, score_domain(variant, embeddings).ravel())
        for variant in (PLAIN_SCORER, scorer)
    )
    assert adapted_error < 0.7 * plain_error


def test_unlike_background_changes_no_score():
    scorer, embeddings = adapt_scorer(draw_domain(0, 0)), draw_domain(1, 10)
    embeddings[..., 0] = 0
    assert scorer.adaptation
    expected = score_domain(PLAIN_SCORER, embeddings)
    np.testing.assert_allclose(score_domain(scorer, embeddings), expected, atol=1e-12)


def test_background_of_two_speakers_is_ignored():
    assert adapt_scorer(draw_domain(0, 0, speaker_count=2)).adaptation is None


def test_background_with_one_utterance_per_speaker_is_not_whitened():
    scorer = adapt_scorer(draw_domain(0, 0)[:, :1])
    np.testing.assert_allclose(scorer.adaptation.whitening, np.eye(DIMENSION), atol=1e-12)


def test_score_does_not_depend_on_the_other_trials():
    scorer, embeddings = adapt_scorer(draw_domain(0, 0)), draw_domain(1, 0)
    expected = score_domain(scorer, embeddings)[:2, :2]
    np.testing.assert_allclose(score_domain(scorer, embeddings[:2]), expected)
