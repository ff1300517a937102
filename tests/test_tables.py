"""Reading valid and corrupt tables, trials, scores, settings, calibrations and archives."""

import json
import pickle
import string
from pathlib import Path

import kaldiio
import numpy as np
import pytest
from helpers import (
    build_saved_variants,
    read_arrays,
    run_command,
    run_failing_command,
    write_archive,
    write_data_dir,
    write_lines,
)
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from svkit.data.data_dir_reading import read_data_dir
from svkit.errors import InputError
from svkit.io.ark import ArchiveReader, append_array
from svkit.io.calibration_file import CalibrationFile, read_calibration_file, write_calibration_file
from svkit.io.config_file import read_settings
from svkit.io.scores import read_scores
from svkit.io.tables import read_table, write_table
from svkit.io.trials import read_trials
from svkit.runtime.backups import back_up_files

TABLE_TEXTS = {
    "wav.scp": "r1 /audio/张三.wav\nr10 /audio/b.wav\nr2 /audio/c.wav\n",
    "segments": "007 r1 0.5 1.25\n7 r10 0 -1\né r2 1 2\n",
    "utt2spk": "007 张三\n7 10\né 9\n",
    "spk2utt": "10 7\n9 é\n张三 007\n",
    "spk2gender": "10 m\n9 f\n张三 f\n",
    "utt2lang": "007 zh\n7 en\né zh\n",
}
TRIALS_TEXT = "a a-1 target\na b-1 nontarget\n张 a-1 nontarget\n"
EXPECTED_LABELS = {("a", "a-1"): True, ("a", "b-1"): False, ("张", "a-1"): False}
STORED_CALIBRATION = {"weights": [2.0], "offset": 0.5, "models": ["a"], "tests": ["b"], "format": 1}
VARIANT_NAMES = list(build_saved_variants(""))
ID_STRATEGY = st.text(string.ascii_letters + string.digits + "-_./张é", min_size=1).map(
    "u{}".format
)


def map_pairs_to_values(trials, values):
    pairs = zip(trials.models.iter_strings(), trials.tests.iter_strings())
    return dict(zip(pairs, values.tolist()))


@pytest.mark.parametrize("variant", VARIANT_NAMES)
def test_every_saved_variant_of_a_data_directory_equals_the_original(variant):
    for name, text in TABLE_TEXTS.items():
        write_lines(f"original/{name}", text)
        write_lines(f"saved/{name}", build_saved_variants(text)[variant])
    assert read_data_dir(Path("saved")).tables == read_data_dir(Path("original")).tables


@pytest.mark.parametrize("variant", VARIANT_NAMES)
def test_every_saved_variant_of_a_trial_list_is_read(variant):
    trials = read_trials(write_lines("trials", build_saved_variants(TRIALS_TEXT)[variant]))
    assert map_pairs_to_values(trials, trials.targets) == EXPECTED_LABELS


@pytest.mark.parametrize("variant", VARIANT_NAMES)
def test_every_saved_variant_of_a_score_file_is_read(variant):
    text = build_saved_variants("a b -1.5\na c 2e-3\n")[variant]
    scores = read_scores(write_lines("scores", text))
    assert map_pairs_to_values(scores.pairs, scores.values) == {("a", "b"): -1.5, ("a", "c"): 0.002}


@given(st.dictionaries(ID_STRATEGY, ID_STRATEGY, min_size=1), st.sampled_from(VARIANT_NAMES))
def test_any_table_round_trips_through_any_saved_variant(tmp_path_factory, table, variant):
    path = tmp_path_factory.getbasetemp() / "table"
    write_table(path, table)
    write_lines(path, build_saved_variants(path.read_text("utf-8"))[variant])
    assert read_table(path, field_count=1) == table


@given(st.binary(max_size=60) | st.text('ab 1,;"\t\n\r', max_size=30).map(str.encode))
def test_any_bytes_give_a_result_or_an_error_that_names_the_file(tmp_path_factory, content):
    path = tmp_path_factory.getbasetemp() / "bytes"
    path.write_bytes(content)
    for read_file in (read_table, read_trials, read_scores, lambda path: read_settings([path])):
        try:
            read_file(path)
        except InputError as error:
            assert error.path == path


