"""The programs in utils/ that validate, edit and create data directories and trial lists."""

import shutil
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
import soundfile
from helpers import read_arrays, run_command, run_failing_command, run_shell, write_lines

from svkit.io.tables import read_table


class TrialRow(NamedTuple):
    model_id: str
    test_id: str
    label: str


def append_text(path, text):
    write_lines(path, path.read_text() + text)


def replace_text(path, old_text, new_text):
    write_lines(path, path.read_text().replace(old_text, new_text))


def generate_trial_rows(data_directory, *options):
    run_command("make_trials", *options, data_directory, data_directory, "trials")
    return [TrialRow(*line.split()) for line in Path("trials").read_text().splitlines()]


@pytest.fixture
def inconsistent_directory(small_data_directory):
    """Has a conflicting line, an utterance without audio, and the reverse, and lacks a gender."""
    replace_text(small_data_directory / "utt2spk", "s00-1 s00\n", "")
    append_text(small_data_directory / "utt2spk", "no-audio s00\ns00-0 other\n")
    write_lines(small_data_directory / "spk2gender", ["s00 f", "s01 m"])
    return small_data_directory


@pytest.fixture
def discovered_directory(voices_directory):
    """Two female speakers and one male, each with two recordings of two utterances."""
    for speaker_id, sex in (("s00", "F"), ("s01", "M"), ("s02", "F")):
        for index in range(4):
            recording_index, utterance_index = divmod(index, 2)
            path = Path(f"audio/{sex}/{speaker_id}/take {recording_index}/{utterance_index}.WAV")
            path.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(voices_directory / speaker_id / f"{index}.wav", path)
    pattern = "{gender}/{speaker}/{recording}/{utterance}.wav"
    run_command("make_data_dir", "--pattern", pattern, "audio", "discovered")
    return Path("discovered")


def test_validation_lists_every_error_at_once(small_data_directory):
    append_text(small_data_directory / "utt2spk", "s00-0 other\nno-audio s00\n")
    replace_text(small_data_directory / "wav.scp", "s01/0.wav", "missing.wav")
    write_lines(small_data_directory / "spk2gender", ["s00 f", "s01 m", "s02 x"])
    message = run_failing_command("validate_data_dir", small_data_directory)
    for expected_text in ("utt2spk:7", '"no-audio"', "wav.scp:3", "spk2gender:3"):
        assert expected_text in message


def test_fix_reports_each_dropped_entry(inconsistent_directory):
    report = run_command("fix_data_dir", inconsistent_directory).stdout
    for expected_text in ('"no-audio"', '"s00-1" from wav.scp', '"s02-0"', '"s02-1"', "utt2spk:7"):
        assert expected_text in report


def test_fix_leaves_a_valid_directory(inconsistent_directory):
    run_command("fix_data_dir", inconsistent_directory)
    assert read_table(inconsistent_directory / "spk2utt") == {"s00": "s00-0", "s01": "s01-0 s01-1"}
    run_command("validate_data_dir", inconsistent_directory)


def test_fix_backs_up_the_previous_tables(inconsistent_directory):
    previous_text = (inconsistent_directory / "utt2spk").read_text()
    run_command("fix_data_dir", inconsistent_directory)
    assert (inconsistent_directory / ".backup/utt2spk").read_text() == previous_text


def test_fix_is_idempotent(inconsistent_directory):
    run_command("fix_data_dir", inconsistent_directory)
    report = run_command("fix_data_dir", inconsistent_directory).stdout
    assert report == f"{inconsistent_directory}: kept 3 of 3 utterances\n"
    assert [path.name for path in inconsistent_directory.glob(".*")] == [".backup"]


def test_fix_never_empties_a_directory(small_data_directory):
    write_lines(small_data_directory / "utt2spk", ["other s00"])
    assert "nothing was changed" in run_failing_command("fix_data_dir", small_data_directory)
    assert len(read_table(small_data_directory / "wav.scp")) == 6


@pytest.mark.parametrize(
    ("options", "expected_ids"),
    [
        ([3], "s01-0 s01-1 s02-1"),
        (["--first", 3], "s00-0 s00-1 s01-0"),
        (["--per-spk", 1], "s00-0 s01-0 s02-0"),
        (["--per-spk", 9], "s00-0 s00-1 s01-0 s01-1 s02-0 s02-1"),
        (["--spk-list", "speakers"], "s01-0 s01-1"),
        (["--utt-list", "utterances"], "s02-1"),
    ],
)
def test_subset_selects_the_expected_utterances(small_data_directory, options, expected_ids):
    write_lines("speakers", "s01\r\n")
    write_lines("utterances", "s02-1 s02")
    run_command("subset_data_dir", small_data_directory, *options, "output")
    for table_name in ("utt2spk", "wav.scp"):
        assert list(read_table(Path("output", table_name))) == expected_ids.split()


