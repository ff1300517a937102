"""Build .venv from a lock file. path.sh runs this with the Python that it selected."""

import fcntl
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

PROJECT_ROOT = Path(__file__).resolve().parent.parent
VENV_DIRECTORY = PROJECT_ROOT / ".venv"
SITE_PACKAGES = Path(sysconfig.get_path("purelib", "venv", {"base": str(VENV_DIRECTORY)}))
LAUNCHER_SCRIPT = """#!/bin/sh
exec "${0%/*}/python" -P -m svkit "$@"
"""


def install_lock_file(lock_name: str, stamp: str) -> None:
    """Install the pinned packages, add the checkout to sys.path, and write `stamp` on success."""
    stamp_path = VENV_DIRECTORY / lock_name
    python = VENV_DIRECTORY / "bin/python"
    if python.exists() and stamp_path.exists() and stamp_path.read_text() == stamp:
        return  # Another shell installed it while this one waited for the lock.
    print(f"Installing {lock_name} into {VENV_DIRECTORY} (first use only) ...", flush=True)
    # SITE_PACKAGES contains the Python version, so another version's environment is rebuilt.
    if not python.exists() or not (SITE_PACKAGES / "pip").is_dir():
        venv.create(VENV_DIRECTORY, with_pip=True, symlinks=True, clear=True)
    pip_options = ["-qq", "--disable-pip-version-check", "--no-deps", "--no-compile"]
    pip_command = [str(python), "-m", "pip", "install", *pip_options]
    subprocess.run([*pip_command, "-r", PROJECT_ROOT / lock_name], check=True)
    (SITE_PACKAGES / "svkit.pth").write_text(f"{PROJECT_ROOT}\n")
    launcher_path = VENV_DIRECTORY / "bin/svkit"
    launcher_path.write_text(LAUNCHER_SCRIPT)
    launcher_path.chmod(0o755)
    # Compiling on all cores, without the libraries' tests, is much faster than pip's compilation.
    compile_command = [str(python), "-m", "compileall", "-qq", "-j0"]
    compile_command += ["-x", "site-packages/.*/tests/"]
    subprocess.run([*compile_command, SITE_PACKAGES, PROJECT_ROOT / "svkit"], check=False)
    stamp_path.write_text(stamp)


if __name__ == "__main__":
    try:
        with (PROJECT_ROOT / ".venv.lock").open("w") as lock_file:
            fcntl.flock(lock_file, fcntl.LOCK_EX)
            install_lock_file(*sys.argv[1:])
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"error: could not build {VENV_DIRECTORY}: {error}")
