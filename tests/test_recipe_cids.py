"""egs/cids, from run.sh to the report."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import (
    CORPORA_DIRECTORY,
    assert_same_scores,
    build_saved_variants,
    requires_data,
    requires_onnxruntime,
    run_shell,
    write_lines,
)
from recipe_helpers import (
    load_local_module,
    parse_step_statuses,
    read_finding,
    read_results,
    run_recipe,
    write_neural_settings,
)

WAV_HEADER_BYTES = 44


@requires_data("corpora/an4")
def test_recipe_on_an4(subtests):
    """The checks share one run of the recipe, which is too slow to repeat."""
    write_lines(
        "conf", "protocol: {compare_with: default, speaker_sizes: [8, 16], pooled_sizes: [8]}"
    )
    options = "--config conf --corpus an4"
    stdout = run_recipe("cids", f"{options} --corpus-dir {CORPORA_DIRECTORY}/an4").stdout
    results = read_results("exp/an4")

    with subtests.test("every table names the corpus"):
        captions = re.findall(r"^(Table \d|Figure \d|Paired).*\(AN4, a dev", stdout, re.MULTILINE)
        assert captions == [*(f"Table {number}" for number in "14567"), "Figure 1", "Paired"]

    with subtests.test("terms are defined before the first table"):
        introduction = " ".join(stdout.partition("Table 1")[0].split())
        terms = ("The paper", "FA", "FR", "CSV", "DTSV")
        assert [term for term in terms if f"{term}: " not in introduction] == []

    with subtests.test("the report opens with the rates of Tables 4 and 5"):
        dtsv, csv = results["table_4"]["dtsv"], results["table_5"]["csv_fr_matched"]
        rates = dtsv["open_fa_percent"], csv["open_fa_percent"], dtsv["closed_fr_percent"]
        finding = read_finding(stdout)
        assert re.findall(r"([\d.]+) %", finding) == [f"{rate:.2f}" for rate in rates]
        assert "(statistically significant)" in finding

    with subtests.test("error rates are plausible"):
        csv, dtsv = results["table_4"]["csv"], results["table_4"]["dtsv"]
        assert 5 < csv["closed_fr_percent"] < 20
        assert dtsv["closed_fr_percent"] < 15
        assert dtsv["open_fa_percent"] < 3
        assert results["table_5"]["csv_fa_pushed"]["closed_fa_percent"] <= dtsv["closed_fa_percent"]

    with subtests.test("custom trials reuse the models"):
        trial_lines = Path("data/an4/I/trials").read_text().splitlines(keepends=True)
        write_lines("my trials.csv", build_saved_variants("".join(trial_lines[::19]))["CSV"])
        result = run_recipe("cids", "--corpus an4 --trials 'my trials.csv'")
        built_steps, _ = parse_step_statuses(result)
        assert built_steps == ["check_trials", "score_gmm", "score", "evaluate"]
        custom_scores = "exp/an4/custom/my trials.csv/scores/dtsv"
        assert_same_scores(custom_scores, "exp/an4/I/scores/dtsv", tolerance=1e-4)
        assert read_results("exp/an4") == results

    with subtests.test("uncalibrated scores have no Cllr"):
        assert "Cllr" not in stdout + result.stdout
        assert [system["cllr"] for system in results["systems"]] == [None] * 3

    with subtests.test("a second run builds nothing"):
        built_steps, skipped_steps = parse_step_statuses(run_recipe("cids", options))
        assert built_steps == []
        assert "make_tables" in skipped_steps

    with subtests.test("an unknown id is located"):
        write_lines("bad", ["nobody x target"])
        result = run_recipe("cids", "--corpus an4 --trials bad", expected_status=2)
        assert "bad:1: error" in result.stderr


@requires_onnxruntime
def test_a_neural_run_is_kept_and_compared(voices_directory, subtests):
    for speaker in range(1, 9):  # Too few to train a compared system on.
        Path(f"corpus/{speaker}").mkdir(parents=True)
        for index, item in enumerate((1, 2, 31)):
            shutil.copy(
                voices_directory / f"s0{speaker}/{index}.wav", f"corpus/{speaker}/{item}.wav"
            )
    sizes = "speaker_gmm: {components: 2}", "ubm: {components: 2, iterations: 2}"
    write_neural_settings("first.yaml", "choose_sizes: false", *sizes)
    run_recipe("cids", "--corpus cids --corpus-dir corpus --config first.yaml")
    results = read_results("exp/cids")

    with subtests.test("neural is beside the paper's methods"):
        assert [system["name"] for system in results["systems"]] == ["CSV", "DTSV", "neural"]

    with subtests.test("an unknown run is refused before any stage"):
        stderr = run_recipe("cids", "--corpus cids --compare x", expected_status=2).stderr
        assert stderr == 'error: no saved run "x"; choose one of: first, latest\n'

    with subtests.test("another run keeps the first and is compared with it"):
        write_neural_settings("second.yaml", "choose_sizes: false, subsets: 3", *sizes)
        run_recipe("cids", "--corpus cids --config second.yaml --compare latest")
        assert read_results("exp/cids/runs/first") == results
        comparison = read_results("exp/cids/comparison")
        assert (comparison["baseline"], comparison["run"]) == ("first", "second")
        metric = comparison["metrics"]["Experiment I, DTSV, pooled EER"]
        assert metric["baseline_percent"] == pytest.approx(results["systems"][1]["eer_percent"])


def test_cids_layout_gives_the_papers_speaker_sets(voices_directory):
    wav_bytes = bytearray((voices_directory / "s00/0.wav").read_bytes())
    for speaker in range(1, 71):
        Path(f"corpus/{speaker}").mkdir(parents=True)
        for item in (1, 31):
            # A distinct first sample keeps the files from being dropped as duplicates.
            wav_bytes[WAV_HEADER_BYTES : WAV_HEADER_BYTES + 2] = [speaker, item]
            Path(f"corpus/{speaker}/{item}.wav").write_bytes(wav_bytes)
    run_shell("$ROOT/egs/cids/local/prepare_data.py cids corpus data", ".")
    expected_speakers = {
        "I": ([*range(1, 16), *range(41, 56)], [*range(1, 31), *range(41, 71)]),
        "II": (range(1, 21), range(1, 41)),
    }
    for experiment, (references, tested_speakers) in expected_speakers.items():
        lines = Path(f"data/{experiment}/trials").read_text().splitlines()
        model_ids, test_ids, _ = zip(*map(str.split, lines))
        assert set(model_ids) == {f"{speaker:03d}" for speaker in references}
        assert set(test_ids) == {f"{speaker:03d}-31" for speaker in tested_speakers}


class TestSubsetIdentificationErrors:
    @pytest.fixture
    def compute_errors(self):
        return load_local_module("cids", "error_rates").compute_subset_identification_errors

    def test_a_tie_is_an_error_and_speakers_weigh_equally(self, compute_errors):
        scores = np.array([[3.0, 1, 2], [1, 2, 2]])
        errors = compute_errors(scores, np.array([0, 1, 1]), 2, 3, np.random.default_rng(0))
        np.testing.assert_allclose(errors, [0.25] * 3)

    def test_random_scores_give_the_chance_rate(self, compute_errors):
        rng = np.random.default_rng(0)
        speaker_indices = np.repeat(np.arange(20), 200)
        errors = compute_errors(rng.normal(size=(20, 4000)), speaker_indices, 4, 50, rng)
        assert errors.mean() == pytest.approx(3 / 4, abs=0.02)
