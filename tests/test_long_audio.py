"""Recordings that are encoded in parts."""

import tracemalloc

import numpy as np
import pytest
import soundfile
from helpers import read_score_map, run_command, write_data_dir, write_lines

import svkit
from svkit.data import audio_input

SAMPLE_RATE = 16000


@pytest.fixture
def read_speech(voices_directory):
    def read_speaker_samples(speaker_id, seconds):
        paths = sorted((voices_directory / speaker_id).glob("*.wav"))
        samples = np.concatenate([soundfile.read(path, dtype="int16")[0] for path in paths])
        return np.resize(samples, seconds * SAMPLE_RATE)

    return read_speaker_samples


@pytest.fixture
def verifier(system_directory, read_speech):
    verifier = svkit.Verifier(system_directory)
    verifier.enroll("ann", (read_speech("s08", 8), SAMPLE_RATE))
    return verifier


def use_short_parts(monkeypatch):
    monkeypatch.setattr(audio_input, "_MAX_UNSPLIT_SECONDS", 20)
    monkeypatch.setattr(audio_input, "_MAX_PART_SECONDS", 20)


@pytest.mark.parametrize("system", ["default", "gmm-ubm", "ivector"])
def test_parts_give_nearly_the_score_of_the_whole(
    corpus_directory, read_speech, monkeypatch, system
):
    run_command("train", "--system", system, corpus_directory / "background", "model")
    run_command("enroll", "model", corpus_directory / "enroll", "speakers")
    run_command("make_verifier", "model", "speakers", "trained")
    verifier = svkit.Verifier("trained")
    verifier.enroll("ann", (read_speech("s08", 8), SAMPLE_RATE))
    recordings = [(read_speech(speaker_id, 80), SAMPLE_RATE) for speaker_id in ("s08", "s09")]
    target, impostor = (verifier.verify("ann", audio, threshold=0) for audio in recordings)
    use_short_parts(monkeypatch)
    for audio, expected in zip(recordings, (target, impostor)):
        result = verifier.verify("ann", audio, threshold=0)
        assert result.score == pytest.approx(
            expected.score, abs=(target.score - impostor.score) / 10
        )
        assert result.speech_seconds == pytest.approx(expected.speech_seconds, rel=0.02)


def test_speech_in_the_last_part_alone_is_found(verifier, read_speech, monkeypatch):
    speech = read_speech("s08", 20)
    expected = verifier.verify("ann", (speech, SAMPLE_RATE))
    use_short_parts(monkeypatch)
    silence = np.zeros(60 * SAMPLE_RATE, np.int16)
    assert verifier.verify("ann", (np.append(silence, speech), SAMPLE_RATE)).score == expected.score
    with pytest.raises(svkit.NoDecision, match="no speech"):
        verifier.verify("ann", (silence, SAMPLE_RATE))


def test_parts_are_enrolled_as_one_recording(verifier, read_speech, monkeypatch):
    use_short_parts(monkeypatch)
    audio = read_speech("s09", 60), SAMPLE_RATE
    first = verifier.enroll("bob", audio)
    second = verifier.enroll("bob", audio)
    assert (second.recordings, second.seconds) == (1, first.seconds)
    assert 45 < first.seconds <= 60


def test_channels_that_differ_only_between_parts_are_refused(verifier, read_speech, monkeypatch):
    use_short_parts(monkeypatch)
    stereo = np.zeros((40 * SAMPLE_RATE, 2), np.int16)
    stereo[: 20 * SAMPLE_RATE, 0] = read_speech("s08", 20)
    stereo[20 * SAMPLE_RATE :, 1] = read_speech("s09", 20)
    soundfile.write("call.wav", stereo, SAMPLE_RATE)
    with pytest.raises(svkit.InvalidAudioError, match=r"call\.wav: its 2 channels contain"):
        verifier.verify("ann", "call.wav")


def test_memory_does_not_grow_with_the_duration(verifier, read_speech, monkeypatch):
    use_short_parts(monkeypatch)
    peak_bytes = []
    for seconds in (60, 480):
        soundfile.write("long.wav", read_speech("s08", seconds), SAMPLE_RATE)
        tracemalloc.start()
        verifier.verify("ann", "long.wav")
        peak_bytes.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peak_bytes[1] < peak_bytes[0] + (25 << 20)  # The samples alone would add 27 MB.


def test_steps_give_the_score_of_the_verifier(verifier, read_speech):
    soundfile.write("long.wav", read_speech("s08", 610), SAMPLE_RATE)
    write_data_dir("test", {"long": "long.wav"})
    write_lines("trials", ["ann long"])
    run_command("score", "system", "system/speakers.db", "test", "trials", "scores")
    expected = verifier.verify("ann", "long.wav").score
    assert read_score_map("scores")["ann", "long"] == pytest.approx(expected, abs=1e-4)
