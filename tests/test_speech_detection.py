"""The speech detector, on synthetic speech and on sounds that are not speech."""

import numpy as np
import pytest
import soundfile
import soxr
from helpers import CORPORA_DIRECTORY, requires_data
from scipy import ndimage
from sounds import generate_non_speech_sounds

from svkit.features import speech_detection
from svkit.features.morphology import apply_dilation, apply_erosion, apply_opening
from svkit.features.speech_detection import detect_speech, measure_speech_duration
from svkit.features.synthesis import SAMPLE_RATE


def detect_speech_seconds(samples, sample_rate):
    return measure_speech_duration(detect_speech(samples, sample_rate), sample_rate)


@pytest.mark.parametrize("radius", [0, 1, 2, 6, 12])
def test_morphological_filters_match_scipy(radius):
    values = np.random.default_rng(radius).random((60, 3))
    size = (2 * radius + 1, 1)
    np.testing.assert_array_equal(
        apply_dilation(values, radius), ndimage.maximum_filter(values, size, mode="nearest")
    )
    np.testing.assert_array_equal(
        apply_erosion(values, radius), ndimage.minimum_filter(values, size, mode="nearest")
    )
    np.testing.assert_array_equal(
        apply_opening(values, radius), ndimage.grey_opening(values, size, mode="constant", cval=-1)
    )


@pytest.mark.parametrize(
    ("sample_rate", "seconds", "seed"), [(16000, 3, 100), (8000, 6, 101), (16000, 0.5, 102)]
)
def test_non_speech_sounds_have_no_speech(sample_rate, seconds, seed):
    false_detections = [
        name
        for name, samples in generate_non_speech_sounds(sample_rate, seconds, seed).items()
        if len(detect_speech(np.rint(samples * 32768), sample_rate))
    ]
    assert false_detections == []


@pytest.mark.parametrize("sample_count", [0, 1, 700])
def test_audio_shorter_than_a_syllable_has_no_segments(speech_samples, sample_count):
    assert detect_speech(speech_samples[8000:][:sample_count], SAMPLE_RATE).shape == (0, 2)


@pytest.mark.parametrize("sample_rate", [4000, 8000, 11025, 16000, 44100])
def test_most_of_a_synthetic_utterance_is_speech(speech_samples, sample_rate):
    seconds = len(speech_samples) / SAMPLE_RATE
    samples = soxr.resample(speech_samples, SAMPLE_RATE, sample_rate)
    assert 0.7 * seconds < detect_speech_seconds(samples, sample_rate) <= seconds


@pytest.mark.parametrize("name", ["tone", "chord", "white noise", "60 Hz hum"])
def test_a_loud_sound_next_to_speech_is_outside_the_segments(speech_samples, name):
    sound = generate_non_speech_sounds(SAMPLE_RATE, 1, 0)[name] * np.abs(speech_samples).max()
    segments = detect_speech(np.concatenate([sound, speech_samples, sound]), SAMPLE_RATE)
    assert segments.min() >= len(sound)
    assert segments.max() <= len(sound) + len(speech_samples)
    assert np.diff(segments).sum() > 0.9 * np.diff(detect_speech(speech_samples, SAMPLE_RATE)).sum()


def test_segments_do_not_depend_on_the_block_size(speech_samples, monkeypatch):
    expected = detect_speech(speech_samples, SAMPLE_RATE)
    monkeypatch.setattr(speech_detection, "_FRAMES_PER_BLOCK", 7)
    np.testing.assert_array_equal(detect_speech(speech_samples, SAMPLE_RATE), expected)


@requires_data("corpora/an4")
def test_single_words_of_an4_are_speech():
    paths = sorted((CORPORA_DIRECTORY / "an4").glob("wav/*/*/an*.flac"))
    words = [path for path in paths if soundfile.info(path).duration <= 1]
    assert len(words) > 20
    durations = [detect_speech_seconds(*soundfile.read(path, dtype="int16")) for path in words]
    assert min(durations) >= 0.15
