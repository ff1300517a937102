"""steps/evaluate.py and the report that it writes."""

import csv
import itertools
import shutil
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
import soundfile
from helpers import (
    SHARED_DIRECTORY,
    call_command,
    requires_data,
    requires_program,
    run_command,
    run_evaluation,
    run_failing_command,
    write_data_dir,
    write_lines,
)
from playwright.sync_api import sync_playwright

from svkit import evaluate

# The first two names must stay plain text in HTML and in a spreadsheet.
SPEAKER_NAMES = ["<b>x", "=1+1", *(f"s{index}" for index in range(10))]
TESTS_PER_SPEAKER = 8
TWO_TRIALS = "a x target\na y nontarget"


class TrialArrays(NamedTuple):
    scores: np.ndarray
    is_target: np.ndarray
    model_speakers: np.ndarray
    test_speakers: np.ndarray
    test_ids: list[str]


def write_evaluation_inputs(directory):
    """Write trials, utt2spk, spk2group and the score files weak and strong; return weak's data."""
    rng = np.random.default_rng(0)
    combinations = itertools.product(SPEAKER_NAMES, SPEAKER_NAMES, range(TESTS_PER_SPEAKER))
    model_speakers, test_speakers, test_numbers = map(np.array, zip(*combinations))
    test_ids = [f"{speaker}-{number}" for speaker, number in zip(test_speakers, test_numbers)]
    pairs = [f"{model} {test}" for model, test in zip(model_speakers, test_ids)]
    is_target = model_speakers == test_speakers
    labels = np.where(is_target, "target", "nontarget")
    write_lines(directory / "trials", map("{} {}".format, pairs, labels))
    write_lines(directory / "utt2spk", dict.fromkeys(map("{} {}".format, test_ids, test_speakers)))
    groups = itertools.cycle(SPEAKER_NAMES[:2])
    write_lines(directory / "spk2group", map("{} {}".format, SPEAKER_NAMES, groups))

    noise = rng.normal(size=len(pairs))
    scores_by_name = {
        "weak": noise + np.where(is_target, 1, 0),
        "strong": noise + np.where(is_target, 3, 0),
    }
    for name, scores in scores_by_name.items():
        lines = [f"{pair} {score!r}" for pair, score in zip(pairs, scores.tolist())]
        write_lines(directory / name, rng.permutation(lines))
    return TrialArrays(scores_by_name["weak"], is_target, model_speakers, test_speakers, test_ids)


@pytest.fixture
def weak_system():
    return write_evaluation_inputs(Path())


@pytest.fixture(scope="module")
def report_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("evaluation")
    write_evaluation_inputs(directory)
    inputs = [directory / name for name in ("trials", "weak", "strong")]
    options = ["--by", directory / "spk2group", "--report", directory / "report"]
    run_command("evaluate", *inputs, *options)
    return directory / "report"


@requires_data("scores/asvspoof5-dev")
def test_real_scores_give_reference_metrics():
    directory = SHARED_DIRECTORY / "scores/asvspoof5-dev"
    results = run_evaluation(directory / "trials", directory / "scores")
    assert results["eer_percent"] == pytest.approx(1.85506, abs=5e-6)
    assert results["min_dcf"] == pytest.approx(0.073450, abs=5e-7)
    assert (results["targets"], results["nontargets"]) == (1484, 5768)


@pytest.mark.parametrize("options", [[], ["--utt2spk", "utt2spk"]])
def test_step_matches_python_api(weak_system, options):
    expected = evaluate(
        weak_system.scores,
        weak_system.is_target,
        model_speakers=weak_system.model_speakers,
        test_speakers=weak_system.test_speakers,
    ).pooled["eer"]
    results = run_evaluation("trials", "weak", *options)
    assert results["eer_percent"] == pytest.approx(100 * expected.value)
    expected_interval = [100 * expected.low, 100 * expected.high]
    assert results["eer_percent_interval"] == pytest.approx(expected_interval)


