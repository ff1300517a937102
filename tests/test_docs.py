"""The manual's commands run, its links resolve, and its references match the code."""

import json
import re
import runpy
import shutil
import subprocess
import sys
import sysconfig
from collections import Counter
from pathlib import Path

import msgspec
import numpy as np
import pytest
import soundfile
import yaml
from helpers import PROJECT_ROOT, read_code_blocks, run_shell, write_lines
from recipe_helpers import read_results

from svkit.config import Settings

PAGES = [
    *sorted(PROJECT_ROOT.glob("*.md")),
    *sorted(PROJECT_ROOT.glob("docs/*.md")),
    *sorted(PROJECT_ROOT.glob("egs/*/README.md")),
]


def read_prose(path):
    """Return a Markdown file's text without its code blocks."""
    return re.sub(r"^ *```.*?^ *```", "", path.read_text("utf-8"), flags=re.MULTILINE | re.DOTALL)


def list_anchors(path):
    """Return the anchors that GitHub generates for a page's headings."""
    anchors, counts = [], Counter()
    for heading in re.findall(r"^#+ (.+)$", read_prose(path), re.MULTILINE):
        slug = re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-")
        anchors.append(f"{slug}-{counts[slug]}" if counts[slug] else slug)
        counts[slug] += 1
    return anchors


def find_broken_links(page):
    broken_links = []
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", read_prose(page)):
        relative_path, _, anchor = link.partition("#")
        target = page.parent / relative_path if relative_path else page
        if not target.exists() or (anchor and anchor not in list_anchors(target)):
            broken_links.append(link)
    return broken_links


def flatten_settings(settings, prefix=""):
    """Yield ("section.key", value) for every setting."""
    for key, value in settings.items():
        if isinstance(value, dict):
            yield from flatten_settings(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def read_documented_defaults():
    """Return (key, default) from the first two columns of settings.md; "auto" is None."""
    text = read_prose(PROJECT_ROOT / "docs/settings.md")
    rows = re.findall(r"^\| `([\w.]+)` \| (.+?) \|", text, re.MULTILINE)
    return [(key, None if default == "auto" else yaml.safe_load(default)) for key, default in rows]


@pytest.fixture
def checkout(voices_directory):
    """Make the current directory look like a checkout with recordings/ in it."""
    write_lines("path.sh", [f". {PROJECT_ROOT}/path.sh"])
    Path("egs").symlink_to(PROJECT_ROOT / "egs")
    Path("recordings").symlink_to(voices_directory)


@pytest.fixture
def readme_audio(voices_directory):
    """Create the audio files that the README's examples name."""
    for index in range(6):
        shutil.copytree(voices_directory / f"s0{index}", f"speech/{index}")
    for name, indices in (("alice1", (0, 1)), ("alice2", (2, 3)), ("unknown", (5, 6))):
        parts = [soundfile.read(voices_directory / f"s08/{index}.wav")[0] for index in indices]
        soundfile.write(f"{name}.wav", np.concatenate(parts), 16000)


def test_readme_commands_accept_enrolled_speaker(readme_audio):
    (commands,) = (block for block in read_code_blocks("README.md") if "svkit train" in block)
    assert len(commands.splitlines()) == 4
    assert "accept: score" in run_shell(commands, ".").stdout


def test_readme_program_accepts_enrolled_speaker(readme_audio):
    (program,) = read_code_blocks("README.md", "python")
    assert len(program.strip().splitlines()) <= 5
    write_lines("example.py", program)
    assert run_shell("python example.py", ".").stdout.startswith("True ")


def test_own_recordings_guide_runs(checkout):
    run_shell("\n".join(read_code_blocks("docs/own-recordings.md")), ".")
    assert read_results("work/exp")["eer_percent"] < 20
    assert len(read_results("both")["comparisons"]) == 1


def test_write_a_recipe_guide_runs(checkout):
    result = run_shell("\n".join(read_code_blocks("docs/write-a-recipe.md")), ".")
    assert "Report: mine/exp/report.html" in result.stdout


def test_recipe_copied_from_installed_wheel_prints_paper_tables():
    """The wheel is installed outside the checkout, and uses this environment's dependencies."""
    build_command = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", Path.cwd()]
    subprocess.run(build_command, cwd=PROJECT_ROOT, check=True, capture_output=True)
    run_shell(
        "python -m venv --without-pip env\n"
        "python -m pip -q --python env/bin/python install --no-deps *.whl",
        ".",
    )
    (site_packages,) = Path("env").glob("lib/*/site-packages")
    write_lines(site_packages / "dependencies.pth", [sysconfig.get_path("purelib")])
    write_lines("small", "protocol: {synthetic_speakers: 8, speaker_sizes: [8], pooled_sizes: [8]}")

    script = "PATH=/usr/bin:/bin; env/bin/svkit new-recipe copy && copy/run.sh --config small"
    output = run_shell(script, ".").stdout
    titles = re.findall(r"^((?:Table|Figure) \d)\..*synthetic", output, re.MULTILINE)
    assert titles == ["Table 1", "Table 4", "Table 5", "Table 6", "Table 7", "Figure 1"]
    assert str(PROJECT_ROOT) not in Path("copy/path.sh").read_text()


def test_generated_reference_is_current():
    generator = runpy.run_path(PROJECT_ROOT / "tools/reference.py")
    assert generator["generate_reference"]() == generator["REFERENCE_PATH"].read_text("utf-8")


def test_documented_defaults_equal_settings():
    expected = dict(flatten_settings(json.loads(msgspec.json.encode(Settings()))))
    documented = read_documented_defaults()
    assert dict(documented) == expected
    assert len(documented) == len(expected), "a setting has two rows"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(PROJECT_ROOT)))
def test_links_and_anchors_resolve(page):
    assert find_broken_links(page) == []


def test_link_check_reports_missing_files_and_anchors():
    links = "[a](#1-the-runsh-file) [b](page.md#missing) [c](#missing) [d](missing.md)"
    page = write_lines("page.md", ["## 1. The `run.sh` file", links])
    assert find_broken_links(page) == ["page.md#missing", "#missing", "missing.md"]
