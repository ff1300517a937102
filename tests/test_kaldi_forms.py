"""Kaldi's calling forms, .conf files and data utilities. No test here needs Kaldi itself."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import read_arrays, run_command, run_failing_command, write_data_dir, write_lines
from hypothesis import given
from hypothesis import strategies as st

from svkit.config import FeatureConfig, VadConfig
from svkit.data.data_dir import DataDir
from svkit.data.subsets import select_subset, split_into_jobs
from svkit.errors import InputError
from svkit.io.config_file import read_settings
from svkit.io.tables import read_table


def create_data_dir(utterance_counts):
    """Return speakers a, b, ... with utterances a0, a1, ..., b0, ..."""
    utt2spk = {
        f"{speaker_id}{index}": speaker_id
        for speaker_id, count in zip("abcdefghij", utterance_counts)
        for index in range(count)
    }
    return DataDir(Path("data"), {"utt2spk": utt2spk})


def get_feature_dimension(directory):
    return read_arrays(directory / "feats.scp")["s00-0"].shape[1]


def test_conf_file_sets_feature_and_vad_options():
    text = (
        "\ufeff# Telephone speech.\r\n--sample-frequency=8000.0 \r\n--num-ceps=12\r\n\r\n"
        "--num_ceps=20 # The last one counts.\r\n--snip-edges=F\r\n--use-energy\r\n"
        "--energy-floor=0.0\r\n--allow-downsample=true\r\n--vad-proportion-threshold=.12"
    )
    settings = read_settings([write_lines("any.name", text)])
    assert settings.features == FeatureConfig(sample_frequency=8000, num_ceps=20, snip_edges=False)
    assert settings.vad == VadConfig(proportion_threshold=0.12)


@pytest.mark.parametrize(
    ("line", "expected_text"),
    [
        ("--htk-compat=true", "--htk-compat cannot be"),
        ("--vtln-map=ark:warps", "--vtln-map is not supported"),
        ("--num-ceps=many", "--num-ceps cannot be"),
        ("--num-ceps 20", "expected one --option=value"),
    ],
)
def test_conf_file_error_names_the_line_and_the_option(line, expected_text):
    with pytest.raises(InputError, match=f"mfcc.conf:2: .*{expected_text}"):
        read_settings([write_lines("mfcc.conf", ["--dither=0", line])])


def test_kaldi_form_uses_the_default_conf_and_both_directories(small_data_directory):
    write_lines("conf/mfcc.conf", ["--num-ceps=20"])
    options = ["--nj", 1, "--cmd", "utils/run.pl --mem 4G", "--write-utt2num-frames", "false"]
    run_command("make_mfcc", *options, small_data_directory, "exp/make_mfcc", "mfcc")
    assert get_feature_dimension(small_data_directory) == 20
    assert Path(read_table(Path("small/feats.scp"))["s00-0"]).parent == Path("mfcc").resolve()
    assert "make_mfcc: made" in Path("exp/make_mfcc/feats_small.log").read_text()
    assert not Path("small/utt2num_frames").exists()


def test_plain_form_reports_that_it_ignores_the_default_conf(small_data_directory):
    write_lines("conf/mfcc.conf", ["--num-ceps=20"])
    assert "conf/mfcc.conf is not read" in run_command("make_mfcc", small_data_directory).stderr
    assert get_feature_dimension(small_data_directory) == 13


def test_second_data_directory_is_not_a_log_directory(small_data_directory):
    shutil.copytree(small_data_directory, "second")
    run_command("make_mfcc", small_data_directory, "second")
    assert get_feature_dimension(Path("second")) == 13
    assert "typo: error" in run_failing_command("make_mfcc", "small", "typo", "second")


def test_feature_directory_keeps_only_current_archives(small_data_directory):
    shutil.copytree(small_data_directory, "other/small")
    run_command("make_mfcc", "other/small", "log", "mfcc")
    run_command("make_mfcc", "small", "log", "mfcc")
    file_count = len(list(Path("mfcc").iterdir()))
    run_command("make_fbank", "small", "log", "mfcc")
    assert len(list(Path("mfcc").iterdir())) == file_count
    assert [get_feature_dimension(Path(name)) for name in ("small", "other/small")] == [23, 13]


def test_deleted_feature_directory_is_rebuilt(small_data_directory):
    run_command("make_mfcc", small_data_directory, "log", "mfcc")
    shutil.rmtree("mfcc")
    run_command("make_mfcc", small_data_directory, "log", "mfcc")
    assert get_feature_dimension(small_data_directory) == 13


def test_fix_data_dir_leaves_new_features_unchanged(small_data_directory):
    run_command("make_mfcc", small_data_directory)
    run_command("fix_data_dir", small_data_directory)
    assert "is up to date" in run_command("make_mfcc", small_data_directory).stderr


def test_vad_step_records_its_settings_with_the_features(small_data_directory):
    write_lines("conf/vad.conf", ["--vad-energy-threshold=5.5"])
    run_command("make_mfcc", small_data_directory, "log", "mfcc")
    run_command("compute_vad_decision", small_data_directory, "log", "mfcc")
    assert '"energy_threshold":5.5' in Path("small/feats.json").read_text()


@pytest.mark.parametrize(
    ("arguments", "expected_text"),
    [
        (["make_mfcc", "--cmd", "queue.pl --mem 4G", "data"], "--cluster"),
        (["make_mfcc", "--compress", "true", "data"], "--compress"),
        (["compute_cmvn_stats", "--two-channel", "data"], "option --two-channel is not supported"),
        (["copy_data_dir", "--validate-opts", "x", "a", "b"], "--validate-opts"),
        (["combine_data", "--extra-files", "utt2age alignments", "a", "b"], '"alignments"'),
        (["subset_data_dir", "--first", "--last", "a", 1, "b"], "--first and --last"),
    ],
)
def test_unsupported_option_is_refused_by_name(arguments, expected_text):
    assert expected_text in run_failing_command(*arguments)


def test_validation_accepts_kaldi_flags(small_data_directory):
    flags = ["--no-text", "--no-feats", "--no-spk-sort", "--non-print"]
    assert "no errors" in run_command("validate_data_dir", *flags, small_data_directory).stdout


# The expected ids are the output of Kaldi's subset_data_dir.sh and split_data.sh.
@pytest.mark.parametrize(
    ("method", "per_speaker", "count", "expected_ids"),
    [
        ("spread", False, 5, "a3 c0 d2 d4 e2"),
        ("last", False, 2, "e1 e2"),
        ("speakers", False, 6, "a0 a1 a2 a3 a4 a5 a6 c0 c1"),
        ("spread", True, 2, "a0 a3 b0 c0 c1 d0 d2 e0 e1"),
    ],
)
def test_subset_is_kaldis_choice(method, per_speaker, count, expected_ids):
    data_dir = create_data_dir([7, 1, 2, 5, 3])
    subset = select_subset(data_dir, count, method, per_speaker=per_speaker)
    assert list(subset.utt2spk) == expected_ids.split()


def test_job_split_is_kaldis_choice():
    parts = split_into_jobs(create_data_dir([7, 1, 2, 5, 3]), 3, per_utterance=False)
    assert [part[0] for part in parts] == ["a0", "c0", "e0"]


@given(st.lists(st.integers(1, 9), min_size=1, max_size=10), st.integers(1, 10), st.booleans())
def test_job_split_is_a_partition_without_empty_parts(counts, job_count, per_utterance):
    data_dir = create_data_dir(counts)
    job_count = min(job_count, len(counts))
    parts = split_into_jobs(data_dir, job_count, per_utterance=per_utterance)
    assert len(parts) == job_count
    assert all(parts)
    assert [key for part in parts for key in part] == list(data_dir.utt2spk)


def test_shortest_subset_compares_lengths_as_numbers():
    files = {"a-1": "1.wav", "a-2": "2.wav", "b-1": "3.wav"}
    write_data_dir("data", files, utt2num_frames={"a-1": 100, "a-2": 99, "b-1": 20})
    run_command("subset_data_dir", "--shortest", "data", 2, "subset")
    assert list(read_table(Path("subset/utt2spk"))) == ["a-2", "b-1"]


def test_split_data_with_a_number_writes_job_directories(small_data_directory):
    run_command("split_data", small_data_directory, 3)
    run_command("split_data", "--per-utt", small_data_directory, 4)
    assert list(read_table(Path("small/split3/2/wav.scp"))) == ["s01-0", "s01-1"]
    assert list(read_table(Path("small/split4utt/4/wav.scp"))) == ["s02-1"]
    assert "from 3 speakers" in run_failing_command("split_data", small_data_directory, 4)
    assert not Path("4").exists()


def test_suffixed_copy_names_its_originals(small_data_directory):
    run_command("copy_data_dir", "--utt-suffix", "-reverb", small_data_directory, "copy")
    assert read_table(Path("copy/utt2uniq"))["s00-0-reverb"] == "s00-0"
    assert read_table(Path("copy/utt2spk"))["s00-0-reverb"] == "s00"


@pytest.mark.parametrize(
    ("options", "expected_output"),
    [([], "b x 1\nb  a 3\n"), (["--exclude"], "a b 2\n"), (["-f", 2], "a b 2\n")],
)
def test_filter_scp_keeps_lines_verbatim(options, expected_output):
    write_lines("ids", ["b ignored", "absent"])
    write_lines("table", ["b x 1", "a b 2", "b  a 3"])
    assert run_command("filter_scp", *options, "ids", "table").stdout == expected_output


@pytest.mark.parametrize(
    ("options", "expected_output"),
    [
        (["-f", "1"], "x y b c\n"),
        (["-f", "-2"], "x y z c\n"),
        (["--permissive", "-f", "2-"], "a z c\n"),
    ],
)
def test_apply_map_replaces_the_selected_fields(options, expected_output):
    write_lines("map", ["a x y", "b z"])
    write_lines("table", ["a b c"])
    assert run_command("apply_map", *options, "map", "table").stdout == expected_output


def test_apply_map_names_an_unmapped_field():
    write_lines("map", ["a x"])
    write_lines("table", ["a", "c"])
    assert 'table:2: error: "c"' in run_failing_command("apply_map", "map", "table")


def test_cmvn_statistics_cover_all_frames_of_a_speaker(small_data_directory):
    run_command("make_mfcc", small_data_directory)
    run_command("compute_cmvn_stats", small_data_directory, "log", "cmvn")
    features = read_arrays("small/feats.scp")
    frames = np.vstack([features["s01-0"], features["s01-1"]], dtype=np.float64)
    expected = [[*frames.sum(axis=0), len(frames)], [*(frames**2).sum(axis=0), 0]]
    np.testing.assert_allclose(read_arrays("small/cmvn.scp")["s01"], expected, rtol=1e-6)