def test_eer_of_a_million_trials_is_exact():
    trial_lines, score_lines = [], []
    for test, model in itertools.product(range(10_000), range(100)):
        is_target = model == test % 100
        is_error = test % 8 == 0  # One eighth of each class.
        trial_lines.append(f"m{model} t{test} {is_target:d}")
        score_lines.append(f"m{model} t{test} {is_target != is_error:d}")
    write_lines("trials", trial_lines)
    write_lines("scores", reversed(score_lines))
    results = run_evaluation("--no-intervals", "trials", "scores")
    assert results["eer_percent"] == pytest.approx(12.5)


@pytest.mark.usefixtures("weak_system")
def test_comparison_finds_only_real_differences():
    shutil.copy("weak", "weak_copy")
    comparisons = run_evaluation("trials", "weak", "strong", "weak_copy")["comparisons"]
    assert [comparison["supported"] for comparison in comparisons] == [True, False, True]
    assert "strong has a lower EER than weak" in comparisons[0]["sentence"]


def test_development_threshold_is_applied_to_evaluated_trials(weak_system):
    write_lines("dev_trials", ["a t1 target", "a t2 nontarget"])
    write_lines("dev_scores", ["a t1 2", "a t2 0"])
    options = ["--dev-trials", "dev_trials", "--dev-scores", "dev_scores"]
    results = run_evaluation("trials", "weak", *options)
    is_accepted = weak_system.scores > 1
    expected_fa = is_accepted[~weak_system.is_target].mean()
    expected_fr = 1 - is_accepted[weak_system.is_target].mean()
    assert results["fa_at_dev_percent"] == pytest.approx(100 * expected_fa)
    assert results["fr_at_dev_percent"] == pytest.approx(100 * expected_fr)


@pytest.mark.usefixtures("weak_system")
def test_nan_threshold_skips_one_score_file():
    options = ["--threshold", "nan", "--threshold", "0.5", "--no-intervals"]
    systems = run_evaluation("trials", "weak", "strong", *options)["systems"]
    assert [system["thresholds"] for system in systems] == [{}, {"threshold": 0.5}]


@pytest.mark.usefixtures("weak_system")
def test_breakdowns_partition_trials_by_condition():
    options = ["--by", "spk2group", "--cross", "spk2group", "spk2group"]
    rows = run_evaluation("trials", "weak", *options)["breakdowns"]
    counts = [(row["targets"], row["nontargets"]) for row in rows]
    assert counts == [(48, 528), (48, 528), (48, 240), (0, 288), (0, 288), (48, 240)]


def test_durations_are_binned_by_quartile(weak_system):
    test_ids = dict.fromkeys(weak_system.test_ids)
    write_lines("utt2dur", map("{} {}".format, test_ids, itertools.count(1)))
    rows = run_evaluation("trials", "weak", "--by", "utt2dur", "--no-intervals")["breakdowns"]
    assert [row["targets"] for row in rows] == [24, 24, 24, 24]
    assert rows[0]["condition"] == ["1: 1–24.8 s"]


def test_worst_trial_is_highest_scoring_nontarget(weak_system):
    worst_trial = run_evaluation("trials", "weak", "--no-intervals")["worst_trials"][0]
    assert worst_trial["error"] == "false acceptance"
    assert worst_trial["score"] == pytest.approx(weak_system.scores[~weak_system.is_target].max())


