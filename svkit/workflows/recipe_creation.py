"""Copying one of the bundled recipes to a directory of the user's."""

import shlex
import shutil
import sys
from pathlib import Path

from svkit.errors import InputError
from svkit.runtime.atomic_write import stage_files

_PACKAGE_DIRECTORY = Path(__file__).parent.parent
# Only an installed package has this directory, with copies of egs/, steps/ and utils/.
_SHARE_DIRECTORY = _PACKAGE_DIRECTORY / "share"
_PROGRAM_DIRECTORY_NAMES = ("steps", "utils")


def create_recipe(output_directory: Path, template_name: str) -> None:
    """Copy egs/`template_name`, with a path.sh and links that refer to this installation."""
    if output_directory.exists() and not _is_empty_directory(output_directory):
        raise InputError("this exists already; name a new or empty directory", output_directory)
    is_installed = _SHARE_DIRECTORY.is_dir()
    root_directory = _SHARE_DIRECTORY if is_installed else _PACKAGE_DIRECTORY.parent
    with stage_files(output_directory, last_name="run.sh") as staging_directory:
        _copy_template(root_directory / "egs" / template_name, staging_directory)
        if is_installed:
            path_script = _format_installed_path_script()
        else:
            path_script = f". {shlex.quote(str(root_directory / 'path.sh'))}\n"
        (staging_directory / "path.sh").write_text(path_script)
        for name in _PROGRAM_DIRECTORY_NAMES:
            (staging_directory / name).symlink_to(root_directory / name)
    script_path = output_directory / "run.sh"
    print(f"Wrote {output_directory}. Run it with {script_path}; --help lists its options.")


def _is_empty_directory(path: Path) -> bool:
    return path.is_dir() and not any(path.iterdir())


def _copy_template(template_directory: Path, output_directory: Path) -> None:
    ignore_bytecode = shutil.ignore_patterns("__pycache__")
    for name in ("conf", "local"):
        if (template_directory / name).is_dir():
            shutil.copytree(
                template_directory / name, output_directory / name, ignore=ignore_bytecode
            )
    shutil.copy(template_directory / "run.sh", output_directory)
    # Installing a package does not always preserve the executable permission.
    for path in (output_directory / "run.sh", *output_directory.glob("local/*")):
        if path.is_file() and path.read_bytes().startswith(b"#!"):
            path.chmod(0o755)


def _format_installed_path_script() -> str:
    directories = [Path(sys.executable).parent]
    directories += [_SHARE_DIRECTORY / name for name in _PROGRAM_DIRECTORY_NAMES]
    search_path = shlex.quote(":".join(map(str, directories)))
    return (
        "# Source this file: it puts svkit's environment, steps/ and utils/ on PATH.\n"
        f"export PATH={search_path}:$PATH\n"
    )
