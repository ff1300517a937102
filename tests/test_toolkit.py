"""The public building blocks agree with the steps and with scikit-learn."""

import pickle
import re
from pathlib import Path

import numpy as np
import pytest
import soundfile
from helpers import (
    PROJECT_ROOT,
    assert_same_scores,
    read_arrays,
    read_code_blocks,
    read_score_map,
    run_command,
    write_archive,
    write_lines,
)
from matplotlib.figure import Figure
from recipe_helpers import run_recipe
from scipy.stats import norm
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import roc_curve
from sklearn.mixture import GaussianMixture

import svkit

FRAMES = np.random.default_rng(0).normal(size=(600, 3)) + np.repeat([[0], [4]], 300, axis=0)


def test_every_export_is_importable_and_documented():
    pages = PROJECT_ROOT / "docs/python.md", PROJECT_ROOT / "docs/building-blocks.md"
    manual = "".join(page.read_text("utf-8") for page in pages)
    for name in svkit.__all__:
        assert getattr(svkit, name).__doc__, name
        assert re.search(rf"(`|svkit\.){name}\b", manual), name


def test_read_audio_matches_soundfile(voices_directory):
    path = voices_directory / "s00/0.wav"
    np.testing.assert_equal(tuple(svkit.read_audio(path)), soundfile.read(path, dtype="float32"))
    assert svkit.read_audio(path.read_bytes(), sample_rate=8000).sample_rate == 8000


def test_features_and_vad_equal_those_of_make_mfcc(corpus_directory):
    data_dir = svkit.read_data_dir(corpus_directory / "test").select_speakers(["s08"])
    stored_features = dict(svkit.iter_arrays(corpus_directory / "test/feats.scp"))
    stored_vad = read_arrays(corpus_directory / "test/vad.scp")
    recordings = dict(svkit.iter_audio(data_dir))
    assert len(recordings) == 4
    for utterance_id, audio in recordings.items():
        features = svkit.compute_mfcc(audio)
        np.testing.assert_array_equal(features, stored_features[utterance_id])
        np.testing.assert_array_equal(svkit.compute_vad(features), stored_vad[utterance_id])


def test_fbank_equals_that_of_make_fbank(small_data_directory, voices_directory):
    run_command("make_fbank", small_data_directory)
    expected = read_arrays(small_data_directory / "feats.scp")["s00-0"]
    np.testing.assert_array_equal(svkit.compute_fbank(voices_directory / "s00/0.wav"), expected)


@pytest.mark.parametrize("options", [{"num_cep": 13}, {"num_ceps": 99}, {"frame_shift": -1}])
def test_invalid_option_is_named(voices_directory, options):
    with pytest.raises(svkit.InputError, match=next(iter(options))):
        svkit.compute_mfcc(voices_directory / "s00/0.wav", **options)


def test_detect_speech_returns_seconds(voices_directory):
    samples, sample_rate = soundfile.read(voices_directory / "s00/0.wav")
    segments = svkit.detect_speech((np.pad(samples, 3 * sample_rate), sample_rate))
    assert segments[0, 0] == pytest.approx(3, abs=0.3)
    assert segments[-1, 1] == pytest.approx(3 + len(samples) / sample_rate, abs=0.3)


def test_gmm_densities_match_scikit_learn():
    gmm = svkit.DiagonalGmm(4).fit(FRAMES)
    reference = GaussianMixture(4, covariance_type="diag")
    reference.weights_, reference.means_ = gmm.weights_, gmm.means_
    reference.precisions_cholesky_ = gmm.covariances_**-0.5
    np.testing.assert_allclose(
        gmm.score_samples(FRAMES), reference.score_samples(FRAMES), atol=1e-4
    )
    np.testing.assert_allclose(
        gmm.predict_proba(FRAMES), reference.predict_proba(FRAMES), atol=1e-4
    )


def test_map_adaptation_matches_the_closed_form():
    ubm = svkit.DiagonalGmm(2).fit(FRAMES)
    prior_means, frames = ubm.means_.copy(), FRAMES[280:330] + 0.5
    posteriors = ubm.predict_proba(frames)
    expected = (posteriors.T @ frames + 5 * prior_means) / (posteriors.sum(axis=0)[:, None] + 5)
    np.testing.assert_allclose(ubm.adapt(frames, relevance=5).means_, expected, atol=1e-4)
    np.testing.assert_array_equal(ubm.means_, prior_means)


