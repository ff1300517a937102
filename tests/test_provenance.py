"""What makes an output stale, and which existing files a step may replace."""

import hashlib
import json
import os
import shutil
from pathlib import Path
from unittest import mock

import pytest
from helpers import run_command, run_failing_command, write_data_dir, write_lines

from svkit.errors import InputError
from svkit.io.tables import read_table
from svkit.runtime import signatures
from svkit.runtime.provenance import require_fresh_inputs
from svkit.runtime.task import Task

TRIAL_LINES = ["a a1 target", "a b1 nontarget", "b a1 nontarget", "b b1 target"]
SCORE_LINES = ["a a1 2", "a b1 0", "b a1 1", "b b1 3"]


def build_output(path, content="built", **task_options):
    task = Task("step", Path(path), **task_options)
    return task.run(lambda: task.staged_output.write_text(content))


def assert_out_of_date(path, cause):
    with pytest.raises(InputError, match=f"out of date: .*{cause}"):
        require_fresh_inputs([Path(path)])


def replace_keeping_mtime(path, content):
    status = path.stat()
    path.write_text(content)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def test_audio_replaced_with_the_same_size_and_mtime_is_noticed():
    audio_path = write_lines("a.wav", "first")
    build_output("output", referenced_files=["a.wav"])
    replace_keeping_mtime(audio_path, "other")
    assert_out_of_date("output", "a.wav has changed")
    assert build_output("output", referenced_files=["a.wav"])


def test_touched_audio_is_unchanged():
    audio_path = write_lines("a.wav", "first")
    build_output("output", referenced_files=["a.wav"])
    os.utime(audio_path, (0, 0))
    assert not build_output("output", referenced_files=["a.wav"])


def test_a_later_process_hashes_no_unchanged_audio():
    write_lines("a.wav", "first")
    build_output("output", referenced_files=["a.wav"])
    with (
        mock.patch.dict(signatures._hash_by_status, clear=True),
        mock.patch("xxhash.xxh3_64", side_effect=AssertionError),
    ):
        assert build_output("next", inputs=[Path("output")], referenced_files=["a.wav"])


def test_an_output_outlives_all_its_audio_but_not_a_part_of_it():
    audio_paths = [write_lines(name, name) for name in ("a.wav", "b.wav")]
    build_output("output", referenced_files=["a.wav", "b.wav"])
    audio_paths[1].unlink()
    assert_out_of_date("output", "b.wav was removed")
    audio_paths[0].unlink()
    require_fresh_inputs([Path("output")])


@pytest.mark.parametrize("table_name", ["segments", "spk2gender", "vad.scp"])
def test_an_added_table_is_noticed(table_name):
    paths = [write_lines(f"data/{name}", "a b") for name in ("wav.scp", "utt2spk", "feats.scp")]
    build_output("output", inputs=paths)
    write_lines(f"data/{table_name}", "a b")
    assert_out_of_date("output", f"{table_name} was added")


def test_a_removed_table_is_noticed_unless_the_data_was_removed_too():
    paths = [write_lines(f"data/{name}", "a b") for name in ("wav.scp", "segments")]
    build_output("output", inputs=paths)
    paths[1].unlink()
    assert_out_of_date("output", "segments was removed")
    paths[0].unlink()
    require_fresh_inputs([Path("output")])


@pytest.fixture(params=[shutil.copytree, shutil.move], ids=["copied", "moved"])
def relocate(request):
    return request.param


@pytest.mark.parametrize("changed_path", ["trials", "new/work/exp/settings"])
def test_a_relocated_directory_keeps_its_checks(relocate, changed_path):
    input_paths = [write_lines("trials", "first"), write_lines("work/exp/settings", "first")]
    build_output("work/exp/model", inputs=input_paths)
    build_output("work/exp/scores", inputs=[Path("work/exp/model")])
    relocate("work", "new/work")
    require_fresh_inputs([Path("new/work/exp/scores")])
    write_lines(changed_path, "other")
    assert_out_of_date("new/work/exp/scores", f"{changed_path} has changed")


def test_a_relocated_directory_reads_its_own_archives(voices_directory, relocate):
    files = {f"s00-{index}": voices_directory / f"s00/{index}.wav" for index in range(2)}
    write_data_dir("work/data", files)
    write_lines("conf", "ubm: {components: 2, iterations: 1}")
    run_command("make_mfcc", "work/data")
    run_command("train_diag_ubm", "--config", "conf", "work/data", "work/ubm")
    relocate("work", "other")
    for path in Path("work").rglob("*.ark"):
        path.write_bytes(b"")
    run_command("enroll", "other/ubm", "other/data", "other/speakers")

    run_command("make_mfcc", "other/data")
    for entry in read_table(Path("other/data/feats.scp")).values():
        assert entry.startswith(f"{Path.cwd()}/other/")
    result = run_command("train_diag_ubm", "--config", "conf", "other/data", "other/ubm")
    assert "up to date" in result.stderr