def test_a_prefixed_copy_combines_with_its_original(small_data_directory):
    run_command("make_mfcc", small_data_directory)
    prefix_options = ["--utt-prefix", "x-", "--spk-prefix", "x-"]
    run_command("copy_data_dir", *prefix_options, small_data_directory, "copy")
    run_command("combine_data", "combined", small_data_directory, "copy")
    assert "12 utterances of 6 speakers" in run_command("validate_data_dir", "combined").stdout
    features = read_arrays("combined/feats.scp")
    np.testing.assert_array_equal(features["x-s00-0"], features["s00-0"])


def test_combine_rejects_an_id_with_conflicting_values(small_data_directory):
    run_command("copy_data_dir", "--spk-prefix", "y", small_data_directory, "conflicting")
    message = run_failing_command("combine_data", "output", small_data_directory, "conflicting")
    assert "conflicting/utt2spk:1" in message


def test_combine_refuses_to_overwrite_an_input(small_data_directory):
    message = run_failing_command("combine_data", small_data_directory, small_data_directory)
    assert "its own input" in message


def test_an_edited_output_is_backed_up_before_it_is_replaced(small_data_directory):
    run_command("copy_data_dir", small_data_directory, "output")
    write_lines("output/utt2spk", ["edited x"])
    write_lines("output/spk2age", ["x 9"])
    run_command("subset_data_dir", small_data_directory, 2, "output")
    assert read_table(Path("output/.backup/utt2spk")) == {"edited": "x"}
    assert read_table(Path("output/.backup/spk2age")) == {"x": "9"}
    assert "2 utterances" in run_command("validate_data_dir", "output").stdout


def test_utt2spk_and_spk2utt_convert_through_pipes(small_data_directory):
    script = "utt2spk_to_spk2utt.py <utt2spk | tee groups | spk2utt_to_utt2spk.py"
    result = run_shell(script, small_data_directory)
    assert result.stdout == (small_data_directory / "utt2spk").read_text()
    assert read_table(small_data_directory / "groups")["s01"] == "s01-0 s01-1"


def test_utt2dur_matches_the_audio_files(small_data_directory):
    run_command("get_utt2dur", small_data_directory)
    wav_scp = read_table(small_data_directory / "wav.scp")
    utt2dur = read_table(small_data_directory / "utt2dur")
    expected_durations = {key: soundfile.info(path).duration for key, path in wav_scp.items()}
    assert {key: float(text) for key, text in utt2dur.items()} == pytest.approx(expected_durations)


def test_pattern_fields_become_tables(discovered_directory):
    assert read_table(discovered_directory / "spk2gender") == {"s00": "f", "s01": "m", "s02": "f"}
    assert read_table(discovered_directory / "utt2reco")["s01-take_1-0"] == "s01-take_1"


def test_a_pattern_that_matches_no_file_is_an_error(voices_directory):
    options = ["--pattern", "{speaker}.wav"]
    message = run_failing_command("make_data_dir", *options, voices_directory, "output")
    assert "no file matches" in message


@pytest.mark.parametrize(
    ("options", "expected_count"),
    [
        ([], 12 * 11),
        (["--same-sex"], 8 * 7 + 4 * 3),
        (["--across-recordings"], 12 * 10),
        (["--sample", 20], 20),
    ],
)
def test_trials_are_the_eligible_pairs_with_correct_labels(
    discovered_directory, options, expected_count
):
    utt2spk = read_table(discovered_directory / "utt2spk")
    rows = generate_trial_rows(discovered_directory, *options)
    assert len(set(rows)) == expected_count
    for row in rows:
        assert row.model_id != row.test_id
        assert (row.label == "target") == (utt2spk[row.model_id] == utt2spk[row.test_id])


def test_half_of_a_trial_sample_is_targets(discovered_directory):
    rows = generate_trial_rows(discovered_directory, "--sample", 20)
    assert [row.label for row in rows].count("target") == 10


def test_the_seed_determines_a_trial_sample(discovered_directory):
    rows = generate_trial_rows(discovered_directory, "--sample", 20)
    assert generate_trial_rows(discovered_directory, "--sample", 20) == rows
    assert generate_trial_rows(discovered_directory, "--sample", 20, "--seed", 1) != rows


def test_new_recipe_refuses_an_existing_directory(small_data_directory):
    assert "exists" in run_failing_command("svkit", "new-recipe", small_data_directory)
