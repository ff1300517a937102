"""Running steps: job counts, interruptions, reuse of outputs, atomic writes and --help."""

import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path
from unittest import mock

import pytest
from helpers import (
    PROJECT_ROOT,
    assert_same_scores,
    build_environment,
    run_command,
    run_failing_command,
    run_shell,
    write_lines,
)

from svkit.cli.main import COMMANDS, GROUPS, list_programs
from svkit.errors import InputError
from svkit.runtime import shards
from svkit.runtime.atomic_write import stage_directory, stage_file, stage_files
from svkit.runtime.signatures import compute_code_signature
from svkit.runtime.task import Task

RECIPE_SETTINGS = [
    "features: {dither: 1}",
    "ubm: {components: 32, iterations: 40}",
    "training: {calibrate: no}",
]
# With this variable, svkit starts two workers on a machine with any number of cores.
TWO_CORES = {"PYTHON_CPU_COUNT": "2"}
NUMERICAL_LIBRARIES = {"numpy", "scipy", "sklearn", "soundfile", "soxr", "kaldiio", "matplotlib"}


def format_recipe_command(input_directory, work_directory):
    input_options = " ".join(
        f"--{name} {input_directory / name}" for name in ("background", "enroll", "test", "trials")
    )
    return (
        f"$ROOT/egs/custom/run.sh --config {input_directory}/conf --system ivector"
        f" --stop-stage 4 --work {work_directory} {input_options}"
    )


@pytest.fixture(scope="module")
def input_directory(corpus_directory, tmp_path_factory):
    """The corpus without its features, and in serial/ the output of a run with --nj 1."""
    directory = tmp_path_factory.mktemp("running") / "inputs"
    ignore_features = shutil.ignore_patterns("feats.*", "vad.*", "utt2num*", "log")
    shutil.copytree(corpus_directory, directory, ignore=ignore_features)
    write_lines(directory / "conf", RECIPE_SETTINGS)
    run_shell(f"{format_recipe_command(directory, 'serial')} --nj 1", directory)
    return directory


def test_scores_do_not_depend_on_the_job_count(input_directory):
    run_shell(f"{format_recipe_command(input_directory, 'parallel')} --nj 200", ".", **TWO_CORES)
    serial_scores = (input_directory / "serial/exp/scores").read_bytes()
    assert Path("parallel/exp/scores").read_bytes() == serial_scores


def test_a_dask_cluster_gives_the_local_scores(input_directory):
    script = """
import os, distributed
client = distributed.Client(os.environ["SVKIT_CLUSTER"])
task_count = client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks)
print(client.scheduler.address, len(client.nthreads()), task_count)
"""
    write_lines("describe_cluster.py", script)
    recipe_command = format_recipe_command(input_directory, "cluster")
    write_lines("job.sh", [recipe_command, "python describe_cluster.py"])
    output = run_shell("with_cluster.py local -- bash -e job.sh", ".").stdout
    address, worker_count, task_count = output.split()[-3:]
    assert address.startswith("tls://127.0.0.1:")
    assert int(worker_count) == 2
    assert int(task_count) > 100
    assert_same_scores("cluster/exp/scores", input_directory / "serial/exp/scores")


def list_live_processes(group_id):
    rows = subprocess.check_output(["ps", "-eo", "pid=,pgid=,stat="], text=True).splitlines()
    return [
        int(process_id)
        for process_id, process_group_id, state in map(str.split, rows)
        if int(process_group_id) == group_id and not state.startswith("Z")
    ]


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def kill_one_worker(parent_id):
    worker_ids = set(list_live_processes(parent_id)) - {parent_id}
    os.kill(max(worker_ids), signal.SIGKILL)


def send_ctrl_c(parent_id):
    os.killpg(parent_id, signal.SIGINT)


def kill_parent(parent_id):
    os.kill(parent_id, signal.SIGKILL)


def read_directory_files(directory):
    return {path.name: path.read_bytes() for path in Path(directory).iterdir()}


def list_checkpoint_names():
    return {path.name for path in Path().glob(".model.partial/*/*.npz")}


def run_and_list_written_checkpoints(*arguments):
    write = shards.write_bytes_atomically
    with mock.patch.object(shards, "write_bytes_atomically", wraps=write) as write_spy:
        run_command(*arguments)
    return {call.args[0].name for call in write_spy.call_args_list}


@pytest.mark.parametrize(
    ("interrupt", "expected_status", "expected_message"),
    [
        (kill_one_worker, 2, "a worker was killed"),
        (send_ctrl_c, 130, "interrupted"),
        (kill_parent, -signal.SIGKILL, None),
    ],
    ids=["worker", "Ctrl-C", "parent"],
)
def test_an_interrupted_step_resumes(
    corpus_directory, interrupt, expected_status, expected_message
):
    write_lines("conf", "ubm: {components: 16, iterations: 120}")
    arguments = ["train_diag_ubm", "--config", "conf", corpus_directory / "background"]
    with subprocess.Popen(
        [sys.executable, "-m", "svkit", "step", *arguments, "model", "--nj", "2"],
        env=build_environment(**TWO_CORES),
        stderr=subprocess.PIPE,
        text=True,
        process_group=0,
    ) as process:
        wait_until(lambda: len(list_checkpoint_names()) >= 4)
        interrupt(process.pid)
        message = process.stderr.read()
    assert process.returncode == expected_status, message
    assert "Traceback" not in message
    if expected_message:
        assert expected_message in message
    wait_until(lambda: not list_live_processes(process.pid))
    assert not Path("model").exists()

    saved_checkpoints = list_checkpoint_names()
    resumed_checkpoints = run_and_list_written_checkpoints(*arguments, "model")
    all_checkpoints = run_and_list_written_checkpoints(*arguments, "uninterrupted")
    assert len(saved_checkpoints) >= 4
    assert resumed_checkpoints == all_checkpoints - saved_checkpoints
    assert read_directory_files("model") == read_directory_files("uninterrupted")