@pytest.mark.parametrize(
    ("estimator", "method_name"),
    [(svkit.DiagonalGmm(3, max_iter=2), "score_samples"), (svkit.PldaScorer(2), "transform")],
)
def test_estimator_follows_scikit_learn_conventions(estimator, method_name):
    with pytest.raises(NotFittedError):
        getattr(clone(estimator), method_name)(FRAMES)
    fitted = clone(estimator).fit(FRAMES, np.arange(len(FRAMES)) // 20)
    assert fitted.get_params() == estimator.get_params()
    restored_method = getattr(pickle.loads(pickle.dumps(fitted)), method_name)
    np.testing.assert_array_equal(restored_method(FRAMES), getattr(fitted, method_name)(FRAMES))
    with pytest.raises(ValueError, match="features"):
        restored_method(FRAMES[:, :2])


def test_plda_scores_equal_those_of_the_steps():
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(24, 1, 8)) + rng.normal(0, 0.5, (24, 5, 8))
    for subset, speakers in {"background": range(20), "test": range(20, 24)}.items():
        table = {f"s{s}-{index}": vectors[s, index] for s in speakers for index in range(5)}
        write_archive(subset, "xvector.scp", table)
    write_lines("config.yaml", ["system: vectors", "training: {calibrate: false}"])
    svkit.write_trials("trials", [("s20", "s21-0"), ("s21", "s21-0")])
    run_command("train", "--config", "config.yaml", "background", "model")
    run_command("enroll", "model", "test", "speakers")
    run_command("score", "model", "speakers", "test", "trials", "scores")
    scorer = svkit.PldaScorer().fit(vectors[:20].reshape(-1, 8), np.repeat(range(20), 5))
    scores = scorer.score_pairs(vectors[20:22], vectors[21, :1])
    np.testing.assert_allclose(scores[:, 0], list(read_score_map("scores").values()), atol=1e-3)


def test_embeddings_of_one_speaker_are_closest(trained_system_directory, voices_directory):
    paths = [voices_directory / name for name in ("s08/0.wav", "s08/1.wav", "s09/0.wav")]
    first, same_speaker, other_speaker = svkit.extract_embeddings(trained_system_directory, paths)
    assert first @ same_speaker > first @ other_speaker


def test_trials_and_scores_round_trip():
    trials = [("ann", "b-1", False), ("张三", "a-1", True)]
    svkit.write_trials("trials", trials)
    assert svkit.read_trials("trials") == trials
    scores = {("ann", "b-1"): -0.25, ("张三", "a-1"): 3.5}
    svkit.write_scores("scores", scores)
    assert svkit.read_scores("scores") == scores


def test_id_with_white_space_is_refused_before_writing():
    with pytest.raises(svkit.InputError, match="white space"):
        svkit.write_scores("scores", {("ann lee", "a-1"): 1})
    assert not Path("scores").exists()


def test_written_data_dir_is_valid(voices_directory):
    paths = {f"s00-{index}": voices_directory / f"s00/{index}.wav" for index in (1, 0)}
    svkit.write_data_dir("data", {"wav.scp": paths, "utt2spk": dict.fromkeys(paths, "s00")})
    assert "2 utterances of 1 speaker" in run_command("validate_data_dir", "data").stdout
    assert svkit.read_data_dir("data").spk2utt == {"s00": ["s00-0", "s00-1"]}


def test_det_curve_matches_scikit_learn():
    targets = np.arange(400) < 100
    scores = np.random.default_rng(0).normal(size=400) + 2 * targets
    axes = Figure().add_subplot()
    line = svkit.plot_det(axes, scores, targets, label="system", fa_range=(1, 50))
    fa, true_acceptance, _ = roc_curve(targets, scores, drop_intermediate=False)
    points = norm.cdf(line.get_xydata())[::-1]
    np.testing.assert_allclose(points, np.column_stack([fa, 1 - true_acceptance]), atol=1e-3)
    assert line.get_label() == "system"
    assert norm.cdf(axes.get_xlim()) == pytest.approx([0.01, 0.5])


def test_documented_dtsv_example_gives_the_scores_of_the_recipe():
    settings = "protocol: {synthetic_speakers: 8, speaker_sizes: [8], pooled_sizes: [16]}"
    run_recipe("cids", f"--config {write_lines('small.yaml', settings)} --stop-stage 4 --nj 1")
    Path("conf").symlink_to(PROJECT_ROOT / "egs/cids/conf")
    (example,) = read_code_blocks("docs/building-blocks.md", "python")
    exec(example, {})
    assert_same_scores("exp/synthetic/I/scores/dtsv", "dtsv_scores", tolerance=1e-4)
