"""What recipes rely on: svkit.recipe, stages.sh, recipe.sh, and their reference page."""

import ast
import importlib
import re
import shutil
from pathlib import Path

import pytest
from helpers import PROJECT_ROOT, read_code_blocks, run_command, run_shell, write_lines
from recipe_helpers import read_results

RECIPE_MODULES = ("svkit.recipe", "svkit.recipe.corpus", "svkit.recipe.report")
SHELL_LIBRARIES = [PROJECT_ROOT / "utils/stages.sh", PROJECT_ROOT / "utils/recipe.sh"]
RELEASE_RECIPES_DIRECTORY = PROJECT_ROOT / "tests/fixtures/release-recipes"
REFERENCE = (PROJECT_ROOT / "docs/recipe-reference.md").read_text("utf-8")
SMALL_IVECTOR_SETTINGS = [
    "ubm: {components: 4, iterations: 2}",
    "ivector: {iterations: 1}",
    "training: {calibrate: false}",
]


def iter_imported_modules(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module


def run_script(lines, arguments="", expected_status=0):
    write_lines("script.sh", ["#!/usr/bin/env bash", "set -euo pipefail", *lines])
    return run_shell(f"bash script.sh {arguments}", ".", expected_status)


def create_release_recipe(script_name):
    """Create ./mine as the first release's `new-recipe --from custom` did, without local/."""
    run_command("new_recipe", "mine", "--from", "custom")
    shutil.rmtree("mine/local")
    shutil.copy(RELEASE_RECIPES_DIRECTORY / script_name, "mine/run.sh")
    write_lines("small.yaml", SMALL_IVECTOR_SETTINGS)


def test_local_scripts_import_svkit_only_through_the_recipe_interface():
    svkit_modules = {
        module
        for path in PROJECT_ROOT.glob("egs/*/local/*.py")
        for module in iter_imported_modules(path)
        if module.partition(".")[0] == "svkit"
    }
    assert svkit_modules == set(RECIPE_MODULES)


@pytest.mark.parametrize("module_name", RECIPE_MODULES)
def test_every_exported_name_is_documented(module_name):
    _, _, remainder = REFERENCE.partition(f"### `{module_name}`\n")
    section, _, _ = remainder.partition("\n### ")
    first_cells = " ".join(re.findall(r"^\| (`.*?) \|", section, re.MULTILINE))
    documented_names = set(re.findall(r"`(\w+)`", first_cells))
    assert documented_names == set(importlib.import_module(module_name).__all__)


def test_every_public_shell_function_is_documented():
    source = "".join(path.read_text("utf-8") for path in SHELL_LIBRARIES)
    function_names = set(re.findall(r"^([a-z]\w*)\(\) \{", source, re.MULTILINE))
    assert function_names == set(re.findall(r"^\| `([a-z_]+) [A-Z]", REFERENCE, re.MULTILINE))


def test_the_documented_python_script_runs(small_data_directory):
    (program,) = read_code_blocks("docs/recipe-reference.md", "python")
    write_lines("count.py", program)
    assert run_shell(f"python count.py {small_data_directory}", ".").stdout == "3\n"


@pytest.mark.parametrize("script_name", ["prepare_data.py", "make_tables.py"])
@pytest.mark.parametrize("recipe_name", ["cids", "mandarin_sichuan"])
def test_local_help_does_not_import_numpy(recipe_name, script_name):
    command = f"python -X importtime $ROOT/egs/{recipe_name}/local/{script_name} --help"
    imported_modules = re.findall(r"\| +(\S+)$", run_shell(command, ".").stderr, re.MULTILINE)
    assert "svkit.recipe" in imported_modules
    assert "numpy" not in imported_modules


def test_option_arrays_are_not_empty_without_options():
    lines = [
        '. stages.sh "$@"',
        "use_settings exp",
        "echo ${#jobs[@]} ${#audio[@]} ${#settings[@]}",
    ]
    assert run_script(lines).stdout == "2 2 6\n"


def test_only_the_selected_stages_run():
    lines = ['. stages.sh "$@"', "for n in 0 1 2 3; do if stage $n title; then echo $n; fi; done"]
    assert run_script(lines, "--stage 1 --stop-stage=02").stdout == "1\n2\n"


def test_a_local_script_receives_the_option_arrays_unchanged():
    print_arrays = 'printf \'<%s>\' "${settings[@]}" "${audio[@]}"; echo'
    write_lines("inner.sh", ['. recipe.sh "$@"', print_arrays])
    lines = ['. stages.sh "$@"', "use_settings 'my exp'", print_arrays]
    lines.append('bash inner.sh "${settings[@]}" "${audio[@]}"')
    result = run_script(lines, "--skip-bad --nj 3 --audio-root 'a b' --channel=1")
    outer_arrays, inner_arrays = result.stdout.splitlines()
    assert "<--skip-bad=true>" in outer_arrays
    assert "<--audio-root><a b>" in outer_arrays
    assert inner_arrays == outer_arrays


def test_get_state_reads_whole_keys():
    write_lines("data/state", ["folds fold1 fold2", "old_folds x"])
    lines = [". recipe.sh", "get_state data folds", "get_state data fold"]
    assert run_script(lines).stdout == "fold1 fold2\n"


@pytest.mark.parametrize(
    ("command", "expected_message"),
    [
        ("cids/run.sh --work . --corpse an4", "the closest match is --corpus"),
        ("cids/run.sh --work . --corpus an4", "needs --corpus-dir"),
        ("cids/run.sh --work . --corpus other", 'unknown corpus "other"'),
        ("cids/run.sh --work . --corpus an4 --corpus-dir .", "no audio here is laid out like"),
        ("cids/run.sh --work . --download", '"synthetic" has no download; choose one of: an4'),
        ("cids/run.sh --work . --corpus an4 --corpus-dir . --download", "not both"),
        ("cids/run.sh --work . --compare default", "needs an earlier run"),
        ("cids/run.sh --work . --stage 9", "there is no stage 9"),
        ("cids/run.sh --work . --nj 0", "--nj takes an integer"),
        ("cids/run.sh --work . --skip-bad=1", "takes true or false"),
        ("cids/local/enroll_speakers.sh --data data", "--exp is required"),
        ("mandarin_sichuan/run.sh --work . --trials t --alpha 4-6", '"4-6" is malformed'),
        ("mandarin_sichuan/run.sh --work . --stage 2", "is not prepared"),
        ("custom/run.sh --work . --enroll x", "give --background"),
        ("custom/run.sh --work . --stage 2", "give --background"),
        ("custom/run.sh --work . --data x --test y", "give it alone"),
    ],
)
def test_invalid_command_line_is_rejected(command, expected_message):
    assert expected_message in run_shell(f"$ROOT/egs/{command}", ".", expected_status=2).stderr


def test_the_first_release_custom_recipe_still_runs(corpus_directory):
    create_release_recipe("custom.sh")
    names = ("background", "enroll", "test", "trials")
    data_options = " ".join(f"--{name} {corpus_directory / name}" for name in names)
    run_shell(f"mine/run.sh --config small.yaml --system gmm-ubm {data_options}", ".")
    results = read_results("mine/exp")
    assert (results["targets"], results["nontargets"]) == (24, 120)


def test_the_first_release_tutorial_recipe_still_runs(voices_directory):
    create_release_recipe("ivector.sh")
    run_shell(f"mine/run.sh --config small.yaml --recordings {voices_directory}", ".")
    results = read_results("mine/exp")
    trial_count = len(Path("mine/data/split/trials").read_text().splitlines())
    assert results["targets"] + results["nontargets"] == trial_count
