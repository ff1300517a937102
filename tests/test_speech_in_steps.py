"""The steps and the verifier agree on what is speech, and score only that."""

from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr
from helpers import read_score_map, run_command, run_failing_command, write_data_dir, write_lines

from svkit.config import FeatureConfig, VadConfig
from svkit.data.audio_input import create_utterance
from svkit.data.utterance import InputSpec
from svkit.io.ark import ArchiveReader

SAMPLE_RATE = 16000


@pytest.fixture
def noise_path(tmp_path):
    path = tmp_path / "noise.wav"
    soundfile.write(path, np.random.default_rng(0).normal(0, 0.1, 3 * SAMPLE_RATE), SAMPLE_RATE)
    return path


@pytest.fixture
def score_files(trained_system_directory, corpus_directory):
    """Return a function from {test id: audio path} to the scores of all six enrolled speakers."""

    def score(files, run=run_command):
        run_command("enroll", trained_system_directory, corpus_directory / "enroll", "speakers")
        write_data_dir("test", files)
        write_lines("trials", [f"s{index:02d} {key}" for index in range(8, 14) for key in files])
        return run("score", trained_system_directory, "speakers", "test", "trials", "scores")

    return score


def read_test_scores(test_id):
    return np.array([score for pair, score in read_score_map("scores").items() if test_id in pair])


def test_enroll_refuses_a_speaker_without_speech(trained_system_directory, noise_path):
    write_data_dir("data", {"a-1": noise_path})
    assert "no speech" in run_failing_command("enroll", trained_system_directory, "data", "store")


def test_enroll_skips_noise_beside_speech(trained_system_directory, voices_directory, noise_path):
    speech = {"a-1": voices_directory / "s08/0.wav"}
    write_data_dir("data", speech | {"a-2": noise_path, "b-1": speech["a-1"]})
    result = run_command("enroll", trained_system_directory, "data", "store")
    assert "a-2" in result.stderr and "no speech" in result.stderr
    write_lines("trials", ["a a-1", "b a-1"])
    run_command("score", trained_system_directory, "store", "data", "trials", "scores")
    scores = read_score_map("scores")
    assert scores["a", "a-1"] == pytest.approx(scores["b", "a-1"], abs=1e-3)


def test_score_refuses_tests_that_all_lack_speech(score_files, noise_path):
    assert "no speech" in score_files({"x-noise": noise_path}, run_failing_command)


def test_score_rejects_and_names_a_test_without_speech(score_files, voices_directory, noise_path):
    result = score_files({"x-noise": noise_path, "x-speech": voices_directory / "s08/5.wav"})
    assert "x-noise" in result.stderr and "no speech" in result.stderr
    assert read_test_scores("x-noise").tolist() == [-30] * 6
    assert read_test_scores("x-speech")[0] > 0


def test_a_tone_and_silence_around_speech_hardly_change_its_scores(score_files, voices_directory):
    path = voices_directory / "s08/5.wav"
    samples, _ = soundfile.read(path)
    tone = np.abs(samples).max() / 2 * np.sin(np.arange(SAMPLE_RATE) * np.pi / 8)
    soundfile.write("padded.wav", np.concatenate([tone, samples, 0 * tone]), SAMPLE_RATE)
    score_files({"x-clean": path, "x-padded": "padded.wav"})
    clean = read_test_scores("x-clean")
    np.testing.assert_allclose(read_test_scores("x-padded"), clean, atol=0.1 * np.ptp(clean))


def test_a_speaker_is_recognized_without_the_upper_half_of_the_band(score_files, voices_directory):
    files = {}
    for index in range(8, 14):
        samples, _ = soundfile.read(voices_directory / f"s{index:02d}/5.wav")
        narrowband = soxr.resample(soxr.resample(samples, SAMPLE_RATE, 8000), 8000, SAMPLE_RATE)
        files[f"x-{index:02d}"] = f"{index}.wav"
        soundfile.write(f"{index}.wav", narrowband, SAMPLE_RATE)
    score_files(files)
    assert [read_test_scores(key).argmax() for key in files] == list(range(6))


def test_training_ignores_recordings_without_speech(voices_directory, tmp_path):
    # The noise is long enough to be a block of its own.
    soundfile.write("noise.wav", np.random.default_rng(0).normal(0, 0.1, 45 * 16000), SAMPLE_RATE)
    files = {f"s0{s}-{i}": voices_directory / f"s0{s}/{i}.wav" for s in range(3) for i in range(3)}
    write_data_dir("clean", files)
    write_data_dir("noisy", files | {"s02-9": tmp_path / "noise.wav"})
    write_lines("settings", ["training: {calibrate: false}"])
    run_command("train", "--config", "settings", "clean", "clean_model")
    result = run_command("train", "--config", "settings", "noisy", "noisy_model")
    assert "s02-9" in result.stderr
    with (
        np.load("clean_model/extractor.npz") as clean,
        np.load("noisy_model/extractor.npz") as noisy,
    ):
        np.testing.assert_array_equal(noisy["stream0.ubm.means"], clean["stream0.ubm.means"])


def test_make_mfcc_and_the_verifier_draw_the_same_dither(voices_directory):
    path = voices_directory / "s00/0.wav"
    write_lines("settings", ["features: {dither: 1}"])
    run_command("make_mfcc", "--config", "settings", write_data_dir("data", {"a-1": path}))
    with ArchiveReader() as archives:
        expected = archives.read_array(Path("data/feats.scp").read_text().split()[1])
    input_spec = InputSpec(
        kind="features",
        sample_rate=SAMPLE_RATE,
        features=FeatureConfig(sample_frequency=SAMPLE_RATE, dither=1),
        vad=VadConfig(),
    )
    samples = soundfile.read(path, dtype="int16")[0].astype(np.float32)
    np.testing.assert_array_equal(create_utterance(samples, input_spec, "other").values, expected)
