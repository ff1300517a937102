"""Normalization, calibration and fusion of score files."""

import numpy as np
import pytest
from helpers import read_score_map, run_command, run_evaluation, run_failing_command, write_lines


@pytest.fixture
def cohort_score_files():
    write_lines("scores", ["m t 5"])
    write_lines("z_scores", ["m c1 0", "m c2 2", "m c3 -20"])
    write_lines("t_scores", ["k1 t 1", "k2 t 5", "k3 t -9"])


@pytest.mark.parametrize(
    ("options", "expected_score"),
    [
        (["--z", "z_scores"], 11 / np.std([0, 2, -20])),
        (["--t", "t_scores"], 6 / np.std([1, 5, -9])),
        (["--z", "z_scores", "--t", "t_scores", "--top", 2], (4 + 1) / 2),
    ],
)
def test_normalization_matches_the_closed_form(cohort_score_files, options, expected_score):
    run_command("normalize_scores", "scores", "normalized", *options)
    assert read_score_map("normalized")["m", "t"] == pytest.approx(expected_score)


def test_cohort_that_contains_trial_ids_is_refused(cohort_score_files):
    message = run_failing_command("normalize_scores", "scores", "normalized", "--z", "scores")
    assert "ids of the trials" in message


@pytest.fixture
def trained_fusion():
    """Write dev/ and eval/ with two independent systems, a and b, and train `fusion` on dev/."""
    rng = np.random.default_rng(0)
    for subset in ("dev", "eval"):
        is_target = rng.random(4000) < 0.3
        pairs = [f"{subset}{index % 9} {subset}{index}t" for index in range(len(is_target))]
        write_lines(f"{subset}/trials", (f"{p} {int(label)}" for p, label in zip(pairs, is_target)))
        for system_name in "ab":
            scores = 50 + 9 * (rng.normal(size=len(pairs)) + 2 * is_target)
            write_lines(f"{subset}/{system_name}", (f"{p} {s}" for p, s in zip(pairs, scores)))
    run_command("train_calibration", "dev/trials", "fusion", "dev/a", "dev/b")


def test_fusion_is_calibrated_and_lowers_the_eer(trained_fusion):
    run_command("apply_calibration", "fusion", "eval/a", "eval/b", "--out", "fused")
    fused = run_evaluation("eval/trials", "fused")
    single = run_evaluation("eval/trials", "eval/a")
    assert fused["cllr"] < fused["min_cllr"] + 0.02
    assert fused["eer_percent"] < single["eer_percent"] - 5


def test_calibration_is_not_applied_to_its_training_trials(trained_fusion):
    message = run_failing_command("apply_calibration", "fusion", "dev/a", "dev/b", "--out", "fused")
    assert "was trained on" in message
