"""The verifier's commands and its Python interface."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
import soundfile
import soxr
from helpers import call_command, run_command, run_failing_command
from sounds import generate_non_speech_sounds

from svkit import InputError, InvalidAudioError, NoDecision, UnknownSpeakerError, Verifier, train
from svkit.verifier import encoding_cache
from svkit.workflows import decisions


@pytest.fixture
def list_recordings(voices_directory):
    def list_speaker_recordings(speaker_id, indices=range(4)):
        return [voices_directory / speaker_id / f"{index}.wav" for index in indices]

    return list_speaker_recordings


@pytest.fixture
def verifier(system_directory, list_recordings):
    """./system, with the speaker s08 enrolled as ann and s09 as bob."""
    verifier = Verifier(system_directory)
    verifier.enroll("ann", *list_recordings("s08"))
    verifier.enroll("bob", *list_recordings("s09"))
    return verifier


def test_verify_accepts_the_speaker_with_status_0(verifier, voices_directory):
    output = run_command(
        "svkit", "verify", "system", "ann", voices_directory / "s08/5.wav", "--json"
    )
    result = json.loads(output.stdout)
    assert result["decision"] == "accept"
    assert result["score"] > result["threshold"]
    assert 1 < result["speech_seconds"] < 2.2


def test_verify_rejects_an_impostor_with_status_1(verifier, voices_directory):
    result = call_command("svkit", "verify", "system", "ann", voices_directory / "s11/5.wav")
    assert (result.status, result.stderr) == (1, "")


def test_identify_names_an_enrolled_speaker(verifier, voices_directory):
    output = run_command("svkit", "identify", "system", voices_directory / "s08/5.wav", "--json")
    assert json.loads(output.stdout)["speaker"] == "ann"


def test_non_speech_gets_no_decision(verifier):
    soundfile.write("hum.wav", generate_non_speech_sounds()["50 Hz hum"], 16000)
    assert "no decision" in run_failing_command("svkit", "verify", "system", "ann", "hum.wav")
    assert "no decision" in run_failing_command("svkit", "enroll", "system", "cy", "hum.wav")


def test_removed_speaker_is_neither_listed_nor_named(verifier, voices_directory):
    recording = voices_directory / "s08/5.wav"
    run_command("svkit", "remove", "system", "ann")
    listed = json.loads(run_command("svkit", "speakers", "system", "--json").stdout)
    assert [entry["speaker"] for entry in listed] == ["bob"]
    with pytest.raises(UnknownSpeakerError, match='"ann" is not enrolled'):
        verifier.verify("ann", recording)
    result = call_command("svkit", "identify", "system", recording)
    assert result.status == 1
    assert result.stdout.startswith("nobody")


def copy_speaker_directories(voices_directory, speaker_count):
    for index in range(speaker_count):
        shutil.copytree(voices_directory / f"s0{index}", f"speech/person {index}")


def test_training_on_five_speakers_writes_one_private_directory(voices_directory):
    copy_speaker_directories(voices_directory, 5)
    summary = run_command("svkit", "train", "speech", "system", "--fa", 2).stdout
    assert "too few speakers to estimate 2 % FA" in summary
    assert sorted(path.name for path in Path().iterdir()) == ["speech", "system"]
    for path in (Path("system"), *Path("system").iterdir()):
        assert path.stat().st_mode & 0o77 == 0, path
    assert "exists already" in run_failing_command("svkit", "train", "speech", "system")


def test_failed_training_leaves_nothing(voices_directory):
    copy_speaker_directories(voices_directory, 4)
    with pytest.raises(InputError, match="needs 5 training speakers"):
        train("speech", "system", nj=1)
    assert [path.name for path in Path().iterdir()] == ["speech"]


def test_incremental_enrollment_equals_one_enrollment(verifier, list_recordings, voices_directory):
    recordings = list_recordings("s08")
    assert "only" in verifier.enroll("incremental", recordings[0]).warnings[0]
    enrollment = verifier.enroll("incremental", *recordings)
    assert enrollment.recordings == 4
    assert enrollment.warnings == ("1 of the recordings are enrolled already, and count once",)
    claims = [(name, voices_directory / "s08/6.wav") for name in ("ann", "incremental")]
    expected, actual = verifier.verify_many(claims)
    assert actual.score == pytest.approx(expected.score, abs=1e-4)


def test_replace_discards_the_previous_enrollment(verifier, list_recordings):
    assert verifier.enroll("ann", *list_recordings("s08", [0]), replace=True).recordings == 1


def test_recordings_of_different_people_get_a_warning(verifier, list_recordings):
    recordings = list_recordings("s08", [0, 1]) + list_recordings("s09", [0, 1])
    assert "different people" in verifier.enroll("mixed", *recordings).warnings[0]
    assert verifier.enroll("single", *list_recordings("s08")).warnings == ()
    assert "another person" in verifier.enroll("single", *list_recordings("s09", [0])).warnings[0]


def test_any_name_is_safe(system_directory, voices_directory):
    paths_before = set(Path().rglob("*"))
    names = ["../x", "张三", "a b", "'; DROP TABLE voiceprints; --", "A", "a", "\x1b[2J"]
    for name in names:
        result = run_command("svkit", "enroll", "system", name, voices_directory / "s08/0.wav")
        assert "\x1b" not in result.stdout
    assert [entry.speaker for entry in Verifier("system").speakers()] == sorted(names)
    assert set(Path().rglob("*")) == paths_before


@pytest.mark.parametrize(("speaker_id", "is_target"), [("s08", True), ("s10", False)])
def test_encodings_and_arrays_agree(verifier, voices_directory, speaker_id, is_target):
    path = voices_directory / speaker_id / "5.wav"
    samples, sample_rate = soundfile.read(path)
    soundfile.write("24-bit.wav", samples, sample_rate, "PCM_24")
    soundfile.write("lossless.flac", soundfile.read(path, dtype="int16")[0], sample_rate)
    soundfile.write("48k.wav", soxr.resample(samples, sample_rate, 48000), 48000)
    lossless = [
        path,
        "24-bit.wav",
        "lossless.flac",
        (samples, sample_rate),
        (samples / 8, sample_rate),
    ]
    results = verifier.verify_many(("ann", audio) for audio in [*lossless, "48k.wav"])
    assert {result.accepted for result in results} == {is_target}
    assert np.ptp([result.score for result in results[: len(lossless)]]) < 1e-2


@pytest.mark.parametrize("convert", [str, Path.read_bytes, soundfile.read])
def test_batch_encodes_a_shared_recording_once(verifier, voices_directory, monkeypatch, convert):
    paths = [voices_directory / "s08/5.wav", voices_directory / "s09/5.wav"]
    claims = [(speaker, convert(path)) for speaker in ("ann", "bob") for path in paths]
    expected = [verifier.verify(*claim) for claim in claims]
    create_test = Mock(wraps=decisions.create_test)
    monkeypatch.setattr(decisions, "create_test", create_test)
    assert verifier.verify_many(claims) == expected
    assert create_test.call_count == len(paths)
    monkeypatch.setattr(encoding_cache, "_MAX_CACHED_SECONDS", 0)
    assert verifier.verify_many(claims) == expected
    assert create_test.call_count == len(paths) + len(claims)


@pytest.mark.parametrize("use_file", [True, False])
def test_batch_detects_new_content_in_a_reused_file_or_buffer(verifier, voices_directory, use_file):
    buffer = np.zeros(24000)

    def generate_claims():
        for speaker_id in ("s08", "s09"):
            buffer[:], sample_rate = soundfile.read(voices_directory / speaker_id / "5.wav", 24000)
            soundfile.write("reused.wav", buffer, sample_rate)
            yield "ann", "reused.wav" if use_file else (buffer, sample_rate)

    target, impostor = verifier.verify_many(generate_claims())
    assert target.score > impostor.score


def test_batch_returns_no_decision_as_a_falsy_item(verifier):
    (result,) = verifier.verify_many([("ann", (np.zeros(16000), 16000))])
    assert isinstance(result, NoDecision)
    assert not result


@pytest.mark.parametrize(
    ("audio", "expected_message"),
    [
        ((np.zeros(8000), 8000), "8000 Hz, below the model's 16000 Hz"),
        (np.zeros(8000), "array and its sample rate"),
    ],
)
def test_invalid_audio_is_refused(verifier, audio, expected_message):
    with pytest.raises(InvalidAudioError, match=expected_message):
        verifier.verify("ann", audio)


def test_identification_threshold_exceeds_the_verification_threshold(verifier, voices_directory):
    recording = voices_directory / "s08/5.wav"
    assert verifier.identify(recording).threshold > verifier.verify("ann", recording).threshold


def test_threads_share_one_verifier(system_directory, list_recordings, voices_directory):
    verifier = Verifier(system_directory)

    def enroll_and_score(index):
        verifier.enroll(str(index), *list_recordings(f"s{8 + index % 6:02d}"))
        ranking = verifier.identify(voices_directory / "s08/5.wav", top=99).ranking
        return dict(ranking)[str(index)]

    with ThreadPoolExecutor(6) as pool:
        scores = list(pool.map(enroll_and_score, range(12)))
    np.testing.assert_allclose(scores[:6], scores[6:], atol=1e-4)
