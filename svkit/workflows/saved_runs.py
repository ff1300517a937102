"""Keeping the report of each run of a recipe, with what a later comparison needs."""

import itertools
import logging
import re
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from svkit.config import Settings
from svkit.errors import InputError
from svkit.evaluation.bootstrap import ResampledValue
from svkit.evaluation.report.document import Report
from svkit.evaluation.trial_speakers import TrialSpeakers
from svkit.runtime.atomic_write import stage_directory, stage_file

logger = logging.getLogger("svkit")

METRICS_FILE_NAME = "replicates.json"
SETTINGS_FILE_NAME = "settings.yaml"
_REPORT_FILE_NAMES = ("report.html", "report.txt", "results.json", "results.csv")
_LATEST_LINK_NAME = "latest"


class RunMetric(NamedTuple):
    """An error rate, as a fraction, and the speakers that its replicates resample."""

    rate: ResampledValue
    speakers: TrialSpeakers


class SavedMetric(msgspec.Struct):
    """A `RunMetric` as stored. An undefined replicate is None."""

    value: float
    replicates: list[float | None]
    speaker_ids: list[str]

    @property
    def rate(self) -> ResampledValue:
        return ResampledValue(self.value, np.array(self.replicates, float))


class SavedMetrics(msgspec.Struct):
    """The content of replicates.json."""

    report_title: str
    data_label: str
    metrics: dict[str, SavedMetric]


def write_run_metrics(
    report: Report, metrics: Mapping[str, RunMetric], output_directory: Path
) -> None:
    """Write the metrics that compare_runs.py compares, by title. The first is the main one."""
    saved_metrics = {
        title: SavedMetric(float(rate.value), rate.replicates.tolist(), speakers.names)
        for title, (rate, speakers) in metrics.items()
    }
    content = msgspec.json.encode(SavedMetrics(report.title, report.label, saved_metrics))
    (output_directory / METRICS_FILE_NAME).write_bytes(content)


def read_run_metrics(run_directory: Path) -> SavedMetrics:
    path = run_directory / METRICS_FILE_NAME
    if not path.is_file():
        raise InputError(f"this is not a saved run: it has no {METRICS_FILE_NAME}", run_directory)
    try:
        return msgspec.json.decode(path.read_bytes(), type=SavedMetrics)
    except msgspec.DecodeError as error:
        raise InputError(f"this file is corrupt: {error}", path) from None


def save_run(report_directory: Path, preferred_name: str, settings: Settings) -> None:
    """Copy a report and its metrics to runs/NAME beside it, and point runs/latest there.

    No saved run is replaced: a run with the same settings and metrics is reused, and a name that
    is taken gets a number.
    """
    runs_directory = report_directory / "runs"
    runs_directory.mkdir(exist_ok=True)
    identifying_files = {
        METRICS_FILE_NAME: (report_directory / METRICS_FILE_NAME).read_bytes(),
        SETTINGS_FILE_NAME: msgspec.yaml.encode(settings),
    }
    run_directory = _find_identical_run(runs_directory, identifying_files)
    if run_directory is None:
        run_directory = runs_directory / _choose_run_name(runs_directory, preferred_name)
        with stage_directory(run_directory) as staging_directory:
            shutil.copytree(report_directory / "plots", staging_directory / "plots")
            for name in _REPORT_FILE_NAMES:
                shutil.copy(report_directory / name, staging_directory)
            for name, content in identifying_files.items():
                (staging_directory / name).write_bytes(content)
            shutil.copymode(runs_directory, staging_directory)
    with stage_file(runs_directory / _LATEST_LINK_NAME) as temporary_path:
        temporary_path.symlink_to(run_directory.name)
    logger.info(
        "This run is saved in %s. To compare a run with other settings to it, add --compare %s.",
        run_directory,
        run_directory.name,
    )


def _find_identical_run(runs_directory: Path, files: Mapping[str, bytes]) -> Path | None:
    def has_content(path: Path, content: bytes) -> bool:
        return path.is_file() and path.read_bytes() == content

    for directory in sorted(runs_directory.glob("[!.]*")):
        has_files = all(has_content(directory / name, content) for name, content in files.items())
        if has_files and not directory.is_symlink():
            return directory
    return None


def _choose_run_name(runs_directory: Path, preferred_name: str) -> str:
    stem = "_".join(re.findall(r"\w[\w.-]*", preferred_name)) or "run"
    names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
    return next(
        name for name in names if name != _LATEST_LINK_NAME and not (runs_directory / name).exists()
    )
