"""Helpers that run svkit's commands, and that write and read the small files used in tests."""

import importlib.util
import io
import json
import logging
import os
import re
import shutil
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np
import pytest

from svkit.cli.main import list_programs, main
from svkit.io.ark import ArchiveReader, append_array
from svkit.io.tables import read_table

PROJECT_ROOT = Path(__file__).resolve().parent.parent
SHARED_DIRECTORY = Path(os.environ.get("SVKIT_SHARED", PROJECT_ROOT.parent / "shared"))
CORPORA_DIRECTORY = SHARED_DIRECTORY / "corpora"
SHELL_TIMEOUT_SECONDS = 280
HAS_ONNXRUNTIME = importlib.util.find_spec("onnxruntime") is not None

requires_onnxruntime = pytest.mark.skipif(
    not HAS_ONNXRUNTIME, reason="onnxruntime is not installed"
)


def requires_data(relative_path):
    """Return a mark that skips a test unless SHARED_DIRECTORY has `relative_path`."""
    is_missing = not (SHARED_DIRECTORY / relative_path).exists()
    return pytest.mark.skipif(is_missing, reason=f"the test data {relative_path} is missing")


def requires_program(name):
    """Return a mark that skips a test unless the program is on PATH."""
    return pytest.mark.skipif(not shutil.which(name), reason=f"{name} is not on PATH")


class CommandResult(NamedTuple):
    status: int
    stdout: str
    stderr: str


def call_command(*arguments, cpu_count=None):
    """Run a command in this process: "svkit" or the name of a step or utility, then arguments.

    The command sees `cpu_count` cores. By default that is one, so that it starts no workers,
    unless --nj is among the arguments.
    """
    argv = _build_argv([str(argument) for argument in arguments])
    if cpu_count is None:
        has_job_count = any(argument.partition("=")[0] == "--nj" for argument in argv)
        cpu_count = os.process_cpu_count() if has_job_count else 1
    stdout, stderr = io.StringIO(), io.StringIO()
    with (
        mock.patch.object(sys, "argv", argv),
        mock.patch.object(logging.getLogger("svkit"), "handlers", []),
        mock.patch("os.process_cpu_count", return_value=cpu_count),
        mock.patch("signal.signal"),
        mock.patch("gc.freeze"),
        redirect_stdout(stdout),
        redirect_stderr(stderr),
        pytest.raises(SystemExit) as exit_info,
    ):
        main()
    assert "Traceback" not in stderr.getvalue(), stderr.getvalue()
    return CommandResult(exit_info.value.code or 0, stdout.getvalue(), stderr.getvalue())


def _build_argv(arguments):
    program_name = arguments[0]
    if program_name == "svkit":
        return arguments
    for group in ("step", "util"):
        if program_name in list_programs(group):
            return ["svkit", group, *arguments]
    return ["svkit", *arguments]


def run_command(*arguments, cpu_count=None):
    """Run a command that must succeed, and return its CommandResult."""
    result = call_command(*arguments, cpu_count=cpu_count)
    assert result.status == 0, result.stderr
    return result


def run_failing_command(*arguments, cpu_count=None):
    """Run a command that must exit with status 2, and return its standard error."""
    result = call_command(*arguments, cpu_count=cpu_count)
    assert result.status == 2, result
    return result.stderr


def run_evaluation(*arguments):
    """Run evaluate.py, and return its JSON output."""
    return json.loads(run_command("evaluate", "--json", *arguments).stdout)


def compute_eer_percent(trials_path, scores_path):
    return run_evaluation("--no-intervals", trials_path, scores_path)["eer_percent"]


def run_shell(script, working_directory, expected_status=0, **variables):
    """Run a bash script with the steps and utilities on PATH, as after sourcing path.sh."""
    process = subprocess.run(
        ["bash", "-euo", "pipefail", "-c", script],
        cwd=working_directory,
        env=build_environment(**variables),
        capture_output=True,
        text=True,
        timeout=SHELL_TIMEOUT_SECONDS,
        check=False,
    )
    output = process.stdout + process.stderr
    assert process.returncode == expected_status, output
    assert "Traceback" not in process.stderr, output
    return CommandResult(process.returncode, process.stdout, process.stderr)


