"""evaluate.py on millions of trials, compared with a minimal script."""

import random
from pathlib import Path

from benchmarks.harness import (
    DEFAULT_WORK_DIRECTORY,
    WorkOption,
    create_empty_directory,
    measure_fastest_run,
    pin_to_one_core,
    print_table,
)
from svkit.cli import run

BASELINE_SCRIPT = """
import sys
from sklearn.metrics import roc_curve
scores = {(model, test): float(score) for model, test, score in map(str.split, open(sys.argv[2]))}
trials = map(str.split, open(sys.argv[1]))
values, labels = zip(*[(scores[model, test], label == "target") for model, test, label in trials])
fa, true_accept, _ = roc_curve(labels, values)
print(fa[abs(fa + true_accept - 1).argmin()])
"""
COMMANDS = {
    "Dictionary join and roc_curve": "python baseline.py $size.trials $size.scores",
    "evaluate.py --no-intervals": "evaluate.py --no-intervals $size.trials $size.scores",
    "evaluate.py": "evaluate.py $size.trials $size.scores",
}
MODEL_COUNT = 200
TRIAL_COUNTS = (350_000, 3_500_000)  # The larger list has the shape of CN-Celeb1's.
_TARGET_MEAN = 3


def measure_evaluation_speed(*, work_directory: WorkOption = DEFAULT_WORK_DIRECTORY) -> None:
    """Time 0.35 and 3.5 million random trials, with the scores in another order."""
    directory = create_empty_directory(work_directory / "scoring")
    (directory / "baseline.py").write_text(BASELINE_SCRIPT)
    rng = random.Random(0)
    for trial_count in TRIAL_COUNTS:
        test_count = trial_count // MODEL_COUNT
        _write_trials(directory / f"{trial_count}.trials", test_count)
        _write_scores(directory / f"{trial_count}.scores", test_count, rng)
    with pin_to_one_core():
        rows = [
            [name, *(measure_fastest_run(2, script, directory, size=size) for size in TRIAL_COUNTS)]
            for name, script in COMMANDS.items()
        ]
    print_table(["Command", *(f"{count:,} trials" for count in TRIAL_COUNTS)], rows)


def _write_trials(path: Path, test_count: int) -> None:
    with path.open("w") as file:
        for model in range(MODEL_COUNT):
            for test in range(test_count):
                label = "target" if test % MODEL_COUNT == model else "nontarget"
                file.write(f"spk{model:04} utt{test:06} {label}\n")


def _write_scores(path: Path, test_count: int, rng: random.Random) -> None:
    with path.open("w") as file:
        for test in range(test_count):
            for model in range(MODEL_COUNT):
                mean = _TARGET_MEAN if test % MODEL_COUNT == model else 0
                file.write(f"spk{model:04} utt{test:06} {rng.gauss(mean):.6f}\n")


if __name__ == "__main__":
    run(measure_evaluation_speed)
