"""Stored models and speakers open with unchanged scores, and damaged ones are refused."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from helpers import (
    PROJECT_ROOT,
    read_score_map,
    run_command,
    run_failing_command,
    write_archive,
    write_data_dir,
    write_lines,
)

from svkit import ModelFormatError, StoreError, Verifier
from svkit.systems.serialization import load_model, save_model

FORMAT_1_DIRECTORY = PROJECT_ROOT / "tests/fixtures/format-1"
FORMAT_2_DIRECTORY = PROJECT_ROOT / "tests/fixtures/format-2"
AUDIO_DIRECTORY = FORMAT_1_DIRECTORY / "audio"
EXPECTED_RESULTS = json.loads((FORMAT_1_DIRECTORY / "systems/expected.json").read_text())
AUDIO_FIXTURE_NAMES = [name for name, result in EXPECTED_RESULTS.items() if "threshold" in result]


def copy_fixture(name):
    return shutil.copytree(FORMAT_1_DIRECTORY / "systems" / name, Path("system"))


def write_fixture_data_dir(directory, fixture_name, utterance_ids):
    if fixture_name not in AUDIO_FIXTURE_NAMES:
        vectors = json.loads((FORMAT_1_DIRECTORY / "vectors.json").read_text())
        return write_archive(
            directory, "xvector.scp", {k: np.array(vectors[k]) for k in utterance_ids}
        )
    write_data_dir(directory, {key: AUDIO_DIRECTORY / f"{key}.flac" for key in utterance_ids})
    run_command("make_mfcc", directory)
    return directory


def assert_expected_scores(fixture_name, model_directory, store_path):
    expected_scores = EXPECTED_RESULTS[fixture_name]["scores"]
    test_directory = write_fixture_data_dir("test", fixture_name, ["ann-2", "bob-2"])
    trials_path = write_lines("trials", list(expected_scores))
    run_command("score", model_directory, store_path, test_directory, trials_path, "scores")
    scores = {" ".join(pair): score for pair, score in read_score_map("scores").items()}
    assert scores == pytest.approx(expected_scores, abs=1e-4)


@pytest.mark.parametrize("name", EXPECTED_RESULTS)
def test_format_1_scores_are_unchanged(name):
    store_path = copy_fixture(name) / "speakers.db"
    store_content = store_path.read_bytes()
    assert_expected_scores(name, "system", store_path)
    assert store_path.read_bytes() == store_content


@pytest.mark.parametrize("name", EXPECTED_RESULTS)
def test_format_1_model_enrolls_into_a_new_store(name):
    copy_fixture(name)
    enrollment_ids = ["ann-0", "ann-1", "bob-0", "bob-1"]
    run_command("enroll", "system", write_fixture_data_dir("enroll", name, enrollment_ids), "store")
    assert_expected_scores(name, "system", "store")


@pytest.mark.parametrize("name", EXPECTED_RESULTS)
def test_format_1_model_saved_as_format_2_keeps_its_speakers(name):
    Path("converted").mkdir()
    save_model(load_model(copy_fixture(name)), Path("converted"))
    assert_expected_scores(name, "converted", "system/speakers.db")


@pytest.mark.parametrize("name", AUDIO_FIXTURE_NAMES)
def test_format_1_store_accepts_more_speech(name):
    verifier, expected = Verifier(copy_fixture(name)), EXPECTED_RESULTS[name]
    assert load_model(Path("system")).threshold.value == pytest.approx(expected["threshold"])
    assert verifier.enroll("ann", AUDIO_DIRECTORY / "ann-3.flac").recordings == 3
    expected_scores = expected["scores"] | expected["scores_after_enrolling_ann-3"]
    for trial, expected_score in expected_scores.items():
        speaker, test_id = trial.split()
        score = verifier.verify(speaker, AUDIO_DIRECTORY / f"{test_id}.flac", threshold=0).score
        assert score == pytest.approx(expected_score, abs=1e-4), trial


def test_format_1_verifier_identifies_as_before():
    verifier = Verifier(shutil.copytree(FORMAT_1_DIRECTORY / "system", "system"))
    expected = json.loads((FORMAT_1_DIRECTORY / "expected.json").read_text("utf-8"))
    result = verifier.identify(FORMAT_1_DIRECTORY / "synthetic.flac")
    assert dict(result.ranking) == pytest.approx(expected["scores"], abs=1e-4)
    assert result.speaker == expected["speaker"]


@pytest.mark.parametrize("name", ["default", "ivector", "gmm-ubm", "cohort"])
def test_format_2_scores_are_unchanged(name):
    expected_scores = json.loads((FORMAT_2_DIRECTORY / "expected.json").read_text())[name]
    verifier = Verifier(shutil.copytree(FORMAT_2_DIRECTORY / name, "system"))
    scores = {}
    for trial in expected_scores:
        speaker, test_id = trial.split()
        audio_path = AUDIO_DIRECTORY / f"{test_id}.flac"
        scores[trial] = verifier.verify(speaker, audio_path, threshold=0).score
    assert scores == pytest.approx(expected_scores, abs=1e-4)


def test_format_1_calibration_is_applied():
    calibration_path = FORMAT_1_DIRECTORY / "calibration.json"
    stored = json.loads(calibration_path.read_text())
    write_lines("scores", ["m t 3"])
    run_command("apply_calibration", calibration_path, "scores", "--out", "calibrated")
    expected_score = 3 * stored["weights"][0] + stored["offset"]
    assert read_score_map("calibrated")["m", "t"] == pytest.approx(expected_score)


def test_format_1_voiceprint_checksum_is_verified():
    with closing(sqlite3.connect(copy_fixture("csv") / "speakers.db", autocommit=True)) as store:
        store.execute("UPDATE speakers SET voiceprint = zeroblob(length(voiceprint))")
    with pytest.raises(StoreError, match="checksum"):
        Verifier("system").speakers()


def truncate_file(path):
    path.write_bytes(path.read_bytes()[:200])


def empty_file(path):
    path.write_bytes(b"")


@pytest.mark.parametrize("corrupt_file", [Path.unlink, truncate_file, empty_file])
@pytest.mark.parametrize("format_version", [1, 2])
def test_damage_to_any_file_is_reported(trained_system_directory, format_version, corrupt_file):
    source_directory = trained_system_directory
    if format_version == 1:
        source_directory = FORMAT_1_DIRECTORY / "system"
    file_names = [path.name for path in source_directory.iterdir()]
    assert len(file_names) >= 3
    for file_name in file_names:
        directory = shutil.copytree(source_directory, Path(f"damaged-{file_name}"))
        corrupt_file(directory / file_name)
        message = run_failing_command("svkit", "speakers", directory)
        assert any(text in message for text in ("damaged", "missing", "no model.json")), message


def edit_manifest(directory, edit):
    manifest = json.loads((directory / "model.json").read_text())
    edit(manifest)
    (directory / "model.json").write_text(json.dumps(manifest, sort_keys=True))


@pytest.mark.parametrize(
    ("edit", "expected_message"),
    [
        (lambda manifest: manifest["model"]["threshold"].update(value=0.5), "checksum"),
        (lambda manifest: manifest["model"]["extractor"]["config"].clear(), "checksum"),
        (lambda manifest: manifest["model"].update(extra=1), "unknown field `extra`"),
        (lambda manifest: manifest.update(extra=1), "unknown field `extra`"),
        (lambda manifest: manifest.update(format=1), "damaged"),
        (lambda manifest: manifest.update(format=3), "format 3.*upgrade svkit"),
    ],
)
def test_edited_manifest_is_refused(system_directory, edit, expected_message):
    edit_manifest(system_directory, edit)
    with pytest.raises(ModelFormatError, match=expected_message):
        Verifier(system_directory)


@pytest.mark.parametrize(
    ("name", "keys", "value"),
    [
        ("default", ("settings", "unknown"), 1),
        ("default", ("settings", "training"), None),
        ("default", ("views", 0, "cepstra"), 31),
        ("default", ("views", 0, "unknown"), 1),
        ("ivector", ("settings", "pipeline", "delta_order"), 3),
        ("ivector", ("settings", "ivector", "unknown"), 1),
    ],
)
def test_edited_format_1_manifest_is_refused(name, keys, value):
    source = FORMAT_1_DIRECTORY / ("system" if name == "default" else f"systems/{name}")
    manifest_path = shutil.copytree(source, Path("model")) / "model.json"
    manifest = json.loads(manifest_path.read_text())
    section = manifest["description"]
    for key in keys[:-1]:
        section = section[key]
    section[keys[-1]] = value
    manifest_path.write_text(json.dumps(manifest))
    with pytest.raises(ModelFormatError, match="damaged"):
        load_model(Path("model"))


def test_reformatted_manifest_is_accepted(system_directory):
    expected_summary = str(Verifier(system_directory))
    edit_manifest(system_directory, lambda manifest: None)
    assert str(Verifier(system_directory)) == expected_summary


def test_newer_store_is_refused(system_directory):
    with closing(sqlite3.connect(system_directory / "speakers.db", autocommit=True)) as store:
        store.execute("PRAGMA user_version = 3")
    with pytest.raises(StoreError, match=r"format 3.*upgrade svkit"):
        Verifier(system_directory).speakers()


def test_store_of_another_extractor_is_refused(system_directory):
    shutil.copy(FORMAT_1_DIRECTORY / "system/speakers.db", system_directory)
    with pytest.raises(StoreError, match="enrolled with another model"):
        Verifier(system_directory).speakers()
