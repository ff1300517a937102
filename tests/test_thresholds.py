"""The verifier's thresholds, from audio: mismatch, cohorts, explanations and three AN4 cells."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
from helpers import (
    CORPORA_DIRECTORY,
    PROJECT_ROOT,
    call_command,
    requires_data,
    run_command,
    run_failing_command,
    write_data_dir,
    write_lines,
)

from benchmarks import thresholds
from benchmarks.conditions import apply_condition
from benchmarks.protocols import build_protocol
from svkit import NoDecision, Verifier, train
from svkit.systems.serialization import load_model

FORMAT_1_DIRECTORY = PROJECT_ROOT / "tests/fixtures/format-1"


@pytest.fixture
def read_recordings(voices_directory):
    def read_speaker_recordings(speaker_id, indices=range(4), condition="unchanged"):
        recordings = []
        for index in indices:
            samples, rate = soundfile.read(voices_directory / speaker_id / f"{index}.wav")
            changed = apply_condition(condition, 32768 * samples, rate, f"{speaker_id} {index}")
            recordings.append((changed / 32768, rate))
        return recordings

    return read_speaker_recordings


@pytest.fixture
def verifier(system_directory, read_recordings):
    """./system, with the speaker s08 enrolled as ann."""
    verifier = Verifier(system_directory)
    verifier.enroll("ann", *read_recordings("s08"))
    return verifier


@pytest.fixture
def target_path(voices_directory):
    return voices_directory / "s08/5.wav"


@pytest.mark.parametrize(
    ("stored_format", "condition"), [(1, "8khz"), (2, "8khz"), (2, "clipping"), (2, "tone-first")]
)
def test_impostor_in_the_enrollments_condition_is_not_accepted(
    system_directory, read_recordings, stored_format, condition
):
    if stored_format == 1:
        system_directory = shutil.copytree(FORMAT_1_DIRECTORY / "system", "released")
    verifier = Verifier(system_directory)
    verifier.enroll("new", *read_recordings("s08", [0], condition))
    impostors = [read_recordings(f"s{index:02d}", [5], condition)[0] for index in range(9, 14)]
    assert list(filter(None, verifier.verify_many(("new", audio) for audio in impostors))) == []


def test_unshared_condition_gets_no_decision_until_a_cohort_shares_it(verifier, read_recordings):
    verifier.enroll("bob", *read_recordings("s09", condition="8khz"))
    (target,) = read_recordings("s09", [5], "8khz")
    with pytest.raises(NoDecision, match=r"missing high frequencies(.|\n)*svkit add-cohort"):
        verifier.verify("bob", target)
    for speaker_id in ("s10", "s11", "s12", "s13"):
        verifier.add_cohort(*read_recordings(speaker_id, condition="8khz"))
    result = verifier.verify("bob", target)
    assert result.reference_count == 4
    assert "missing high frequencies" in result.audio_notes


def test_other_speakers_change_the_threshold_but_not_the_score(
    verifier, read_recordings, target_path
):
    alone = verifier.verify("ann", target_path)
    verifier.enroll("bob", *read_recordings("s09"))
    verifier.add_cohort(*read_recordings("s11"))
    accompanied = verifier.verify("ann", target_path)
    assert accompanied.score == alone.score
    assert accompanied.threshold != alone.threshold
    assert (alone.reference_count, accompanied.reference_count) == (0, 2)


def test_person_enrolled_under_two_names_is_accepted(verifier, read_recordings, target_path):
    verifier.enroll("anne", *read_recordings("s08", [3, 4, 6, 7]))
    assert verifier.verify("ann", target_path).accepted


def test_cohort_is_neither_listed_nor_named(verifier, voices_directory):
    run_command("svkit", "add-cohort", "system", voices_directory / "s09")
    assert [entry.speaker for entry in verifier.speakers()] == ["ann"]
    result = verifier.identify(voices_directory / "s09/0.wav")
    assert (result.speaker, len(result.ranking)) == (None, 1)


def test_cohort_counts_a_recording_once_in_any_form(verifier, voices_directory):
    paths = sorted((voices_directory / "s09").glob("*.wav"))
    write_data_dir("data", {f"s09-{path.stem}": path for path in paths[:6]})
    assert verifier.add_cohort("data").added_recordings == 6
    assert verifier.add_cohort(voices_directory / "s09").added_recordings == 2
    assert verifier.add_cohort(paths[0], replace=True).reference_count == 1


def test_cohort_without_speech_is_refused(verifier):
    soundfile.write("silence.wav", np.zeros(16000), 16000)
    assert "silence.wav" in run_failing_command("svkit", "add-cohort", "system", "silence.wav")


@pytest.mark.parametrize("stored_format", [1, 2])
def test_set_threshold_changes_the_threshold_alone(verifier, target_path, stored_format):
    if stored_format == 1:
        verifier = Verifier(shutil.copytree(FORMAT_1_DIRECTORY / "system", "released"))
    before = verifier.verify("ann", target_path)
    output = run_command("svkit", "set-threshold", verifier.directory, "--fa", 0.1)
    after = verifier.verify("ann", target_path)
    assert "0.1 % FA" in output.stdout
    assert after.score == before.score
    assert after.threshold > before.threshold


@pytest.mark.parametrize("fa", ["0", "100", "nan"])
def test_set_threshold_refuses_an_impossible_rate(system_directory, fa):
    assert "the FA must be" in run_failing_command("svkit", "set-threshold", "system", "--fa", fa)


@pytest.mark.parametrize(("threshold", "expected_status"), [(-1000, 0), (1000, 1)])
@pytest.mark.parametrize("arguments", [("verify", "system", "ann"), ("identify", "system")])
def test_explicit_threshold_is_used_as_given(
    verifier, target_path, arguments, threshold, expected_status
):
    result = call_command("svkit", *arguments, target_path, "--threshold", threshold, "--json")
    fields = json.loads(result.stdout)
    assert result.status == expected_status
    assert (fields["threshold"], fields["rule"]) == (threshold, "fixed")


def test_format_1_model_with_equal_impostor_scores_gives_a_finite_threshold(target_path):
    manifest_path = Path(shutil.copytree(FORMAT_1_DIRECTORY / "system", "released"), "model.json")
    manifest = json.loads(manifest_path.read_text())
    manifest["description"]["decision"]["spread"] = 0
    manifest_path.write_text(json.dumps(manifest))
    assert np.isfinite(Verifier("released").verify("ann", target_path).threshold)


def test_verify_explains_its_threshold(verifier, target_path):
    output = run_command("svkit", "verify", "system", "ann", target_path).stdout
    assert "conservative, with no references" in output


@pytest.mark.parametrize(
    "arguments",
    [("verify", "system", "-h", "x.wav"), ("verify", "system", "--help", "x.wav"), ("verify",)],
)
def test_status_0_needs_an_acceptance(arguments):
    assert call_command("svkit", *arguments).status == 2
    assert call_command("svkit", "identify", *arguments[1:]).status == 2


def test_enrollment_skips_a_recording_without_speech(verifier, read_recordings):
    enrollment = verifier.enroll("bob", (np.zeros(16000), 16000), *read_recordings("s09"))
    assert enrollment.recordings == 4
    assert enrollment.warnings == ('skipped "recording 1", which holds no speech',)


@pytest.mark.parametrize(
    ("speaker_ids", "expected_warnings"),
    [
        (["s09"], ()),
        (["s09", "s10", "s12"], ('"long.wav" may hold the speech of more than one person',)),
    ],
)
def test_recording_of_several_people_gets_a_warning(
    verifier, read_recordings, speaker_ids, expected_warnings
):
    parts = [samples for key in speaker_ids for samples, _ in read_recordings(key, range(8))]
    soundfile.write("long.wav", np.concatenate(parts), 16000)
    assert verifier.enroll("bob", "long.wav").warnings == expected_warnings


def test_journal_is_overwritten_before_it_is_deleted(verifier):
    Path("system/speakers.db-journal").touch()
    Path("journal").hardlink_to("system/speakers.db-journal")
    Path("journal").write_bytes(bytes(512))  # SQLite deletes an empty journal.
    verifier.remove("ann")
    content = Path("journal").read_bytes()
    assert len(content) > 4096
    assert not any(content)
    assert not Path("system/speakers.db-journal").exists()


def test_recipe_rerun_names_a_removed_speaker(trained_system_directory, corpus_directory):
    def enroll_and_assemble(speakers):
        write_lines("models", [f"{speaker} {speaker}-0" for speaker in speakers])
        enrollment_arguments = trained_system_directory, corpus_directory / "enroll", "speakers"
        run_command("enroll", "--models", "models", *enrollment_arguments)
        return run_command("make_verifier", trained_system_directory, "speakers", "made")

    enroll_and_assemble(["s08", "s09"])
    Verifier("made").remove("s09")
    assert 'the recipe enrolls "s09"' in enroll_and_assemble(["s08", "s09", "s10"]).stderr


def test_recording_enrolled_by_a_recipe_counts_once(
    trained_system_directory, corpus_directory, verifier, voices_directory
):
    run_command("enroll", trained_system_directory, corpus_directory / "enroll", "speakers")
    run_command("make_verifier", trained_system_directory, "speakers", "made")
    enrollment = Verifier("made").enroll("s08", voices_directory / "s08/0.wav")
    assert (enrollment.recordings, enrollment.seconds) == (4, verifier.speakers()[0].seconds)


def test_batch_decisions_are_the_verifiers_without_the_tests_own_speaker(
    trained_system_directory, corpus_directory, voices_directory
):
    model, trials = trained_system_directory, corpus_directory / "trials"
    run_command("enroll", model, corpus_directory / "enroll", "speakers")
    run_command("make_verifier", model, "speakers", "made")
    run_command("score", "--decisions", model, "speakers", corpus_directory / "test", trials, "out")
    verifier = Verifier("made")
    verifier.remove("s13")
    decisions = [line.split() for line in Path("out.decisions").read_text().splitlines()]
    impostor_decisions = [row for row in decisions if row[0] != "s13" and "s13" in row[1]]
    claims = [
        (name, voices_directory / f"s13/{test[-1]}.wav") for name, test, _ in impostor_decisions
    ]
    expected = [label == "target" for *_, label in impostor_decisions]
    assert list(map(bool, verifier.verify_many(claims))) == expected

    output = run_command("evaluate", trials, "out", "--decisions", "out.decisions", "--json")
    is_rejected = [label != "target" for name, test, label in decisions if test.startswith(name)]
    fr_percent = json.loads(output.stdout)["fr_at_verifier_percent"]
    assert fr_percent == pytest.approx(100 * np.mean(is_rejected), abs=0.01)
    assert fr_percent < 50


@requires_data("corpora/an4")
def test_three_cells_of_the_grid_on_an4(subtests, monkeypatch):
    monkeypatch.setattr("benchmarks.threshold_trials._IMPOSTOR_TRIAL_COUNT", 600)
    protocol = build_protocol("an4", CORPORA_DIRECTORY, Path("work"))
    model = load_model(train(protocol / "background", "an4", nj=1).directory)
    conditions = "unchanged", "8khz", "white-noise"
    corpus = thresholds.read_corpus(protocol)
    for condition, (cell,) in thresholds.iter_scored_cells([model], corpus, conditions):
        with subtests.test(condition):
            result = thresholds.measure_cell(cell, model.create_decision_rule())
            assert max(result.three.fa, result.ten.fa, result.everyone.fa) <= 3
            assert max(result.one.fa, result.nine_unchanged.fa, result.identify.fa) <= 5
            assert result.everyone.fr <= result.oracle.fr + 15
            if condition == "unchanged":
                assert result.ten.fr <= 15
                assert result.one.fr <= 35
            else:
                assert result.fixed.fa > 10  # The trained threshold alone fails here.
