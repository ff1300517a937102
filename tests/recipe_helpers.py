"""Helpers that run the recipes in the current directory and inspect their output."""

import json
import re
import runpy
from pathlib import Path
from types import SimpleNamespace

from helpers import PROJECT_ROOT, run_shell, write_lines


def run_recipe(name, options, working_directory=".", expected_status=0):
    command = f"$ROOT/egs/{name}/run.sh --work . --nj 1 {options}"
    return run_shell(command, working_directory, expected_status)


def write_neural_settings(path, protocol_settings, *other_lines):
    """Write settings that compare the paper's methods with a tiny local network."""
    from tiny_network import write_tiny_network

    network_path = write_tiny_network("tiny.onnx").absolute()
    protocol = f"protocol: {{compare_with: neural, {protocol_settings}}}"
    write_lines(path, [protocol, f"neural: {{extractor: {network_path}}}", *other_lines])


def read_finding(stdout):
    """Return the paragraph after a printed report's title, on one line."""
    paragraphs = stdout.split("\n\n")
    index = next(i for i, text in enumerate(paragraphs) if text.startswith("FA: "))
    return " ".join(paragraphs[index - 1].split())


def load_local_module(recipe_name, module_name):
    """Load a module of a recipe's local/ that imports none of its siblings."""
    path = PROJECT_ROOT / "egs" / recipe_name / "local" / f"{module_name}.py"
    return SimpleNamespace(**runpy.run_path(path))


def read_results(directory):
    return json.loads(Path(directory, "results.json").read_text("utf-8"))


def parse_step_statuses(result):
    """Return the names of the steps that built their output, and of those that were up to date."""
    built_steps = re.findall(r"^(\w+): made ", result.stderr, re.MULTILINE)
    skipped_steps = re.findall(r"^(\w+): .* is up to date$", result.stderr, re.MULTILINE)
    return built_steps, skipped_steps
