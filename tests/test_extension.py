"""A new extractor needs one module, one config type and one registry row."""

import ast
import json
from pathlib import Path

import pytest
from helpers import PROJECT_ROOT, read_score_map, run_shell
from recipe_helpers import read_results

from svkit.systems.registry import SYSTEMS


def test_toy_extractor_works_in_the_recipe_and_the_verifier(corpus_directory, voices_directory):
    script = """
    "$ROOT/egs/custom/run.sh" --work work --system toy --background "$CORPUS/background" \
      --enroll "$CORPUS/enroll" --test "$CORPUS/test" --trials "$CORPUS/trials" >&2
    svkit verify work/exp/system s08 "$VOICES/s08/5.wav" --json || test $? = 1
    """
    result = run_shell(
        script,
        ".",
        CORPUS=corpus_directory,
        VOICES=voices_directory,
        PYTHONPATH=PROJECT_ROOT / "tests/fixtures/toy-extractor",
    )
    assert read_results("work/exp")["eer_percent"] < 25
    assert json.loads(Path("work/exp/model/model.json").read_text())["model"]["calibration"]
    batch_score = read_score_map("work/exp/scores")["s08", "s08-5"]
    assert json.loads(result.stdout)["score"] == pytest.approx(batch_score, abs=1e-4)


def test_no_module_compares_a_system_name():
    comparisons = []
    for path in (PROJECT_ROOT / "svkit").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if not isinstance(node, ast.Compare):
                continue
            constants = {child.value for child in ast.walk(node) if isinstance(child, ast.Constant)}
            if "system" in ast.unparse(node) and constants & SYSTEMS.keys():
                comparisons.append(f"{path}:{node.lineno}")
    assert comparisons == []
