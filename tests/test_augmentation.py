"""augment_data_dir.py on a pure tone."""

from pathlib import Path

import numpy as np
import pytest
import soundfile
from helpers import run_command, write_data_dir

from svkit.io.tables import read_table

SAMPLE_RATE = 16000
TONE = 0.2 * np.sin(2 * np.pi * 1000 * np.arange(2 * SAMPLE_RATE) / SAMPLE_RATE)


def augment_tone(output_directory):
    """Return the samples of every recording of the augmented directory."""
    soundfile.write("tone.wav", TONE, SAMPLE_RATE)
    data_directory = write_data_dir("data", {"a-1": "tone.wav"})
    options = ["--speed=1.1", "--cut=0.9", "--effect=noise", "--effect=reverb", "--effect=channel"]
    run_command("augment_data_dir", *options, data_directory, output_directory)
    paths = read_table(Path(output_directory, "wav.scp"))
    return {key: soundfile.read(path)[0] for key, path in paths.items()}


def test_copies_form_a_valid_directory_and_name_their_original():
    augment_tone("augmented")
    assert "15 utterances of 2 speakers" in run_command("validate_data_dir", "augmented").stdout
    assert set(read_table(Path("augmented/utt2uniq")).values()) == {"a-1"}


def test_augmentation_is_repeatable():
    np.testing.assert_equal(augment_tone("first"), augment_tone("second"))


def test_speed_scales_the_frequency():
    samples = augment_tone("augmented")["sp1.1-a-1"]
    peak_frequency = np.abs(np.fft.rfft(samples)).argmax() * SAMPLE_RATE / len(samples)
    assert peak_frequency == pytest.approx(1100, abs=1)


def test_effects_change_the_signal():
    copies = augment_tone("augmented")
    snr_db = 20 * np.log10(TONE.std() / (copies["a-1-noise"] - TONE).std())
    assert 5 <= snr_db <= 20
    assert np.abs(copies["a-1-reverb"] - TONE).max() > 1e-3
    assert np.abs(copies["a-1-channel"] - TONE).max() > 1e-3
