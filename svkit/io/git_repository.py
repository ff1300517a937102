"""Fetching the files of one commit with the git program, and checking them against its hashes."""

import hashlib
import os
import re
import subprocess
from pathlib import Path

from tqdm import tqdm

from svkit.errors import InputError

_GIT_SETTINGS = {
    "core.autocrlf": "false",  # The files must keep their bytes.
    "fetch.unpackLimit": "1",  # Keeps one pack, whose transfer reports its progress.
    "http.lowSpeedLimit": "100",  # A transfer fails after 60 s below 100 bytes per second.
    "http.lowSpeedTime": "60",
}
_PROGRESS_LINE = re.compile(r"Receiving objects: +(\d+)%")
_ERROR_LINE = re.compile(r"(?:fatal|error): (.*)")


class GitError(InputError):
    """git is not installed, or it failed."""


def fetch_commit(url: str, commit: str, git_directory: Path, work_tree: Path) -> dict[str, str]:
    """Write the files of `commit` to `work_tree`, and return their blob ids by relative path.

    git derives each object's id from its content, so `commit` determines every blob id.
    """
    work_tree.mkdir(parents=True)
    _run_git(["init", "--object-format=sha1"], git_directory, work_tree)
    _run_git(["fetch", "--progress", "--depth=1", "--", url, commit], git_directory, work_tree)
    _run_git(["read-tree", "-u", "--reset", commit], git_directory, work_tree)
    listing_path = git_directory / "listing"
    _run_git(["ls-tree", "-r", "-z", commit], git_directory, work_tree, listing_path)
    entries = re.findall(r"blob (\w+)\t([^\0]+)", listing_path.read_text("utf-8"))
    return {relative_path: blob_id for blob_id, relative_path in entries}


def has_blob_id(path: Path, blob_id: str) -> bool:
    """Return whether `path` is a file whose content has this id in git."""
    if not path.is_file():
        return False
    content = path.read_bytes()
    return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest() == blob_id


def _run_git(
    arguments: list[str], git_directory: Path, work_tree: Path, output_path: Path = Path(os.devnull)
) -> None:
    """Run git with a progress bar in place of its messages, or raise its first error message."""
    options = [word for key, value in _GIT_SETTINGS.items() for word in ("-c", f"{key}={value}")]
    environment = os.environ | {
        "GIT_DIR": str(git_directory.absolute()),
        "GIT_INDEX_FILE": str(git_directory.absolute() / "index"),
        "GIT_WORK_TREE": str(work_tree.absolute()),
        "GIT_TERMINAL_PROMPT": "0",
        "LC_ALL": "C",
    }
    with output_path.open("wb") as output_file:
        try:
            process = subprocess.Popen(
                ["git", *options, *arguments],
                env=environment,
                stdout=output_file,
                stderr=subprocess.PIPE,
                errors="replace",
            )
        except FileNotFoundError:
            raise GitError("the program git is not on PATH") from None
    error_messages = []
    with process, tqdm(desc="downloading", total=100, leave=False, disable=None, delay=1) as bar:
        assert process.stderr is not None
        try:
            for line in process.stderr:
                if progress := _PROGRESS_LINE.match(line):
                    bar.update(int(progress[1]) - bar.n)
                elif error := _ERROR_LINE.match(line):
                    error_messages.append(error[1])
        except KeyboardInterrupt:
            process.terminate()
            process.wait()
            raise
    if process.returncode != 0:
        error_messages.append(f"git exited with status {process.returncode}")
        raise GitError(error_messages[0])