def test_running_out_of_memory_is_reported(small_data_directory, monkeypatch):
    monkeypatch.setattr("svkit.io.audio.convert_to_mono_samples", lambda *_: bytes(1 << 60))
    assert "out of memory" in run_failing_command("make_mfcc", small_data_directory)
    assert not (small_data_directory / "feats.scp").exists()


def test_a_step_recovers_from_a_full_disk(small_data_directory):
    """A limit on the file size makes a write fail as a full disk does."""
    result = run_shell(f"ulimit -f 8; make_mfcc.py {small_data_directory}", ".", 2)
    assert "File too large" in result.stderr
    assert not (small_data_directory / "feats.scp").exists()
    run_command("make_mfcc", small_data_directory)
    run_command("validate_data_dir", small_data_directory)


def test_only_stale_steps_run_again(small_data_directory, voices_directory):
    shutil.copy(voices_directory / "s05/0.wav", "mutable.wav")
    wav_scp_path = small_data_directory / "wav.scp"
    original_path = str(voices_directory / "s00/0.wav")
    write_lines(wav_scp_path, wav_scp_path.read_text().replace(original_path, "mutable.wav"))

    def list_executed_steps(*training_options):
        arguments_by_step = {
            "make_mfcc": [small_data_directory],
            "train_diag_ubm": [*training_options, small_data_directory, "ubm"],
            "enroll": ["ubm", small_data_directory, "speakers"],
        }
        return [
            step_name
            for step_name, arguments in arguments_by_step.items()
            if "up to date" not in run_command(step_name, *arguments).stderr
        ]

    assert list_executed_steps() == ["make_mfcc", "train_diag_ubm", "enroll"]
    assert list_executed_steps() == []
    write_lines("conf", "ubm: {components: 4}")
    assert list_executed_steps("--config", "conf") == ["train_diag_ubm", "enroll"]
    shutil.copy(voices_directory / "s06/0.wav", "mutable.wav")
    assert "out of date" in run_failing_command("enroll", "ubm", small_data_directory, "speakers")
    assert list_executed_steps() == ["make_mfcc", "train_diag_ubm", "enroll"]
    Path("ubm/model.json").unlink()
    assert list_executed_steps()[0] == "train_diag_ubm"


def test_a_task_builds_only_if_it_is_stale_or_forced():
    task = Task("step", Path("output"))
    assert task.run(lambda: task.staged_output.write_text("first"))
    assert not task.run(lambda: task.staged_output.write_text("second"))
    assert Path("output").read_text() == "first"
    assert task.run(lambda: task.staged_output.write_text("third"), force=True)
    assert Path("output").read_text() == "third"


def test_a_task_does_not_overwrite_files_that_it_did_not_write():
    path = write_lines("output/notes", "original")
    task = Task("step", Path("output"), is_directory=True)
    with pytest.raises(InputError, match="would be overwritten"):
        task.run(lambda: (task.staged_output / "notes").write_text("replacement"))
    assert path.read_text() == "original"


def test_the_code_signature_covers_nested_packages():
    for version in ("first", "second"):
        write_lines(f"{version}/cli/steps/train.py", version)
    first_signature = compute_code_signature(Path("first").resolve())
    assert compute_code_signature(Path("second").resolve()) != first_signature


def test_the_code_signature_ignores_bytecode():
    for version in ("first", "second"):
        write_lines(f"{version}/cli/main.py", "source")
        write_lines(f"{version}/cli/__pycache__/main.pyc", version)
    first_signature = compute_code_signature(Path("first").resolve())
    assert compute_code_signature(Path("second").resolve()) == first_signature


@pytest.mark.parametrize("stage_output", [stage_file, stage_directory, stage_files])
def test_a_failed_staged_write_leaves_no_file(stage_output):
    with pytest.raises(KeyboardInterrupt), stage_output(Path("output")) as staged_path:
        write_lines(staged_path / "file" if staged_path.is_dir() else staged_path, "incomplete")
        raise KeyboardInterrupt
    assert [path for path in Path().rglob("*") if path.is_file()] == []


def test_help_imports_no_numerical_library():
    command_lines = [[], *([name] for name in COMMANDS)]
    for group in GROUPS:
        command_lines += [[group], *([group, name] for name in list_programs(group))]
    script = f"""
import sys
from svkit.cli import main
for arguments in {command_lines!r}:
    sys.argv = ["svkit", *arguments, "--help"]
    try:
        main()
    except SystemExit as exit_request:
        assert not exit_request.code, arguments
print(*sys.modules)
"""
    output = run_shell(f"python {write_lines('print_help.py', script)}", ".").stdout
    assert output.count("Usage:") == len(command_lines)
    imported_modules = set(output.splitlines()[-1].split())
    assert "svkit.cli.steps.train" in imported_modules
    assert imported_modules & NUMERICAL_LIBRARIES == set()


def test_a_misspelled_option_gets_a_suggestion():
    assert "--config" in run_failing_command("make_mfcc", "--confg", "conf", "data")


def test_a_misspelled_command_gets_a_suggestion():
    assert "the nearest is make_mfcc" in run_failing_command("svkit", "step", "make_mfc")


@pytest.mark.parametrize("group", GROUPS)
def test_every_program_has_a_launcher(group):
    script_paths = (PROJECT_ROOT / GROUPS[group]).glob("*.py")
    launcher_names = {path.stem for path in script_paths if os.access(path, os.X_OK)}
    assert launcher_names
    assert launcher_names == set(list_programs(group))
