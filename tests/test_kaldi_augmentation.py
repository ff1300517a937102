"""Speed perturbation, and augmentation with recorded noise and impulse responses."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
from helpers import (
    read_arrays,
    requires_program,
    run_command,
    run_failing_command,
    run_shell,
    write_data_dir,
    write_lines,
)

from svkit.io.tables import read_table

SAMPLE_RATE = 16_000


def read_utterance(directory, utterance_id):
    return soundfile.read(read_table(Path(directory, "wav.scp"))[utterance_id])[0]


def write_tone(path, frequency, seconds, sample_rate=SAMPLE_RATE):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    times = np.arange(round(seconds * sample_rate)) / sample_rate
    soundfile.write(path, 0.1 * np.sin(2 * np.pi * frequency * times), sample_rate)
    return path


@pytest.fixture
def tone_directory():
    """One utterance, a-1: a 400 Hz tone of 2 s."""
    return write_data_dir("data", {"a-1": write_tone("tone.wav", 400, 2)}, text={"a-1": "la"})


@pytest.fixture
def response_path():
    """rirs/room.wav: a delayed peak and a decaying tail."""
    response = np.random.default_rng(0).normal(0, 0.05, 800) * np.logspace(0, -3, 800)
    response[20] = 0.5
    Path("rirs").mkdir()
    soundfile.write("rirs/room.wav", response, SAMPLE_RATE)
    return Path("rirs/room.wav")


def test_speed_perturbation_changes_tempo_pitch_and_ids(tone_directory):
    run_command("perturb_data_dir_speed", "0.8", tone_directory, "slow")
    samples = read_utterance("slow", "sp0.8-a-1")
    assert len(samples) == 2.5 * SAMPLE_RATE
    assert abs(np.fft.rfft(samples)).argmax() / 2.5 == 320
    expected_values = {"utt2spk": "sp0.8-a", "utt2uniq": "a-1", "utt2dur": "2.5", "text": "la"}
    for table_name, value in expected_values.items():
        assert read_table(Path("slow", table_name)) == {"sp0.8-a-1": value}


def test_speed_perturbation_of_segments_can_keep_the_speakers(tone_directory):
    write_lines("data/wav.scp", ["recording tone.wav"])
    write_lines("data/segments", ["a-1 recording 0.5 1.5"])
    run_command("perturb_data_dir_speed", "--include-spk-prefix", "false", 2, "data", "fast")
    assert len(read_utterance("fast", "a-1-sp2")) == SAMPLE_RATE / 2
    assert read_table(Path("fast/utt2spk")) == {"a-1-sp2": "a"}


def test_background_noise_is_resampled_and_looped_at_the_requested_snr(tone_directory):
    write_tone("musan/noise/hum.wav", 1000, 0.5, sample_rate=8000)
    options = ["--utt-suffix", "noise", "--bg-snrs", "10", "--bg-noise-dir", "musan"]
    run_command("augment_data_dir", *options, tone_directory, "noisy")
    magnitudes = abs(np.fft.rfft(read_utterance("noisy", "a-1-noise")[-SAMPLE_RATE:]))
    assert 20 * np.log10(magnitudes[400] / magnitudes[1000]) == pytest.approx(10, abs=0.1)
    assert read_table(Path("noisy/utt2spk")) == {"a-1-noise": "a"}


def test_augmented_speech_keeps_the_clean_vad(small_data_directory, response_path):
    """The sequence of Kaldi's sre16/v2, which removes the directory that the step wrote."""
    write_lines("rir_list", [f"--rir-id 1 --room-id 1 {response_path}"])
    write_lines("conf/vad.conf", ["--vad-energy-threshold=9"])
    run_command("make_mfcc", "small", "log", "mfcc")
    run_command("compute_vad_decision", "small", "log", "mfcc")
    run_command("reverberate_data_dir", "--rir-set-parameters", "0.5, rir_list", "small", "reverb")
    run_command("copy_data_dir", "--utt-suffix", "-reverb", "reverb", "reverb.new")
    shutil.rmtree("reverb")
    shutil.move("reverb.new", "reverb")
    run_command("make_mfcc", "reverb", "log", "mfcc")
    run_command("combine_data", "combined", "small", "reverb")
    run_command("validate_data_dir", "combined")
    decisions = read_arrays("combined/vad.scp")
    np.testing.assert_array_equal(decisions["s00-0-reverb"], decisions["s00-0"])


def test_stale_copy_never_reads_the_audio_of_a_later_run(tone_directory):
    run_command("perturb_data_dir_speed", "0.9", tone_directory, "output")
    run_command("copy_data_dir", "output", "copy")
    run_command("perturb_data_dir_speed", "1.1", tone_directory, "output")
    assert "cannot read" in run_failing_command("validate_data_dir", "copy")


def test_replications_are_numbered_from_the_original(tone_directory, response_path):
    options = ["--num-replications", 2, "--include-original-data", "true"]
    run_command("reverberate_data_dir", "--rir-set-parameters", "rirs", *options, "data", "copies")
    assert list(read_table(Path("copies/utt2spk")).values()) == ["rvb0-a", "rvb1-a", "rvb2-a"]
    original = read_utterance("data", "a-1")
    np.testing.assert_array_equal(read_utterance("copies", "rvb0-a-1"), original)


@requires_program("wav-reverberate")
@pytest.mark.parametrize(
    ("arguments", "kaldi_options"),
    [
        (
            "reverberate_data_dir --rir-set-parameters rirs",
            "--impulse-response=rirs/room.wav",
        ),
        (
            "augment_data_dir --fg-noise-dir noises --fg-snrs 5 --fg-interval 1",
            "--additive-signals=noises/a.wav,noises/a.wav --snrs=5,5 --start-times=0,1.75",
        ),
    ],
)
def test_mixing_matches_kaldi(tone_directory, response_path, arguments, kaldi_options):
    write_tone("noises/a.wav", 1000, 0.75)
    run_command(*arguments.split(), tone_directory, "output")
    run_shell(f"wav-reverberate --shift-output=true {kaldi_options} tone.wav kaldi.wav", ".")
    expected, _ = soundfile.read("kaldi.wav")
    np.testing.assert_allclose(read_utterance("output", "a-1"), expected, atol=3e-4)


@pytest.mark.parametrize(
    ("arguments", "expected_text"),
    [
        ("perturb_data_dir_speed 3", "the speed factor must be a number in [0.5, 2]"),
        ("augment_data_dir --utt-suffix noise", "--bg-noise-dir or --fg-noise-dir"),
        ("augment_data_dir --bg-noise-dir data --bg-snrs 5,10", "--bg-snrs must be"),
        ("augment_data_dir --bg-noise-dir data --speed 0.9", "cannot be combined"),
        ("reverberate_data_dir --rir-set-parameters absent", "absent: error"),
    ],
)
def test_invalid_option_is_reported(tone_directory, arguments, expected_text):
    assert expected_text in run_failing_command(*arguments.split(), tone_directory, "output")
