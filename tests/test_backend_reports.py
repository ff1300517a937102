"""Calibration with durations, several target priors, and the DET figure."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from helpers import read_score_map, run_command, run_evaluation, run_failing_command, write_lines


def write_trials(name, trial_count=3000, seed=0):
    """Write scores that exceed the true log-likelihood ratio by 2 * log(test duration)."""
    rng = np.random.default_rng(seed)
    is_target = rng.random(trial_count) < 0.5
    seconds = np.exp(rng.uniform(0, 3, trial_count))
    llrs = rng.normal(np.where(is_target, 2, -2), 2)
    pairs = [f"{name}{index % 9} {name}{index}t" for index in range(trial_count)]
    write_lines(f"{name}/trials", (f"{pair} {int(label)}" for pair, label in zip(pairs, is_target)))
    write_lines(f"{name}/scores", (f"{p} {s}" for p, s in zip(pairs, llrs + 2 * np.log(seconds))))
    write_lines(f"{name}/utt2dur", (f"{name}{i}t {value}" for i, value in enumerate(seconds)))
    enrollment_ids = [f"{name}{speaker}-{take}" for speaker in range(9) for take in range(2)]
    write_lines(f"{name}/enroll/utt2dur", (f"{key} 15" for key in enrollment_ids))
    write_lines(f"{name}/enroll/utt2spk", (f"{key} {key[:-2]}" for key in enrollment_ids))
    return llrs


def list_duration_options(name):
    return ["--durations", f"{name}/enroll/utt2dur", f"{name}/utt2dur"]


class TestDurationCalibration:
    APPLY = ("apply_calibration", "calibration", "eval/scores", "--out", "llrs")

    @pytest.fixture(autouse=True)
    def expected_llrs(self, _use_temporary_working_directory):
        write_trials("dev")
        options = list_duration_options("dev")
        run_command("train_calibration", "dev/trials", "calibration", "dev/scores", *options)
        return write_trials("eval", 300, seed=1)

    def test_recovers_the_true_llrs(self, expected_llrs):
        run_command(*self.APPLY, *list_duration_options("eval"))
        llrs = list(read_score_map("llrs").values())
        np.testing.assert_allclose(llrs, expected_llrs, atol=0.3, rtol=0.1)

    def test_speaker_duration_is_the_total_of_its_utterances(self):
        terms = json.loads(Path("calibration").read_text())["durations"]
        assert terms["min_seconds"][1] == terms["max_seconds"][1] == 30

    def test_durations_beyond_the_training_range_are_clipped(self):
        write_lines("eval/scores", ["eval0 short 1", "eval0 shorter 1"])
        write_lines("eval/utt2dur", ["short 0.5", "shorter 0.001"])
        run_command(*self.APPLY, *list_duration_options("eval"))
        assert len(set(read_score_map("llrs").values())) == 1

    def test_omitted_option_is_refused(self):
        assert "pass --durations" in run_failing_command(*self.APPLY)

    @pytest.mark.parametrize(
        ("line", "expected_message"), [("eval0t 3", "have no duration"), ("eval0t 0", "utt2dur:1")]
    )
    def test_invalid_table_is_refused(self, line, expected_message):
        write_lines("eval/utt2dur", [line])
        assert expected_message in run_failing_command(*self.APPLY, *list_duration_options("eval"))


def test_further_priors_add_keys_and_change_no_existing_value():
    write_trials("dev", 400)

    def evaluate_priors(*priors):
        options = [f"--p-target={prior}" for prior in priors]
        return run_evaluation("dev/trials", "dev/scores", *options)

    both, first, second = evaluate_priors(0.01, 0.3), evaluate_priors(), evaluate_priors(0.3)
    for name in ("min_dcf", "act_dcf"):
        assert both[name] == first[name] != second[name] == both[f"{name}_0.3"]
        assert both[f"{name}_0.3_interval"] == pytest.approx(second[f"{name}_interval"], abs=0.01)
    assert first.keys() < both.keys()


def test_det_figure_has_the_requested_size_range_and_labels():
    write_trials("dev", 400)
    options = "--size 4 3 --fa-range 1 20 --fr-range 0.1 10 --name _a$b --x-label FAR --title Dev"
    run_command("plot_det", "dev/trials", "dev/scores", "--out", "det.svg", *options.split())
    svg = Path("det.svg").read_text()
    assert 'width="288pt" height="216pt"' in svg
    texts = re.findall(r"<!-- (.+) -->", svg)
    assert texts[: texts.index("FAR")] == ["1", "2", "5", "10", "20"]
    assert {"0.1", "_a$b", "Dev"} <= set(texts)


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        ("--out det.pdf --fa-range 5 1", "--fa-range must be"),
        ("--out det.pdf --size 0 3", "--size must be"),
        ("--out det.docx", "must end in"),
    ],
)
def test_invalid_det_option_is_refused(options, expected_message):
    assert expected_message in run_failing_command("plot_det", "trials", "s", *options.split())
