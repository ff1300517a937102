"""Audio without speech, invalid entries and missing labels in folds, cohorts and adaptation."""

import importlib.util
from pathlib import Path

import numpy as np
import pytest
import soundfile
from helpers import read_arrays, run_command, write_archive, write_data_dir, write_lines
from tiny_network import write_tiny_network

from svkit import Verifier
from svkit.systems.serialization import load_model

SAMPLE_RATE = 16000


def write_noise(path, seconds):
    samples = np.random.default_rng(0).normal(0, 0.1, seconds * SAMPLE_RATE)
    soundfile.write(path, samples, SAMPLE_RATE)
    return Path(path).absolute()


def generate_arrays(shape):
    """Return {utterance id: array} for 6 speakers with 4 utterances each."""
    rng = np.random.default_rng(0)
    return {f"s{s}-{i}": rng.normal(20, 1, shape) for s in range(6) for i in range(4)}


def test_a_fold_may_hold_out_all_the_speech_of_a_block(voices_directory):
    files = {f"s0{s}-{i}": voices_directory / f"s0{s}/{i}.wav" for s in range(6) for i in range(3)}
    # Each long noise ends a block, so the second block has noise of s00 and speech of s01 alone.
    long_noise, short_noise = write_noise("long.wav", 36), write_noise("short.wav", 1)
    files |= {"s00-8": long_noise, "s00-9": short_noise, "s01-9": long_noise}
    # Speakers of one sex are held out together, which puts s00 and s01 in different folds.
    spk2gender = {f"s0{s}": "f" if s in (0, 2) else "m" for s in range(6)}
    write_data_dir("data", files, spk2gender=spk2gender)
    run_command("train", "data", "model")
    assert load_model(Path("model")).threshold.speaker_count == 6


def test_a_cohort_data_directory_skips_audio_without_speech(system_directory, voices_directory):
    files = {"a-1": voices_directory / "s09/0.wav", "a-2": write_noise("noise.wav", 2)}
    update = Verifier(system_directory).add_cohort(write_data_dir("data", files))
    assert update.added_recordings == 1
    assert update.warnings == ('skipped "a-2", which holds no speech',)


def test_a_cohort_data_directory_needs_no_utt2spk(system_directory, small_data_directory):
    (small_data_directory / "utt2spk").unlink()
    assert Verifier(system_directory).add_cohort(small_data_directory).added_recordings == 6


@pytest.mark.skipif(
    not importlib.util.find_spec("onnxruntime"), reason="onnxruntime is not installed"
)
def test_extract_embeddings_needs_no_utt2spk(small_data_directory):
    (small_data_directory / "utt2spk").unlink()
    network_path = write_tiny_network("tiny.onnx")
    run_command("extract_embeddings", "--extractor", network_path, small_data_directory, "out")
    assert len(read_arrays("out/xvector.scp")) == 6


def test_adaptation_skips_an_invalid_embedding():
    write_archive("data", "xvector.scp", generate_arrays(8) | {"s0-9": np.full(8, np.nan)})
    result = run_command("train", "--system", "vectors", "--adapt", "data", "--skip-bad", "model")
    assert load_model(Path("model")).summary.adaptation_count == 24
    assert "skipped 1 unusable" in result.stderr


def test_adaptation_with_skip_bad_reads_features_without_vad():
    write_archive("data", "feats.scp", generate_arrays((60, 4)))
    run_command("train", "--system", "ivector", "--adapt", "data", "--skip-bad", "data", "model")
    assert load_model(Path("model")).summary.adaptation_count == 24


def test_choose_sizes_runs_again_when_the_vad_settings_change():
    write_archive("data", "feats.scp", generate_arrays((60, 4)))
    protocol = "protocol: {speaker_sizes: [2], pooled_sizes: [2]}"
    for threshold in 5, 10:
        write_lines("settings", [protocol, f"vad: {{energy_threshold: {threshold}}}"])
        result = run_command("choose_sizes", "--config", "settings", "data", "sizes")
    assert "up to date" not in result.stderr
