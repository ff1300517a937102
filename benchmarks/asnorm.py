"""AS-norm at the size of VoxCeleb1-E, compared with two NumPy scripts."""

from pathlib import Path

import numpy as np

from benchmarks.harness import (
    DEFAULT_WORK_DIRECTORY,
    WorkOption,
    create_empty_directory,
    measure_script,
    pin_to_one_core,
    print_table,
)
from svkit.arrays import Array
from svkit.cli import run
from svkit.io.ark import append_array
from svkit.io.text import write_lines

SCRIPT_TEMPLATE = """
import kaldiio, numpy as np
def load(path):
    keys, vectors = zip(*kaldiio.load_scp_sequential(path))
    vectors = np.array(vectors)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    return dict(zip(keys, range(len(keys)))), vectors
rows, vectors = load("eval/xvector.scp")
_, cohort = load("cohort/xvector.scp")
pairs = [line.split()[:2] for line in open("trials")]
models, tests = np.array([(rows[model], rows[test]) for model, test in pairs]).T
def get_statistics(indices):
    statistics = np.zeros((2, len(vectors)))
    for block in np.array_split(np.unique(indices), 100):
        top = {select_top}[:, -300:]
        statistics[:, block] = top.mean(axis=1), top.std(axis=1)
    return statistics
{statistics}
scores = np.einsum("ij,ij->i", vectors[models], vectors[tests])
total = (scores - z[0, models]) / z[1, models] + (scores - t[0, tests]) / t[1, tests]
with open("scores", "w") as file:
    file.writelines(f"{{m}} {{u}} {{s / 2:.6f}}\\n" for (m, u), s in zip(pairs, total.tolist()))
"""
SCRIPTS = {
    "plain.py": SCRIPT_TEMPLATE.format(
        select_top="np.sort(vectors[block] @ cohort.T)",
        statistics="z, t = get_statistics(models), get_statistics(tests)",
    ),
    "tuned.py": SCRIPT_TEMPLATE.format(
        select_top="np.partition(vectors[block] @ cohort.T, -300)",
        statistics="z = t = get_statistics([models, tests])",
    ),
}
COMMANDS = {
    "Plain NumPy: each side separately, with a sort": "python plain.py",
    "Tuned NumPy: each vector once, with a partition": "python tuned.py",
    "score_embeddings.py": "score_embeddings.py eval eval trials scores --cohort cohort",
}
VECTOR_COUNT, TRIAL_COUNT, COHORT_SIZE, DIMENSION = 150_000, 580_000, 6000, 256
_UTTERANCES_PER_SPEAKER = 120
_TOLERANCE = 1e-3


def measure_asnorm_speed(
    *, scale: float = 1, work_directory: WorkOption = DEFAULT_WORK_DIRECTORY
) -> None:
    """Time 580,000 trials over 150,000 random vectors, with a cohort of 6,000, from files to file.

    Args:
        scale: Multiplies the numbers of trials and of vectors, for a quick check.
    """
    directory = create_empty_directory(work_directory / "asnorm")
    _write_inputs(directory, round(scale * VECTOR_COUNT), round(scale * TRIAL_COUNT))
    for file_name, script in SCRIPTS.items():
        (directory / file_name).write_text(script)
    rows, expected_scores = [], None
    for name, command in COMMANDS.items():
        script = f"rm -rf scores log; {command}"
        with pin_to_one_core():
            one_core = measure_script(script, directory)
        all_cores = measure_script(script, directory)
        scores = np.loadtxt(directory / "scores", usecols=2)
        expected_scores = scores if expected_scores is None else expected_scores
        np.testing.assert_allclose(scores, expected_scores, atol=_TOLERANCE)
        rows.append([name, one_core, all_cores])
    print_table(["Command", "One core", "All cores"], rows)


def _write_inputs(directory: Path, vector_count: int, trial_count: int) -> None:
    """As in VoxCeleb1-E, nearly every vector is a model in some trials and a test in others."""
    rng = np.random.default_rng(0)
    keys = [
        f"id{row // _UTTERANCES_PER_SPEAKER:05}/video/{row:06}.wav" for row in range(vector_count)
    ]
    _write_vectors(directory / "eval", keys, rng)
    _write_vectors(directory / "cohort", [f"c{row:04}" for row in range(COHORT_SIZE)], rng)
    models, offsets = np.divmod(
        np.sort(rng.choice(vector_count * (vector_count - 1), trial_count, replace=False)),
        vector_count - 1,
    )
    tests: Array = (models + offsets + 1) % vector_count
    is_target = models // _UTTERANCES_PER_SPEAKER == tests // _UTTERANCES_PER_SPEAKER
    labels = np.where(is_target, "target", "nontarget")
    lines = (f"{keys[m]} {keys[t]} {label}" for m, t, label in zip(models, tests, labels))
    write_lines(directory / "trials", lines)


def _write_vectors(directory: Path, keys: list[str], rng: np.random.Generator) -> None:
    directory.mkdir()
    archive_path = directory / "xvector.ark"
    with archive_path.open("wb") as file:
        offsets = [append_array(file, key, rng.normal(size=DIMENSION)) for key in keys]
    lines = (f"{key} {archive_path}:{offset}" for key, offset in zip(keys, offsets))
    write_lines(directory / "xvector.scp", lines)


if __name__ == "__main__":
    run(measure_asnorm_speed)
