"""The utilities on directories as Kaldi's recipes leave them."""

import unicodedata
from pathlib import Path

import numpy as np
import pytest
import soundfile
from helpers import (
    read_score_map,
    run_command,
    run_failing_command,
    write_archive,
    write_data_dir,
    write_lines,
)

from svkit.config import AudioOptions, VadConfig
from svkit.data.audio_scan import scan_utterances
from svkit.data.data_dir_reading import read_data_dir
from svkit.data.datasets import open_feature_dataset
from svkit.io.tables import read_table
from svkit.runtime.parallel import start_workers

UTTERANCE_IDS = [f"a-{index}" for index in range(10)]


@pytest.fixture
def directory():
    return write_data_dir("data", {key: f"{key}.wav" for key in UTTERANCE_IDS})


def list_utterances(directory):
    return list(read_table(Path(directory, "utt2spk")))


def test_transcripts_ranges_and_commands_keep_their_bytes(directory):
    values_by_table = {
        "text": [" 你好,世界", ' "yes"', "", " a;b,  c"],
        "feats.scp": [" /a.ark:5[0:99,0:9]", " /a.ark:5[:,0:9]"],
        "wav.scp": [" wav-reverberate --snrs='1,2' --start-times=\"0,1\" a.wav - |"],
    }
    expected_texts = {}
    for name, values in values_by_table.items():
        lines = [key + values[index % len(values)] for index, key in enumerate(UTTERANCE_IDS)]
        expected_texts[name] = write_lines(directory / name, lines).read_bytes()
    run_command("fix_data_dir", directory)
    run_command("copy_data_dir", directory, "copy")
    assert {name: Path("copy", name).read_bytes() for name in expected_texts} == expected_texts


@pytest.mark.parametrize(
    ("table_name", "expected_count"),
    [("utt2snr", 10), ("utt2uniq", 10), ("vad.scp", 10), ("text", 3), ("utt2lang", 3)],
)
def test_only_the_tables_that_kaldi_requires_drop_utterances(directory, table_name, expected_count):
    write_lines(directory / table_name, [f"{key} x" for key in UTTERANCE_IDS[:3]])
    run_command("fix_data_dir", directory)
    assert len(list_utterances(directory)) == expected_count


def test_an_utterance_without_frames_is_dropped(directory):
    write_lines(directory / "utt2num_frames", [f"{u} {n}" for n, u in enumerate(UTTERANCE_IDS)])
    run_command("fix_data_dir", directory)
    assert list_utterances(directory) == UTTERANCE_IDS[1:]


def test_a_repair_that_would_drop_everything_shows_both_tables(directory):
    write_lines(directory / "utt2dur", ["r-0 1", "r-1 1"])
    message = run_failing_command("fix_data_dir", directory)
    assert '2 of its 2 ids are not in data/utt2spk: "r-0"' in message
    assert '10 of its 10 ids are not in data/utt2dur: "a-0"' in message


@pytest.mark.parametrize(
    ("options", "expected_indices"), [([], [1, 4, 6, 9]), (["--per-spk"], [0, 2, 4, 6])]
)
def test_a_subset_has_the_utterances_that_kaldi_picks(directory, options, expected_indices):
    run_command("subset_data_dir", *options, directory, 4, "subset")
    assert list_utterances("subset") == [UTTERANCE_IDS[index] for index in expected_indices]


def test_one_id_in_two_unicode_forms_joins_the_tables():
    write_data_dir("data", {"é-1": "a.wav"}, utt2spk={unicodedata.normalize("NFD", "é-1"): "s"})
    assert "kept 1 of 1" in run_command("fix_data_dir", "data").stdout


def test_combined_segments_have_real_ends():
    soundfile.write("a.wav", np.zeros(24000), 16000)
    write_data_dir("whole", {"a-1": "a.wav"})
    write_data_dir("cut", {"r": "a.wav"}, segments={"b-1": "r 0.5 -1"}, utt2spk={"b-1": "b"})
    run_command("combine_data", "both", "whole", "cut")
    assert read_table(Path("both/segments")) == {"a-1": "a-1 0.0 1.5", "b-1": "r 0.5 1.5"}


@pytest.fixture
def feature_directory():
    """Two seconds of features, at a frame shift of 20 ms."""
    frames = np.random.default_rng(0).normal(20, 3, (100, 4))
    directory = write_archive("features", "feats.scp", {"a-1": frames})
    write_lines(directory / "frame_shift", "0.02\n")
    return directory


def test_frame_shift_sets_the_duration_of_features(feature_directory):
    (utterance,) = open_feature_dataset(feature_directory, VadConfig()).create_loader(["a-1"])()
    with start_workers(1) as workers:
        scan = scan_utterances(read_data_dir(feature_directory), AudioOptions(), workers)
    assert utterance.seconds == scan.usable["a-1"].seconds == 2


def test_frame_shift_is_kept(feature_directory):
    run_command("copy_data_dir", "--utt-prefix", "x", feature_directory, "copy")
    run_command("combine_data", "both", "copy", feature_directory)
    run_command("subset_data_dir", "both", 1, "subset")
    assert Path("subset/frame_shift").read_text() == "0.02\n"


def test_different_frame_shifts_are_not_combined(feature_directory):
    run_command("copy_data_dir", "--utt-prefix", "x", feature_directory, "copy")
    write_lines("copy/frame_shift", "0.01\n")
    assert "frame_shift" in run_failing_command("combine_data", "both", "copy", feature_directory)


def test_skip_bad_leaves_out_and_counts_a_nan_vector():
    rng = np.random.default_rng(0)
    vectors = {
        f"s{speaker}-{index}": mean + rng.normal(size=4)
        for speaker, mean in enumerate(rng.normal(0, 3, (8, 4)))
        for index in range(5)
    }
    vectors["s1-1"][0] = np.nan
    write_archive("data", "xvector.scp", vectors)
    training_arguments = ["train", "data", "model", "--system", "vectors"]
    assert "NaN" in run_failing_command(*training_arguments)
    assert "skipped 1 unusable" in run_command(*training_arguments, "--skip-bad").stderr
    write_lines("trials", ["s1 s1-0 target", "s1 s1-1 target", "s1 s2-0 nontarget"])
    run_command("enroll", "model", "data", "speakers", "--skip-bad")
    run_command("score", "model", "speakers", "data", "trials", "scores", "--skip-bad")
    assert list(read_score_map("scores")) == [("s1", "s1-0"), ("s1", "s2-0")]