@pytest.mark.parametrize(
    "text",
    [
        "1 a a-1\n0 a b-1\n0 张 a-1\n",
        "a a-1 1\na b-1 0\n张 a-1 0\n",
        "Test,Note,Model,Label\na-1,x,a,TRUE\nb-1,y z,a,FALSE\na-1,x,张,FALSE\n",
        "sep=;\nmodel;test;label\na;a-1;Target\na;b-1;NonTarget\n张;a-1;nontarget\n",
        "My trials\n\nmodel,test,label,note\na,a-1,1,x\na,b-1,0,x\n张,a-1,0,x\n",
        TRIALS_TEXT + TRIALS_TEXT,
    ],
)
def test_trial_list_layouts_are_detected(text):
    trials = read_trials(write_lines("trials", text))
    assert map_pairs_to_values(trials, trials.targets) == EXPECTED_LABELS


def test_decimal_commas_are_parsed():
    scores = read_scores(write_lines("scores", "a;x;1,629\na;y;-0,5\n"))
    assert scores.values.tolist() == [1.629, -0.5]


def test_a_comma_that_could_separate_thousands_is_rejected():
    with pytest.raises(InputError, match="not a finite number"):
        read_scores(write_lines("scores", "a;x;1,629\n"))


def test_an_ambiguous_trial_list_needs_the_columns_option():
    path = write_lines("trials", "1 a 0\n0 b 1\n")
    with pytest.raises(InputError, match="--columns"):
        read_trials(path)
    assert read_trials(path, "label,test,model").targets.tolist() == [True, False]


@pytest.mark.parametrize(
    ("table_name", "content", "expected_message"),
    [
        ("utt2spk", b"a-1 a\na-1 b\n", 'utt2spk:2: error: "a-1" is both "a" and "b"'),
        ("utt2spk", b"a-1 a\na-2\n", 'utt2spk:2: error: "a-2" has no value'),
        ("utt2spk", b"a-1 a\na-2 \xe9\n", "utt2spk:2: error: this is not UTF-8"),
        ("utt2spk", "a-1 a\n".encode("utf-16"), "utt2spk:1: error: this is not UTF-8"),
        ("utt2spk", b"", "utt2spk: error: this table is empty"),
        ("utt2spk", b"a-1 a\n", 'wav.scp:2: error: 1 of its 2 ids are not in data/utt2spk: "a-2"'),
        (
            "segments",
            b"a-1 a-1 2 1\na-2 a-2 0 1\n",
            'segments:1: error: "a-1": the segment runs from 2 s to 1 s',
        ),
        ("segments", b"a-1 r 0 1\na-2 a-2 0 1\n", 'recordings that wav.scp lacks: "r"'),
        ("spk2utt", b"a a-1\n", "disagrees with utt2spk"),
    ],
)
def test_an_invalid_table_is_reported_and_left_unchanged(table_name, content, expected_message):
    data_directory = write_data_dir("data", {"a-1": "x.wav", "a-2": "y.wav"})
    (data_directory / table_name).write_bytes(content)
    original_files = {path: path.read_bytes() for path in data_directory.iterdir()}
    assert expected_message in run_failing_command("make_mfcc", data_directory)
    assert {path: path.read_bytes() for path in data_directory.iterdir()} == original_files


def test_an_oversized_table_is_rejected():
    with Path("table").open("wb") as file:
        file.truncate(9 << 30)
    with pytest.raises(InputError, match="limit of 8 GiB"):
        read_table(Path("table"))


def test_an_overlong_line_is_rejected():
    with pytest.raises(InputError, match="line longer than the limit"):
        read_table(write_lines("table", "a" * 70_000_000))


def test_a_backup_never_replaces_an_earlier_backup():
    for version in ("first", "second"):
        write_lines("data/utt2spk", version)
        back_up_files(Path("data"), ["utt2spk"])
    assert Path("data/.backup/utt2spk").read_text() == "first"
    assert Path("data/.backup.2/utt2spk").read_text() == "second"


def test_a_calibration_file_has_the_keys_of_format_1():
    calibration_file = CalibrationFile(weights=[2.0], offset=0.5, model_ids=["a"], test_ids=["b"])
    write_calibration_file(Path("calibration"), calibration_file)
    assert json.loads(Path("calibration").read_text()) == STORED_CALIBRATION
    assert read_calibration_file(Path("calibration")) == calibration_file


def test_a_calibration_file_of_a_newer_format_is_rejected():
    path = write_lines("calibration", json.dumps(STORED_CALIBRATION | {"format": 3}))
    with pytest.raises(InputError, match="format 3, from a newer svkit"):
        read_calibration_file(path)