@pytest.fixture
def format_1_output():
    """An output, its input and its audio, with the records that svkit 0.1 wrote."""
    paths = [write_lines(name, name).absolute() for name in ("output", "input", "a.wav")]
    output_path, input_path, audio_path = paths
    status = audio_path.stat()
    audio_list = [[str(audio_path), f"{status.st_size}@{status.st_mtime_ns}"]]
    manifest = {
        "step": "step",
        "output": str(output_path),
        "key": "0" * 32,
        "inputs": {str(input_path): hashlib.sha256(b"input").hexdigest()[:32]},
        "referenced": signatures.compute_digest(audio_list),
        "outputs": {"output": hashlib.sha256(b"output").hexdigest()[:32]},
    }
    write_lines("log/output.json", json.dumps(manifest))
    write_lines("log/output.files", str(audio_path))
    return output_path


def test_a_format_1_output_is_rebuilt(format_1_output):
    assert build_output(format_1_output)
    assert format_1_output.read_text() == "built"
    assert not Path(".backup").exists()


@pytest.mark.parametrize("changed_name", ["input", "a.wav"])
def test_a_format_1_output_is_checked(format_1_output, changed_name):
    require_fresh_inputs([format_1_output])
    write_lines(changed_name, "other content")
    assert_out_of_date(format_1_output, "has changed")


def test_a_foreign_file_is_kept():
    path = write_lines("output", "notes")
    with pytest.raises(InputError, match="would be overwritten"):
        build_output(path)
    assert path.read_text() == "notes"


@pytest.mark.parametrize("content", ["", "built"], ids=["empty", "log deleted"])
def test_an_unrecorded_file_is_replaced_if_nothing_is_lost(content):
    path = write_lines("output", content)
    assert build_output(path)
    assert path.read_text() == "built"


def test_an_edited_output_is_backed_up():
    build_output("output")
    write_lines("output", "edited")
    assert build_output("output")
    assert Path(".backup/output").read_text() == "edited"


def test_another_programs_log_is_kept():
    log_path = write_lines("log/output.log", ["started"])
    build_output("output")
    assert log_path.read_text().startswith("started\n")


def test_a_directory_supersedes_the_outputs_of_steps_within_it():
    features = Task("make_mfcc", Path("data/feats.scp"))
    features.run(
        lambda: [write_lines(features.staging_directory / n, n) for n in ("feats.scp", "vad.scp")]
    )
    task = Task("import_data", Path("data"), is_directory=True)
    task.run(lambda: write_lines(task.staged_output / "feats.scp", "given"))
    assert Path("data/feats.scp").read_text() == "given"
    assert not Path("data/vad.scp").exists()


@pytest.mark.parametrize("file_name", ["results.csv", "report.txt"])
def test_a_report_overwrites_neither_its_input_nor_a_foreign_file(file_name):
    write_lines("trials", TRIAL_LINES)
    write_lines("scores", SCORE_LINES)
    path = write_lines(file_name, SCORE_LINES)
    score_path = path if file_name == "results.csv" else "scores"
    assert file_name in run_failing_command("evaluate", "trials", score_path, "--report", ".")
    assert path.read_text().splitlines() == SCORE_LINES
    assert not Path("results.json").exists()


def test_the_csv_option_replaces_only_its_own_output():
    arguments = ["evaluate", write_lines("trials", TRIAL_LINES), write_lines("scores", SCORE_LINES)]
    run_command(*arguments, "--csv", "metrics.csv")
    run_command(*arguments, "--csv", "metrics.csv", "--fa", "5")
    notes_path = write_lines("notes.csv", ["name,age"])
    assert "would be overwritten" in run_failing_command(*arguments, "--csv", notes_path)
    assert notes_path.read_text() == "name,age\n"


def test_a_report_is_named_after_the_model_that_made_the_scores(corpus_directory):
    trials_path = corpus_directory / "trials"
    write_lines("conf", ["ubm: {components: 2, iterations: 1}"])
    run_command("train_diag_ubm", "--config", "conf", corpus_directory / "background", "ubm")
    run_command("enroll", "ubm", corpus_directory / "enroll", "speakers")
    run_command("score", "ubm", "speakers", corpus_directory / "test", trials_path, "scores")
    arguments = ["evaluate", trials_path, "scores", "--json", "--model"]
    assert '"gmm-ubm"' in run_command(*arguments, "ubm").stdout
    run_command("train_diag_ubm", "--config", "conf", corpus_directory / "enroll", "other")
    assert "come from the model" in run_failing_command(*arguments, "other")
