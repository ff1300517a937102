"""Every system, through train.py, enroll.py and score.py."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import (
    assert_same_scores,
    compute_eer_percent,
    read_arrays,
    read_score_map,
    run_command,
    run_failing_command,
    write_archive,
    write_data_dir,
    write_lines,
)
from sklearn.metrics.pairwise import cosine_similarity

from svkit import Verifier
from svkit.systems.registry import SYSTEMS

AUDIO_AND_FEATURE_SYSTEMS = [
    "default", "accurate", "gmm-ubm", "ivector", "csv", "dtsv", "cohort", "tnorm",
]  # fmt: skip


def evaluate_system(corpus_directory, *training_options):
    """Train, enroll and score in ./exp; return the score file."""
    run_command("train", *training_options, corpus_directory / "background", "exp/model")
    run_command("enroll", "exp/model", corpus_directory / "enroll", "exp/speakers")
    return score_trials(corpus_directory, corpus_directory / "trials", "exp/scores")


def score_trials(corpus_directory, trials_path, output_path):
    test_directory = corpus_directory / "test"
    run_command("score", "exp/model", "exp/speakers", test_directory, trials_path, output_path)
    return Path(output_path)


def write_embeddings(subset, speaker_indices, utterance_count, dimension=16):
    """Write embeddings/SUBSET, with Gaussian speakers far from the origin."""
    rng = np.random.default_rng(len(subset))
    speaker_means = np.random.default_rng(0).normal(size=(40, dimension)) + 100
    vectors = {
        f"s{speaker:02d}-{subset}{index}": speaker_means[speaker] + rng.normal(0, 0.5, dimension)
        for speaker in speaker_indices
        for index in range(utterance_count)
    }
    return write_archive(Path("embeddings", subset), "xvector.scp", vectors)


@pytest.fixture
def embedding_corpus():
    write_embeddings("background", range(30), 6)
    enrollment_directory = write_embeddings("enroll", range(30, 40), 3)
    test_directory = write_embeddings("test", range(30, 40), 4)
    run_command("make_trials", enrollment_directory, test_directory, "embeddings/trials")
    return Path("embeddings")


@pytest.mark.parametrize("system_name", AUDIO_AND_FEATURE_SYSTEMS)
def test_system_separates_speakers_and_scores_each_trial_independently(
    corpus_directory, voices_directory, system_name
):
    is_calibrated = system_name != "accurate"  # Calibrating four streams is slow.
    config_path = write_lines("config.yaml", f"training: {{calibrate: {is_calibrated}}}")
    scores_path = evaluate_system(
        corpus_directory, "--system", system_name, "--config", config_path
    )
    assert compute_eer_percent(corpus_directory / "trials", scores_path) < 20
    trial_lines = (corpus_directory / "trials").read_text().splitlines()
    subset_path = write_lines("trial_subset", trial_lines[::-29])
    subset_scores_path = score_trials(corpus_directory, subset_path, "exp/subset_scores")
    assert_same_scores(subset_scores_path, scores_path, 1e-4)
    if is_calibrated:
        run_command("make_verifier", "exp/model", "exp/speakers", "exp/system")
        result = Verifier("exp/system").verify("s08", voices_directory / "s09/5.wav")
        assert result.score == pytest.approx(read_score_map(scores_path)["s08", "s09-5"], abs=1e-4)


def test_unknown_system_is_refused_with_the_known_names(corpus_directory):
    message = run_failing_command(
        "train", "--system", "xvector", corpus_directory / "test", "model"
    )
    assert all(name in message for name in SYSTEMS)


def test_speaker_gmm_methods_differ_only_in_normalization(corpus_directory):
    config_path = write_lines("config.yaml", "training: {calibrate: no}")
    evaluate_system(corpus_directory, "--system", "cohort", "--config", config_path)
    test_directory, trials_path = corpus_directory / "test", corpus_directory / "trials"
    run_command("score_gmm", "exp/model", "exp/speakers", test_directory, trials_path, "methods")
    scores = {
        path.name: np.reshape(list(read_score_map(path).values()), (6, 24))
        for path in Path("methods").iterdir()
    }
    assert np.ptp(scores["csv"] - scores["dtsv"], axis=0).max() < 1e-4
    is_best_speaker = scores["csv"] == scores["csv"].max(axis=0)
    np.testing.assert_array_equal(scores["identification"] > 0, is_best_speaker)
    frame_counts = [vad.sum() for vad in read_arrays(test_directory / "vad.scp").values()]
    np.testing.assert_allclose(scores["csv_total"], scores["csv"] * frame_counts, rtol=1e-6)
    assert_same_scores("methods/cohort", "exp/scores", 1e-5)


def test_features_that_differ_from_the_model_are_refused(corpus_directory, small_data_directory):
    run_command("train_diag_ubm", corpus_directory / "background", "ubm")
    config_path = write_lines("config.yaml", "features: {num_ceps: 12}")
    run_command("make_mfcc", "--config", config_path, small_data_directory)
    message = run_failing_command("enroll", "ubm", small_data_directory, "speakers")
    assert "num_ceps is 12 here and 13 there" in message
    foreign_directory = write_archive("foreign", "feats.scp", {"a-1": np.full((50, 7), 20)})
    message = run_failing_command("enroll", "ubm", foreign_directory, "speakers")
    assert "it has 7 dimensions, and the model expects 13" in message


def test_extracted_ivectors_work_in_the_vectors_system(corpus_directory):
    run_command("train_diag_ubm", corpus_directory / "background", "ubm")
    run_command("train_ivector_extractor", "ubm", corpus_directory / "background", "extractor")
    for subset in ("background", "enroll", "test"):
        run_command(
            "extract_ivectors", "extractor", corpus_directory / subset, f"ivectors/{subset}"
        )
    shutil.copy(corpus_directory / "trials", "ivectors")
    scores_path = evaluate_system(Path("ivectors"), "--system", "vectors")
    assert compute_eer_percent("ivectors/trials", scores_path) < 20


@pytest.mark.parametrize("scorer", ["kind: plda", "kind: cosine, lda_dimension: 8"])
def test_trained_scorer_separates_precomputed_embeddings(embedding_corpus, scorer):
    config_path = write_lines("config.yaml", f"system: vectors\nscorer: {{{scorer}}}")
    scores_path = evaluate_system(embedding_corpus, "--config", config_path)
    assert compute_eer_percent(embedding_corpus / "trials", scores_path) < 10


def test_cosine_scorer_is_plain_cosine_similarity(embedding_corpus):
    rng = np.random.default_rng(0)
    for subset in ("enroll", "test"):
        keys = read_arrays(embedding_corpus / subset / "xvector.scp")
        vectors = {key: rng.normal(1, 1, 16) for key in keys}
        write_archive(embedding_corpus / subset, "xvector.scp", vectors)
    settings = ["system: vectors", "scorer: {kind: cosine}", "training: {calibrate: false}"]
    scores_path = evaluate_system(
        embedding_corpus, "--config", write_lines("config.yaml", settings)
    )
    enrollments = read_arrays(embedding_corpus / "enroll/xvector.scp")
    tests = read_arrays(embedding_corpus / "test/xvector.scp")
    scores = read_score_map(scores_path)
    assert len(scores) == 400
    for (speaker, test_id), score in scores.items():
        unit_vectors = [v / np.linalg.norm(v) for k, v in enrollments.items() if speaker in k]
        expected = cosine_similarity([np.mean(unit_vectors, axis=0)], [tests[test_id]]).item()
        assert score == pytest.approx(expected, abs=1e-5)


def test_few_training_embeddings_reduce_the_dimension():
    data_directory = write_embeddings("background", range(5), 4, dimension=200)
    result = run_command("train", "--system", "vectors", data_directory, "model")
    assert "support only 10 dimensions" in result.stderr


@pytest.mark.parametrize(
    ("speaker_count", "utterance_count", "expected_message"),
    [(3, 9, "needs 5 training speakers; there are 3"), (20, 1, "2 or more utterances each")],
)
def test_insufficient_training_data_names_the_minimum(
    speaker_count, utterance_count, expected_message
):
    data_directory = write_embeddings("background", range(speaker_count), utterance_count)
    message = run_failing_command("train", "--system", "vectors", data_directory, "model")
    assert expected_message in message


def test_held_out_speakers_are_excluded_from_the_models_that_score_them():
    """Embeddings of pure noise can be separated only by a scorer that was trained on them."""
    rng = np.random.default_rng(0)
    vectors = {f"s{s:02d}-{i}": rng.normal(size=200) for s in range(24) for i in range(6)}
    data_directory = write_archive("noise", "xvector.scp", vectors)
    message = run_failing_command("train", "--system", "vectors", data_directory, "model")
    assert "held-out speakers score no higher than impostors" in message


def test_augmented_copies_are_not_counted_as_held_out_speakers(corpus_directory):
    run_command("augment_data_dir", "--speed", 0.9, corpus_directory / "background", "augmented")
    run_command("make_mfcc", "augmented")
    log = run_command("train", "--system", "gmm-ubm", "augmented", "model").stderr
    assert "trained on 16 speakers" in log
    assert "from 8 held-out speakers" in log


def test_each_step_decodes_each_file_once(voices_directory, monkeypatch):
    decode_log = Path("decode.log").absolute()
    monkeypatch.setenv("DECODE_LOG", str(decode_log))
    commands = {
        f"{path.parent.name}-{path.stem}": f"echo >>$DECODE_LOG; cat {path} |"
        for path in sorted(voices_directory.glob("s0[0-4]/[0-2].wav"))
    }
    write_data_dir("data", commands)
    write_lines("trials", [f"s00 {test_id}" for test_id in commands])
    for arguments in (
        ["train", "data", "model"],
        ["enroll", "model", "data", "speakers"],
        ["score", "model", "speakers", "data", "trials", "scores"],
        ["extract_ivectors", "model", "data", "ivectors"],
    ):
        decode_log.write_text("")
        run_command(*arguments, "--allow-commands")
        assert len(decode_log.read_text()) == len(commands), arguments[0]


def test_skip_bad_leaves_out_audio_that_fails_during_scoring(
    trained_system_directory, voices_directory
):
    files = {f"s08-{index}": voices_directory / f"s08/{index}.wav" for index in range(3)}
    write_data_dir("clean", files)
    write_data_dir("damaged", files | {"s08-1a": "missing.wav", "s09-0": "missing.wav"})
    write_lines("clean_trials", [f"s08 {test_id}" for test_id in files])
    write_lines("trials", [f"{m} s08-{t}" for m in ("s08", "s09") for t in ("0", "1", "1a", "2")])
    model = trained_system_directory
    run_command("enroll", model, "clean", "clean_speakers")
    run_command("score", model, "clean_speakers", "clean", "clean_trials", "expected_scores")
    assert run_failing_command("enroll", model, "damaged", "speakers").count("missing.wav") == 2
    run_command("enroll", "--skip-bad", model, "damaged", "speakers")
    run_command("score", "--skip-bad", model, "speakers", "damaged", "trials", "scores")
    assert read_score_map("scores") == pytest.approx(read_score_map("expected_scores"), abs=1e-4)
    assert len(Path("scores.skipped").read_text().splitlines()) == 5