@pytest.mark.parametrize(
    ("trials", "scores", "expected_message"),
    [
        (TWO_TRIALS, "a x 1", 'trials:2: error: "a y" has no score'),
        (TWO_TRIALS, "a x 1\na y nan", 'scores:2: error: the score "nan"'),
        (TWO_TRIALS, "a x 1\na y 0\na x 2", 'scores:3: error: "a x" has different scores'),
        ("a x target\na y maybe", "a x 1\na y 0", 'trials:2: error: unknown label "maybe"'),
        ("a x target\na x nontarget", "a x 1", "different labels"),
        ("a x target\na y target", "a x 1\na y 0", "all 2 trials are targets"),
        ("", "a x 1", "is empty"),
        (TWO_TRIALS, "b u 1\nb v 0", "no trial has a score"),
    ],
)
def test_invalid_lists_are_rejected(trials, scores, expected_message):
    paths = write_lines("trials", trials), write_lines("scores", scores)
    assert expected_message in run_failing_command("evaluate", *paths)


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        ("--dev-trials trials --dev-scores scores", "must be chosen on other trials"),
        ("--dev-trials trials", "requires --dev-scores"),
        ("--dev-fa 1", "require --dev-trials"),
        ("--threshold 1 --threshold 2", "pass --threshold once"),
        ("--name first --name second", "one distinct --name per score file"),
        ("--background data", "requires both --enroll and --test"),
        ("--csv scores", "would overwrite its own input"),
    ],
)
def test_inconsistent_options_are_rejected(options, expected_message):
    paths = write_lines("trials", TWO_TRIALS), write_lines("scores", "a x 2\na y 0")
    assert expected_message in run_failing_command("evaluate", *paths, *options.split())


@pytest.mark.parametrize(("test_seed", "expected_status"), [(2, 0), (1, 2)])
def test_audit_rejects_only_shared_audio(test_seed, expected_status):
    seed_by_utterance = {"a-0": 1, "a-1": test_seed, "b-1": 3}
    for utterance_id, seed in seed_by_utterance.items():
        samples = np.random.default_rng(seed).normal(scale=0.1, size=16000)
        soundfile.write(f"{utterance_id}.wav", samples, 16000)
    write_data_dir("enroll", {"a-0": "a-0.wav"})
    write_data_dir("test", {"a-1": "a-1.wav", "b-1": "b-1.wav"})
    write_lines("trials", ["a a-1 target", "a b-1 nontarget"])
    write_lines("scores", ["a a-1 2", "a b-1 0"])
    result = call_command("evaluate", "trials", "scores", "--enroll", "enroll", "--test", "test")
    assert result.status == expected_status, result.stderr
    if expected_status == 0:
        assert "The leakage audit found nothing." in result.stdout
    else:
        assert 'the test "a-1" repeats or overlaps "a-0"' in result.stderr


def test_too_few_speakers_give_no_interval():
    paths = write_lines("trials", TWO_TRIALS), write_lines("scores", "a x 1\na y 1")
    results = run_evaluation(*paths)
    assert (results["eer_percent"], results["eer_percent_interval"]) == (50, None)
    assert "No intervals" in results["intervals"]


@pytest.mark.parametrize("file_name", ["report.txt", "report.html"])
@pytest.mark.parametrize("term", ["FA", "FR", "EER", "DCF", "Cllr"])
def test_report_defines_terms_before_first_table(report_directory, file_name, term):
    text = (report_directory / file_name).read_text("utf-8")
    assert text.index(f"{term}: ") < text.index("Pooled")


def test_csv_contains_no_formulas(report_directory):
    lines = (report_directory / "results.csv").read_text("utf-8").splitlines()
    cells = [cell for row in csv.reader(lines) for cell in row]
    assert "'=1+1" in cells
    assert not any(cell.startswith("=") for cell in cells)


def test_plots_are_written_as_pdf(report_directory):
    assert (report_directory / "plots/det.pdf").read_bytes().startswith(b"%PDF")


@requires_program("chromium")
def test_page_renders_offline_on_desktop_and_phone(report_directory):
    page_url = (report_directory / "report.html").as_uri()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(offline=True)
        requested_urls = []
        page.on("request", lambda request: requested_urls.append(request.url))
        page.goto(page_url)
        assert [url for url in requested_urls if not url.startswith("data:")] == [page_url]
        assert page.evaluate("[...document.images].filter(img => img.naturalWidth).length") == 3
        assert page.locator("b").count() == 0
        assert page.get_by_role("cell", name="<b>x", exact=True).count() > 0
        for width in (1366, 375):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width
        browser.close()
