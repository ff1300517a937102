"""The leakage audit of steps/check_trials.py, on modified copies of the an4 protocol."""

import shutil
from pathlib import Path

import pytest
import soundfile
from helpers import (
    CORPORA_DIRECTORY,
    SHARED_DIRECTORY,
    requires_data,
    run_command,
    run_failing_command,
)

pytestmark = requires_data("protocols/an4")

PROTOCOL_DIRECTORY = Path("protocol")
CHECK_TRIALS_COMMAND = (
    "check_trials",
    *("--audio-root", CORPORA_DIRECTORY),
    *("--background", PROTOCOL_DIRECTORY / "background"),
    *(PROTOCOL_DIRECTORY / name for name in ("enroll", "test", "trials")),
    "output",
)


@pytest.fixture(autouse=True)
def copy_protocol(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    source_directory = SHARED_DIRECTORY / "protocols/an4"
    # These tables would have to be updated for every added utterance.
    ignore = shutil.ignore_patterns("spk2utt", "spk2gender")
    shutil.copytree(
        source_directory, PROTOCOL_DIRECTORY, ignore=ignore, copy_function=shutil.copyfile
    )


def append_line(relative_path, line):
    with (PROTOCOL_DIRECTORY / relative_path).open("a", encoding="utf-8") as file:
        print(line, file=file)


def add_utterance(subset, utterance_id, audio_path):
    speaker_id, _ = utterance_id.split("-")
    append_line(f"{subset}/wav.scp", f"{utterance_id} {audio_path}")
    append_line(f"{subset}/utt2spk", f"{utterance_id} {speaker_id}")


def test_repeated_trial_is_counted_once():
    append_line("trials", "fash fash-cen1 target")
    assert "1 repeated trials were counted once" in run_command(*CHECK_TRIALS_COMMAND).stderr
    assert len(Path("output/trials").read_text().splitlines()) == 9306


@pytest.mark.parametrize("sample_range", [slice(None), slice(3001, 15000)])
def test_copy_of_enrollment_audio_is_rejected(sample_range):
    enrollment_path = CORPORA_DIRECTORY / "an4/wav/an4_clstk/fash/an251-fash-b.flac"
    samples, sample_rate = soundfile.read(enrollment_path, dtype="int16")
    soundfile.write("copy.wav", samples[sample_range], sample_rate)
    add_utterance("test", "fash-new", Path("copy.wav").absolute())
    append_line("trials", "fash fash-new target")
    expected_message = 'trials:9307: error: the test "fash-new" repeats or overlaps "fash-an251"'
    assert expected_message in run_failing_command(*CHECK_TRIALS_COMMAND)


@pytest.mark.parametrize(
    ("utterance_id", "expected_message"),
    [("fash-x", "are in the background"), ("zed-x", "shares audio")],
)
def test_test_audio_in_background_is_rejected(utterance_id, expected_message):
    add_utterance("background", utterance_id, "an4/wav/an4_clstk/fash/cen1-fash-b.flac")
    assert expected_message in run_failing_command(*CHECK_TRIALS_COMMAND)


@pytest.mark.parametrize(
    ("trial_line", "expected_message"),
    [
        ("mblw fash-cen1 target", "contradict utt2spk"),
        ("fash nobody target", '"nobody" is not an utterance'),
    ],
)
def test_invalid_trial_is_rejected_without_output(trial_line, expected_message):
    append_line("trials", trial_line)
    message = run_failing_command(*CHECK_TRIALS_COMMAND)
    assert "trials:9307" in message
    assert expected_message in message
    assert not Path("output").exists()
