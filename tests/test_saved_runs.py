"""Saved runs, their comparison, and the findings that open reports."""

import json
from pathlib import Path

import numpy as np
import pytest
from helpers import run_command, run_failing_command, write_lines
from recipe_helpers import read_results

from svkit.config import Settings
from svkit.evaluation.bootstrap import SpeakerBootstrap
from svkit.evaluation.report.document import Report
from svkit.evaluation.report.page import write_report
from svkit.recipe.report import RunMetric, TrialSpeakers, save_run, write_run_metrics

SPEAKER_COUNT, TRIALS_PER_SPEAKER = 30, 100
# The speakers' error counts vary far more than the runs' difference, which is 1 or 3 errors each.
ERROR_COUNTS = np.random.default_rng(0).integers(5, 60, SPEAKER_COUNT)
REDUCED_ERROR_COUNTS = ERROR_COUNTS - np.resize([1, 3], SPEAKER_COUNT)


def write_run(name, error_counts, *, seed=0, speaker_prefix="s"):
    """Save a run in exp/runs whose one metric is the FR of these per-speaker error counts."""
    speaker_indices = np.repeat(np.arange(SPEAKER_COUNT), TRIALS_PER_SPEAKER)
    bootstrap = SpeakerBootstrap.from_indices(speaker_indices, speaker_indices)
    is_error = (np.arange(TRIALS_PER_SPEAKER) < error_counts[:, np.newaxis]).ravel()
    speaker_ids = [f"{speaker_prefix}{index}" for index in range(SPEAKER_COUNT)]
    speakers = TrialSpeakers(bootstrap, speaker_ids, "")
    report = Report("Title", "generated errors", finding=f"{is_error.sum()} errors.")
    Path("exp/plots").mkdir(parents=True, exist_ok=True)
    write_report(report, Path("exp"))
    metric = RunMetric(bootstrap.resample_error_rate(is_error), speakers)
    write_run_metrics(report, {"FR": metric}, Path("exp"))
    save_run(Path("exp"), name, Settings(seed=seed))


def list_runs():
    return sorted(path.name for path in Path("exp/runs").iterdir())


def compare_with_latest(baseline_name):
    run_command("compare_runs", f"exp/runs/{baseline_name}", "exp/runs/latest", "out")
    return read_results("out")


def test_a_run_with_the_same_name_keeps_the_earlier_results():
    write_run("mine", ERROR_COUNTS)
    expected = read_results("exp")
    write_run("mine", REDUCED_ERROR_COUNTS, seed=1)
    assert list_runs() == ["latest", "mine", "mine-2"]
    assert read_results("exp/runs/mine") == expected
    assert read_results("exp/runs/latest") == read_results("exp") != expected


def test_a_repeated_run_is_saved_once():
    for name, seed in [("mine", 0), ("other", 1), ("again", 0)]:
        write_run(name, ERROR_COUNTS, seed=seed)
    assert list_runs() == ["latest", "mine", "other"]
    assert Path("exp/runs/latest").readlink() == Path("mine")


@pytest.mark.parametrize(
    ("name", "expected"), [("latest", "latest-2"), ("../my run", "my_run"), ("", "run")]
)
def test_any_name_gives_a_directory_of_its_own(name, expected):
    write_run(name, ERROR_COUNTS)
    assert Path("exp/runs/latest").readlink() == Path(expected)


def test_the_paired_interval_is_that_of_the_speakers_differences():
    from scipy.stats import ttest_rel

    write_run("before", ERROR_COUNTS)
    write_run("after", REDUCED_ERROR_COUNTS, seed=1)
    results = compare_with_latest("before")
    expected = ttest_rel(REDUCED_ERROR_COUNTS, ERROR_COUNTS).confidence_interval()
    assert results["metrics"]["FR"]["difference_percent"] == pytest.approx(-2)
    assert results["metrics"]["FR"]["difference_percent_interval"] == pytest.approx(
        expected, abs=0.1
    )
    assert "1 fall and 0 rise significantly" in results["finding"]


def test_runs_on_other_speakers_are_not_paired():
    write_run("before", ERROR_COUNTS)
    write_run("after", REDUCED_ERROR_COUNTS, seed=1, speaker_prefix="t")
    metric = compare_with_latest("before")["metrics"]["FR"]
    assert (metric["paired"], metric["supported"]) == (False, False)


def test_the_comparison_lists_only_the_settings_that_differ():
    write_run("before", ERROR_COUNTS)
    write_run("after", ERROR_COUNTS, seed=7)
    compare_with_latest("before")
    table = Path("out/report.txt").read_text().partition("Settings that differ")[2].split("\n\n")[0]
    assert [line.split() for line in table.splitlines()[3:]] == [["seed", "0", "7"]]


def test_a_directory_that_is_no_run_is_rejected():
    write_run("mine", ERROR_COUNTS)
    message = run_failing_command("compare_runs", "exp/runs/typo", "exp/runs/mine", "out")
    assert "typo: error: this is not a saved run" in message


class TestEvaluate:
    @pytest.fixture(autouse=True)
    def _write_scores(self):
        """Write four speakers' trials. `good` has no error, and `tied` has one score."""
        pairs = [(model, test) for model in "abcd" for test in "abcd"]
        write_lines("trials", [f"{m} {t}1 {'target' if m == t else 'nontarget'}" for m, t in pairs])
        write_lines("good", [f"{m} {t}1 {1.5 if m == t else -1.5}" for m, t in pairs])
        write_lines("tied", [f"{m} {t}1 0.5" for m, t in pairs])

    def test_the_report_opens_with_the_best_system(self):
        stdout = run_command("evaluate", "trials", "tied", "good", "--no-intervals").stdout
        assert " ".join(stdout.split("\n\n")[1].split()) == (
            "good has the lowest equal error rate, 0.00 %, ahead of tied by 50.00 points"
            " (significance unknown)."
        )

    def test_uncalibrated_scores_have_no_cllr_or_actual_dcf(self):
        arguments = ("evaluate", "trials", "good", "--uncalibrated")
        text = run_command(*arguments).stdout
        assert [term for term in ("Cllr", "ctual DCF", "minDCF") if term in text] == ["minDCF"]
        results = json.loads(run_command(*arguments, "--json").stdout)
        assert [results[key] for key in ("cllr", "min_cllr", "act_dcf")] == [None] * 3
