"""Validating the user's data directories, and writing the working copies that a recipe uses."""

import enum
import logging
import os
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from svkit.config import AudioOptions
from svkit.data.audio_scan import filter_valid_utterances, write_scanned_data_dir
from svkit.data.audio_segments import list_referenced_files
from svkit.data.data_dir import (
    DROPPED_FILE,
    EMBEDDING_TABLES,
    FEATURE_TABLES,
    SKIPPED_TABLE,
    DataDir,
)
from svkit.data.data_dir_reading import read_data_dir
from svkit.data.unusable_utterances import UnusableUtterancesError
from svkit.errors import InputError, quote_text
from svkit.io.tables import write_table
from svkit.io.text import write_lines
from svkit.runtime.task import Task
from svkit.systems.registry import get_fallback_system_name, get_system_spec
from svkit.workflows.settings import load_settings

logger = logging.getLogger("svkit")


class _InputSource(enum.StrEnum):
    """Where the system's input comes from. Recipes read these values from the `plan` file."""

    AUDIO = "audio"
    COMPUTED_FEATURES = "mfcc"
    GIVEN_FEATURES = "features"
    GIVEN_EMBEDDINGS = "vectors"


class _ImportPlan(NamedTuple):
    input_source: _InputSource
    system_name: str


# Adding one of these tables changes the plan or the report.
_WATCHED_TABLES = ("wav.scp", "feats.scp", "utt2lang", *EMBEDDING_TABLES)
_UNUSED_TABLES = {
    _InputSource.AUDIO: (*FEATURE_TABLES, *EMBEDDING_TABLES, SKIPPED_TABLE),
    _InputSource.COMPUTED_FEATURES: (*FEATURE_TABLES, *EMBEDDING_TABLES, SKIPPED_TABLE),
    _InputSource.GIVEN_FEATURES: ("wav.scp", *EMBEDDING_TABLES),
    _InputSource.GIVEN_EMBEDDINGS: ("wav.scp", *FEATURE_TABLES),
}


def import_data_dirs(
    named_directories: Sequence[str],
    output_directory: Path,
    *,
    system_name: str | None,
    unlabeled_names: Collection[str] = (),
    config_paths: Sequence[Path],
    audio_options: AudioOptions,
    job_count: int | None,
) -> None:
    """Write output_directory/NAME for each "NAME=DIR", and then output_directory/plan."""
    originals = {
        name: read_data_dir(
            directory, include_extra_tables=True, allow_unlabeled=name in unlabeled_names
        )
        for name, directory in _parse_named_directories(named_directories).items()
    }
    _check_output_locations(originals, output_directory)
    settings = load_settings(config_paths, system_name)
    plan = _create_plan(originals.values(), settings.system, audio_options)
    # Collect the unusable utterances of all directories, so that one run lists them all.
    errors_by_text: dict[str, InputError] = {}
    for name, original in originals.items():
        data_dir = original.remove_tables([*_UNUSED_TABLES[plan.input_source], "cmvn.scp"])
        try:
            _write_working_copy(data_dir, output_directory / name, audio_options, job_count)
        except UnusableUtterancesError as combined_error:
            errors_by_text |= {str(error): error for error in combined_error.errors}
    if errors_by_text:
        raise UnusableUtterancesError(list(errors_by_text.values()))
    write_lines(output_directory / "plan", [f"{plan.input_source} {plan.system_name}"])


def _parse_named_directories(arguments: Sequence[str]) -> dict[str, Path]:
    directories = {}
    for argument in arguments:
        name, separator, directory = argument.partition("=")
        if not separator:
            raise InputError(f"expected NAME=DIR, as in test=my/data, got {quote_text(argument)}")
        directories[name] = Path(directory)
    return directories


def _check_output_locations(originals: Mapping[str, DataDir], output_directory: Path) -> None:
    for original in originals.values():
        for name in originals:
            copy_directory = output_directory / name
            if copy_directory.resolve().is_relative_to(original.path.resolve()):
                message = f"the working copy {copy_directory} would be written into this directory"
                raise InputError(f"{message}; choose another --work", original.path)


def _create_plan(
    data_dirs: Collection[DataDir], system_name: str, audio_options: AudioOptions
) -> _ImportPlan:
    """Choose the input source, and a fallback for a system whose audio is unavailable."""
    input_kind = get_system_spec(system_name).input_kind
    if input_kind == "embeddings":
        for data_dir in data_dirs:
            if not data_dir.embedding_table_name:
                message = f"there is no table of embeddings: {', '.join(EMBEDDING_TABLES)}"
                raise InputError(message, data_dir.path)
        return _ImportPlan(_InputSource.GIVEN_EMBEDDINGS, system_name)
    if input_kind == "features" and _have_features(data_dirs):
        return _ImportPlan(_InputSource.GIVEN_FEATURES, system_name)
    if input_kind == "audio":
        fallback = _find_fallback_plan(data_dirs)
        if fallback and not all(_has_audio(data_dir, audio_options) for data_dir in data_dirs):
            logger.warning(
                "%s needs audio, which is unavailable; using %s on the given %s",
                system_name,
                fallback.system_name,
                fallback.input_source,
            )
            return fallback
    for data_dir in data_dirs:
        if "wav.scp" not in data_dir.tables:
            message = "there is no wav.scp; give every directory audio, or every one feats.scp"
            raise InputError(message, data_dir.path)
    if input_kind == "audio":
        return _ImportPlan(_InputSource.AUDIO, system_name)
    return _ImportPlan(_InputSource.COMPUTED_FEATURES, system_name)


def _find_fallback_plan(data_dirs: Collection[DataDir]) -> _ImportPlan | None:
    if all(data_dir.embedding_table_name for data_dir in data_dirs):
        return _ImportPlan(_InputSource.GIVEN_EMBEDDINGS, get_fallback_system_name("embeddings"))
    if _have_features(data_dirs):
        return _ImportPlan(_InputSource.GIVEN_FEATURES, get_fallback_system_name("features"))
    return None


def _have_features(data_dirs: Collection[DataDir]) -> bool:
    return all("feats.scp" in data_dir.tables for data_dir in data_dirs)


def _has_audio(data_dir: DataDir, audio_options: AudioOptions) -> bool:
    """Return whether at least one file that wav.scp names exists."""
    if "wav.scp" not in data_dir.tables:
        return False
    try:
        audio_files = list_referenced_files(data_dir, audio_options)
    except InputError:  # wav.scp has commands that are not allowed.
        return False
    return any(map(os.path.exists, audio_files))


def _write_working_copy(
    data_dir: DataDir, output_directory: Path, audio_options: AudioOptions, job_count: int | None
) -> None:
    watched_paths = (data_dir.path / name for name in _WATCHED_TABLES)
    absent_paths = [path for path in watched_paths if not path.exists()]
    task = Task(
        "import_data",
        output_directory,
        inputs=[*data_dir.list_files(), *absent_paths],
        referenced_files=list_referenced_files(data_dir, audio_options),
        settings=[audio_options.channel, audio_options.skip_bad],
        is_directory=True,
        job_count=job_count,
    )

    def build() -> None:
        usable_data, scan = filter_valid_utterances(data_dir, audio_options, task.workers)
        write_scanned_data_dir(usable_data, scan.usable, task.staged_output)
        if scan.unusable:
            dropped = {
                utterance_id: data_dir.utt2spk[utterance_id] for utterance_id in scan.unusable
            }
            write_table(task.staged_output / DROPPED_FILE, dropped)

    task.run(build)
