"""--download and utils/download_corpus.py, against a local mirror of a generated corpus."""

import re
import shutil
import subprocess
import zlib
from pathlib import Path

import pytest
import yaml
from helpers import (
    PROJECT_ROOT,
    requires_program,
    run_command,
    run_failing_command,
    run_shell,
    write_lines,
)

from svkit.io.tables import read_table

pytestmark = requires_program("git")

URL = "https://github.com/cmusphinx/an4"
DOWNLOAD_ARGUMENTS = ("download_corpus", "catalog", "an4", "out/an4")


def run_git(*arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
    command = ["git", "-C", "mirror", *identity, *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def commit_mirror():
    run_git("add", ".")
    run_git("commit", "-m", "corpus")
    return run_git("rev-parse", "HEAD")


def write_catalog(path, commit):
    """Write the recipe's own catalog with another commit id for AN4."""
    catalog = yaml.safe_load((PROJECT_ROOT / "egs/cids/conf/downloads.yaml").read_text())
    catalog["an4"]["commit"] = commit
    Path(path).write_text(yaml.safe_dump(catalog))


def list_output():
    return sorted(path.name for path in Path("out").iterdir())


@pytest.fixture(autouse=True)
def _create_mirror(monkeypatch):
    """Redirect AN4's URL to ./mirror, and forbid git to use the network."""
    settings = f'[url "file://{Path.cwd()}/mirror"]\ninsteadOf = {URL}\n[core]\nautocrlf = true'
    for name in ("GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(write_lines("gitconfig", settings).absolute()))
    monkeypatch.setenv("GIT_ALLOW_PROTOCOL", "file")
    write_lines("mirror/LICENSE", ["terms"])
    write_lines("mirror/etc/語 1", ["pinned"])
    run_git("init")
    write_catalog("catalog", commit_mirror())


def test_the_pinned_commit_is_downloaded_although_the_branch_moved():
    write_lines("mirror/etc/語 1", ["newer"])
    commit_mirror()
    run_command(*DOWNLOAD_ARGUMENTS)
    assert Path("out/an4/etc/語 1").read_bytes() == b"pinned\n"
    assert list_output() == ["an4"]


def test_credit_and_license_are_printed():
    message = run_command(*DOWNLOAD_ARGUMENTS).stderr
    assert "an4 is by Carnegie Mellon University.\nLicense: free for any purpose" in message


def test_a_finished_download_is_reused_offline():
    run_command(*DOWNLOAD_ARGUMENTS)
    shutil.rmtree("mirror")
    assert "out/an4 is up to date" in run_command(*DOWNLOAD_ARGUMENTS).stderr


def replace_pinned_blob():
    blob_id = run_git("rev-parse", "HEAD:LICENSE")
    object_path = Path("mirror/.git/objects", blob_id[:2], blob_id[2:])
    object_path.unlink()
    object_path.write_bytes(zlib.compress(b"blob 6\0other\n"))


@pytest.mark.parametrize(
    "cause_failure",
    [
        pytest.param(lambda _: shutil.rmtree("mirror"), id="unreachable"),
        pytest.param(lambda _: write_catalog("catalog", "a" * 40), id="unknown commit"),
        pytest.param(lambda _: replace_pinned_blob(), id="corrupt mirror"),
        pytest.param(lambda monkeypatch: monkeypatch.setenv("PATH", ""), id="no git"),
    ],
)
def test_a_failure_gives_one_message_and_leaves_nothing(cause_failure, monkeypatch):
    cause_failure(monkeypatch)
    message = run_failing_command(*DOWNLOAD_ARGUMENTS)
    assert len(re.findall("^(?:error|fatal):", message, re.MULTILINE)) == 1
    assert re.search(rf"cannot download an4 from {URL}: .+\n.*--corpus-dir", message)
    assert list_output() == []


def test_a_killed_download_restarts():
    write_lines("out/.an4.partial/files/LICENSE", ["half"])
    run_command(*DOWNLOAD_ARGUMENTS)
    assert Path("out/an4/LICENSE").read_text() == "terms\n"
    assert list_output() == ["an4"]


@pytest.mark.parametrize(
    ("modify", "expected_pattern"),
    [
        (lambda: write_lines("out/an4/LICENSE", ["edited"]), 'differ from commit .*"LICENSE"'),
        (lambda: Path("out/an4/LICENSE").unlink(), 'are missing .*"LICENSE"'),
        (lambda: Path("out/an4/.download.json").unlink(), "this is not a download"),
        (lambda: write_catalog("catalog", "a" * 40), "this is commit .*, not a{40}"),
    ],
)
def test_a_directory_that_differs_is_refused_and_kept(modify, expected_pattern):
    run_command(*DOWNLOAD_ARGUMENTS)
    modify()
    assert re.search(expected_pattern, run_failing_command(*DOWNLOAD_ARGUMENTS))
    assert Path("out/an4/etc/語 1").exists()


def test_a_branch_name_is_no_pin():
    write_catalog("catalog", "main")
    assert "catalog: error: invalid catalog" in run_failing_command(*DOWNLOAD_ARGUMENTS)


def test_a_recipe_prepares_and_remembers_its_download(voices_directory):
    for speaker in range(4):
        directory = Path(f"mirror/wav/an4_clstk/fs{speaker}")
        directory.mkdir(parents=True)
        for item in range(6):
            source_path = voices_directory / f"s0{speaker}/{item}.wav"
            shutil.copy(source_path, directory / f"an{item}-fs{speaker}-b.wav")
    run_command("new_recipe", "mine")
    write_catalog("mine/conf/downloads.yaml", commit_mirror())
    write_lines("conf", "protocol: {enroll_seconds: 4}")
    command = "mine/run.sh --corpus an4 --download --config conf --stop-stage 0 --nj 1"
    assert "warning" not in run_shell(command, ".").stderr
    assert len(set(read_table(Path("mine/data/an4/test/utt2spk")).values())) == 4
    saved_directory = Path(Path("mine/data/an4/corpus_dir").read_text().strip())
    assert saved_directory.samefile("mine/data/an4_audio")
