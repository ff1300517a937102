"""egs/custom, from run.sh to the report, and the trial lists that it reads."""

import shutil
from pathlib import Path

import pytest
from helpers import (
    CORPORA_DIRECTORY,
    SHARED_DIRECTORY,
    read_score_map,
    requires_data,
    run_command,
    run_failing_command,
    write_lines,
)
from recipe_helpers import read_results, run_recipe

from svkit import Verifier
from svkit.io.tables import read_groups, read_table


@requires_data("protocols/an4")
@requires_data("corpora/an4")
def test_default_system_on_an4(subtests):
    protocol_directory = SHARED_DIRECTORY / "protocols/an4"
    names = ("background", "enroll", "test", "trials")
    data_options = " ".join(f"--{name} {protocol_directory / name}" for name in names)
    run_recipe("custom", f"--audio-root {CORPORA_DIRECTORY} {data_options}")

    with subtests.test("error rates and calibration"):
        results = read_results("exp")
        assert results["eer_percent"] < 3
        assert 0.3 <= results["fa_at_system_percent"] <= 3
        assert results["fr_at_system_percent"] <= 20
        assert results["cllr"] < results["min_cllr"] + 0.1

    with subtests.test("the verifier gives the recipe's scores"):
        wav_scp = read_table(protocol_directory / "test/wav.scp")
        utt2spk = read_table(protocol_directory / "test/utt2spk")
        batch_scores = read_score_map("exp/scores")
        target_pairs = [(model, test) for model, test in batch_scores if utt2spk[test] == model]
        verifications = Verifier("exp/system").verify_many(
            (speaker_id, CORPORA_DIRECTORY / wav_scp[test_id])
            for speaker_id, test_id in target_pairs
        )
        scores = {
            pair: verification.score
            for pair, verification in zip(target_pairs, verifications)
            if not isinstance(verification, Exception)
        }
        assert len(scores) >= 0.99 * len(target_pairs) > 0
        assert scores == pytest.approx({pair: batch_scores[pair] for pair in scores}, abs=1e-4)


def test_unlabeled_trials_with_a_missing_recording(corpus_directory, subtests):
    feature_files = shutil.ignore_patterns("feats.*", "vad.*", "utt2num*")
    shutil.copytree(corpus_directory / "test", "test", ignore=feature_files)
    write_lines(
        "test/wav.scp", Path("test/wav.scp").read_text().replace("s09/5.wav", "missing.wav")
    )
    original_paths = sorted(Path("test").rglob("*"))
    write_lines("list", ["s08 s08-4", "s08 s09-4", "s08 s09-5"])
    write_lines("conf", ["training: {calibrate: no}", "ubm: {components: 4, iterations: 2}"])
    options = (
        f"--config conf --system gmm-ubm --background {corpus_directory}/background"
        f" --enroll {corpus_directory}/enroll --test test --trials list"
    )

    with subtests.test("the run stops by default"):
        assert "missing.wav" in run_recipe("custom", options, expected_status=2).stderr

    with subtests.test("--skip-bad scores and counts the rest"):
        assert "no labels" in run_recipe("custom", f"{options} --skip-bad").stdout
        assert set(read_score_map("exp/scores")) == {("s08", "s08-4"), ("s08", "s09-4")}
        description = Path("data/checked/about").read_text()
        assert "1 unusable utterances and 1 trials left out" in description

    with subtests.test("the input is not modified"):
        assert sorted(Path("test").rglob("*")) == original_paths


class TestTrialListFormats:
    @staticmethod
    def check_trials(enrollment_directory, test_directory, lines):
        """Return the checked trial lines and each model's utterances."""
        trials_path = write_lines("list", lines)
        run_command("check_trials", enrollment_directory, test_directory, trials_path, "out")
        return Path("out/trials").read_text().splitlines(), read_groups(Path("out/models"))

    def test_test_id_in_the_first_column(self, corpus_directory):
        lines = ["s08-4 s08 target", "s09-4 s08 nontarget"]
        trials, _ = self.check_trials(corpus_directory / "enroll", corpus_directory / "test", lines)
        assert trials == ["s08 s08-4 target", "s08 s09-4 nontarget"]

    def test_voxceleb(self, corpus_directory):
        lines = ["1 s08/4.wav s08/5.wav", "0 s08/4.wav s09/5.wav"]
        test_directory = corpus_directory / "test"
        trials, models = self.check_trials(test_directory, test_directory, lines)
        assert trials == ["s08/4.wav s08/5.wav target", "s08/4.wav s09/5.wav nontarget"]
        assert models == {"s08/4.wav": ["s08-4"]}

    def test_cn_celeb(self, corpus_directory):
        lines = ["s08-enroll s08/5.flac 1", "s08-enroll s09/5.flac 0"]
        _, models = self.check_trials(corpus_directory / "enroll", corpus_directory / "test", lines)
        assert models == {"s08-enroll": ["s08-0", "s08-1", "s08-2", "s08-3"]}

    def test_ids_of_another_corpus_are_rejected_with_an_example(self, corpus_directory):
        directories = corpus_directory / "enroll", corpus_directory / "test"
        trials_path = write_lines("list", ["a b 1"])
        message = run_failing_command("check_trials", *directories, trials_path, "out")
        assert '"a"' in message
        assert '"s08"' in message