def test_settings_are_converted_by_their_declared_type():
    text = (
        "\ufeffseed: 12\r\n"
        "ubm:\r\n\tvariance-floor: 1e-3\r\n\tcomponents: auto\r\n"
        "pipeline: {center: no}\r\n"
    )
    settings = read_settings([write_lines("conf", text)])
    assert settings.seed == 12
    assert settings.ubm.variance_floor == 0.001
    assert settings.ubm.components is None
    assert settings.pipeline.center is False


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        (
            "ubm:\n  componets: 4\n",
            'conf:2: error: unknown setting "ubm.componets"; the nearest is "ubm.components"',
        ),
        ("num_ceps: 4\n", 'the nearest is "features.num_ceps"'),
        ("ubm:\n  components: many\n", 'conf:2: error: ubm.components cannot be "many"'),
        ("system: dtvs\n", 'conf:1: error: system cannot be "dtvs": expected one of default'),
        ("features: {kind: plp}\n", "expected one of mfcc, lpcc"),
        ("features: {num_ceps: 40}\n", "conf:1: error: features.num_ceps (40) exceeds"),
        ("seed: 1\nseed: 2\n", 'conf:2: error: "seed" is set twice'),
        ("a: [\n", "conf:2: error: not valid YAML"),
    ],
)
def test_invalid_settings_are_reported(text, expected_message):
    assert expected_message in run_failing_command("check_settings", write_lines("conf", text))


@given(
    arrays(np.float32, array_shapes(max_dims=2), elements=st.floats(-1e6, 1e6, width=32)), st.data()
)
def test_an_archive_entry_is_read_only_if_it_is_complete(tmp_path_factory, values, data):
    path = tmp_path_factory.getbasetemp() / "any.ark"
    with path.open("wb") as file:
        scp_value = f"{path}:{append_array(file, 'key', values)}"
    with ArchiveReader() as reader:
        np.testing.assert_array_equal(reader.read_array(scp_value), values)
    content = path.read_bytes()
    truncated_size = data.draw(st.integers(0, len(content) - 1))
    path.write_bytes(content[:truncated_size])
    with ArchiveReader() as reader, pytest.raises(InputError):
        reader.read_array(scp_value)


def test_a_compressed_entry_is_read():
    values = np.arange(60, dtype=np.float32).reshape(12, 5)
    kaldiio.save_ark("a b.ark", {"k": values}, compression_method=2)
    entries = read_arrays(write_lines("scp", ["k a b.ark:2"]))
    np.testing.assert_allclose(entries["k"], values, atol=0.3)


def test_row_and_column_ranges_are_inclusive():
    values = np.arange(60, dtype=np.float32).reshape(12, 5)
    kaldiio.save_ark("a.ark", {"k": values})
    with ArchiveReader() as reader:
        np.testing.assert_array_equal(reader.read_array("a.ark:2[2:3,1:2]"), values[2:4, 1:3])


def test_a_text_entry_is_read():
    write_lines("text.ark", "k [ 1e-05 0.5 ]\n")
    entries = read_arrays(write_lines("scp", ["k text.ark:2"]))
    np.testing.assert_allclose(entries["k"], [1e-5, 0.5])


class CreatesFileWhenUnpickled:
    def __reduce__(self):
        return Path.touch, (Path("executed"),)


@pytest.mark.parametrize(
    ("scp_value", "expected_message"),
    [
        ("data/feats.scp.ark:7", "check the offset"),
        ("data/feats.scp.ark", "check the offset"),
        ("data/feats.scp.ark:999999", "has only"),
        ("missing.ark:4", "cannot read missing.ark"),
        ("pickled:0", "no Kaldi matrix"),
        ("touch executed |", "commands are not run"),
        ("nan/feats.scp.ark:4", "NaN or infinity"),
    ],
)
def test_an_invalid_archive_entry_stops_training(scp_value, expected_message):
    frames = np.random.default_rng(0).normal(20, 3, (200, 4))
    write_archive("nan", "feats.scp", {"a-1": frames * np.nan})
    data_directory = write_archive("data", "feats.scp", {"a-1": frames})
    Path("pickled").write_bytes(b"PKL" + pickle.dumps(CreatesFileWhenUnpickled()))
    write_lines(data_directory / "feats.scp", [f"a-1 {scp_value}"])
    message = run_failing_command("train_diag_ubm", data_directory, "model")
    assert "feats.scp:1: error" in message
    assert expected_message in message.replace(f"{Path.cwd()}/", "")
    assert not Path("executed").exists()
    assert not Path("model").exists()


def test_missing_features_are_reported_with_the_step_that_computes_them(small_data_directory):
    message = run_failing_command("train_diag_ubm", small_data_directory, "model")
    assert f"make_mfcc.py {small_data_directory}" in message
    assert "stage 1" in message


def test_kaldi_option_spellings_are_accepted(small_data_directory):
    options = ["--skip_bad", "false", "--nj=1"]
    assert "no errors" in run_command("validate_data_dir", *options, small_data_directory).stdout