def build_environment(**variables):
    """Return os.environ with the project's programs on PATH, $ROOT, $SHARED and `variables`."""
    search_path = [
        Path(sys.executable).parent,
        PROJECT_ROOT / "steps",
        PROJECT_ROOT / "utils",
        os.environ["PATH"],
    ]
    overrides = {
        "PATH": os.pathsep.join(map(str, search_path)),
        "ROOT": PROJECT_ROOT,
        "SHARED": SHARED_DIRECTORY,
        **variables,
    }
    return os.environ | {name: str(value) for name, value in overrides.items()}


def write_lines(path, lines):
    """Write an iterable of lines, or a string as it is. Return the path."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    text = lines if isinstance(lines, str) else "".join(f"{line}\n" for line in lines)
    path.write_text(text, "utf-8")
    return path


def write_data_dir(directory, files, **tables):
    """Write wav.scp and utt2spk from {utterance id: audio path}, and any further `tables`."""
    all_tables = {"wav.scp": files, "utt2spk": _infer_utt2spk(files), **tables}
    for table_name, table in all_tables.items():
        _write_table(Path(directory, table_name), table)
    return Path(directory)


def write_archive(directory, table_name, arrays):
    """Write an scp table, its archive and utt2spk, from {utterance id: array}."""
    _write_table(Path(directory, "utt2spk"), _infer_utt2spk(arrays))
    archive_path = Path(directory, f"{table_name}.ark").absolute()
    entries = {}
    with archive_path.open("wb") as file:
        for key, array in arrays.items():
            offset = append_array(file, key, array)
            entries[key] = f"{archive_path}:{offset}"
    _write_table(Path(directory, table_name), entries)
    return Path(directory)


def _infer_utt2spk(utterance_ids):
    """Take each speaker id from the part of the utterance id before the first hyphen."""
    return {utterance_id: utterance_id.partition("-")[0] for utterance_id in utterance_ids}


def _write_table(path, table):
    write_lines(path, (f"{key} {value}" for key, value in table.items()))


def read_arrays(scp_path):
    """Return {key: array} for every entry of an scp table."""
    with ArchiveReader() as reader:
        return {key: reader.read_array(entry) for key, entry in read_table(Path(scp_path)).items()}


def read_code_blocks(page, language="bash"):
    """Return the fenced code blocks of a Markdown file, whose path is relative to PROJECT_ROOT."""
    text = (PROJECT_ROOT / page).read_text("utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


def read_score_map(path):
    """Return {(model id, test id): score}."""
    rows = [line.split() for line in Path(path).read_text("utf-8").splitlines()]
    return {(model_id, test_id): float(score) for model_id, test_id, score in rows}


def assert_same_scores(actual_path, expected_path, tolerance=0.0):
    """Assert that every trial in `actual_path` has the same score in `expected_path`."""
    actual = read_score_map(actual_path)
    expected = read_score_map(expected_path)
    assert actual
    expected_scores = [expected[pair] for pair in actual]
    np.testing.assert_allclose(list(actual.values()), expected_scores, rtol=0, atol=tolerance)


def build_saved_variants(text):
    """Return {variant name: text} for one table, as various editors and spreadsheets save it."""
    rows = [line.split() for line in text.splitlines()]
    byte_order_mark = "\ufeff"

    def format_rows(separator, line_ending, cell_format="{}"):
        return "".join(separator.join(map(cell_format.format, row)) + line_ending for row in rows)

    return {
        "Notepad": byte_order_mark + format_rows(" ", "\r\n"),
        "old Mac": format_rows(" ", "\r"),
        "tabs": format_rows("\t", "\r\n"),
        "padded": "\n" + format_rows("   ", "  \n\n"),
        "no final newline": text.rstrip("\n"),
        "reversed": "".join(reversed(text.splitlines(keepends=True))),
        "CSV": byte_order_mark + format_rows(",", "\r\n"),
        "semicolons": format_rows(";", "\r\n"),
        "quoted CSV": format_rows(",", "\r\n", '"{}"'),
        "empty cells": format_rows(",", ",,\r\n") + ",,,\r\n",
    }
