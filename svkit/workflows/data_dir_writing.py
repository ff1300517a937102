"""Writing new data directories. They then belong to the user, and so are never stale."""

import logging
import shlex
from collections.abc import Iterable, Sequence
from pathlib import Path

from svkit.config import AudioOptions
from svkit.data.data_dir import (
    FEATURE_METADATA_FILE,
    FRAME_SHIFT_FILE,
    SKIPPED_TABLE,
    DataDir,
    get_key_kind,
)
from svkit.data.data_dir_checks import find_incomplete_utterances
from svkit.data.data_dir_operations import (
    IdAffixes,
    add_id_affixes,
    add_utt2uniq_table,
    combine_data_dirs,
)
from svkit.data.data_dir_reading import read_data_dir
from svkit.data.file_discovery import build_data_dir_from_pattern
from svkit.data.segment_ends import resolve_segment_ends
from svkit.data.subsets import SubsetMethod, select_subset, split_into_jobs
from svkit.errors import InputError, format_id_list, quote_text
from svkit.io.tables import read_id_list
from svkit.runtime.backups import back_up_files
from svkit.runtime.manifest import read_manifest
from svkit.runtime.publication import create_input_overwrite_error
from svkit.runtime.signatures import has_signature
from svkit.runtime.task import Task

logger = logging.getLogger("svkit")


def write_discovered_data_dir(
    audio_directory: Path, output_directory: Path, *, pattern: str
) -> None:
    """Write a data directory for the audio files that match `pattern`."""
    data_dir = build_data_dir_from_pattern(audio_directory, pattern)
    # Kaldi reads FLAC only through a command. svkit recognizes this one and does not run it.
    wav_scp = {
        key: f"flac -c -d -s {shlex.quote(path)} |" if path.lower().endswith(".flac") else path
        for key, path in data_dir.tables["wav.scp"].items()
    }
    data_dir = data_dir.replace_tables({"wav.scp": wav_scp})
    publish_data_dir("make_data_dir", data_dir, output_directory, input_directories=[])


def write_data_dir_copy(data_directory: Path, output_directory: Path, affixes: IdAffixes) -> None:
    """Copy the tables of a directory, adding prefixes and suffixes to its ids."""
    affixes.check_characters()
    data_dir = read_data_dir(data_directory, include_extra_tables=True)
    is_augmented_copy = bool(affixes.utterance_suffix)  # As in Kaldi's "-reverb".
    if is_augmented_copy:
        data_dir = add_utt2uniq_table(data_dir)
    renamed_data = add_id_affixes(data_dir, affixes, rename_originals=not is_augmented_copy)
    publish_data_dir("copy_data_dir", renamed_data, output_directory, [data_directory])


def write_combined_data_dir(data_directories: Sequence[Path], output_directory: Path) -> None:
    """Write the union of several directories."""
    data_dirs = [read_data_dir(path, include_extra_tables=True) for path in data_directories]
    combined_data, omitted_table_names = combine_data_dirs(data_dirs)
    if omitted_table_names:
        logger.warning("omitted %s, which not every directory has", ", ".join(omitted_table_names))
    skipped_ids = combined_data.tables.get(SKIPPED_TABLE, {})
    incomplete_ids = [
        key for key in find_incomplete_utterances(combined_data) if key not in skipped_ids
    ]
    if incomplete_ids:  # Kaldi's script ends by running fix_data_dir.sh.
        logger.warning(
            "dropped %d utterances that text or cmvn.scp does not cover: %s",
            len(incomplete_ids),
            format_id_list(incomplete_ids),
        )
        combined_data = combined_data.exclude_utterances(set(incomplete_ids))
    publish_data_dir("combine_data", combined_data, output_directory, data_directories)


def write_data_dir_subset(
    data_directory: Path,
    output_directory: Path,
    *,
    count_arguments: Sequence[str],
    utterance_list_path: Path | None,
    speaker_list_path: Path | None,
    per_speaker: bool,
    methods: Sequence[SubsetMethod],
) -> None:
    """Write the subset that exactly one count, utterance list or speaker list selects."""
    selectors = [*count_arguments, *filter(None, (utterance_list_path, speaker_list_path))]
    if len(selectors) != 1:
        raise InputError("give one of a count, --utt-list and --spk-list, and the output directory")
    count = _parse_count(count_arguments[0]) if count_arguments else 0
    if (per_speaker or methods) and not count_arguments:
        option_name = f"--{methods[0]}" if methods else "--per-spk"
        raise InputError(f"{option_name} needs a count, not a list")
    if len(methods) > 1 or (per_speaker and "speakers" in methods):
        other_name = methods[1] if len(methods) > 1 else "per-spk"
        raise InputError(f"--{methods[0]} and --{other_name} cannot be combined")
    data_dir = read_data_dir(data_directory, include_extra_tables=True)
    if utterance_list_path:
        description = f"an utterance of {data_directory}"
        utterance_ids = read_id_list(utterance_list_path, data_dir.utt2spk, description)
        subset = data_dir.select_utterances(utterance_ids)
    elif speaker_list_path:
        description = f"a speaker of {data_directory}"
        speaker_ids = read_id_list(speaker_list_path, data_dir.spk2utt, description)
        subset = data_dir.select_speakers(speaker_ids)
    else:
        method = methods[0] if methods else "spread"
        subset = select_subset(data_dir, count, method, per_speaker=per_speaker)
    publish_data_dir("subset_data_dir", subset, output_directory, [data_directory])


def write_job_directories(data_directory: Path, count_text: str, *, per_utterance: bool) -> None:
    """Write the data directories splitN/1 to splitN/N, or splitNutt/1 to splitNutt/N."""
    part_count = _parse_count(count_text)
    data_dir = read_data_dir(data_directory, include_extra_tables=True)
    parts = split_into_jobs(data_dir, part_count, per_utterance=per_utterance)
    directory_name = f"split{part_count}utt" if per_utterance else f"split{part_count}"
    output_directory = data_directory / directory_name
    task = Task("split_data", output_directory, is_directory=True, updates_tables=True)

    def build() -> None:
        for number, utterance_ids in enumerate(parts, start=1):
            data_dir.select_utterances(utterance_ids).write_tables(task.staged_output / str(number))

    task.run(build, force=True)


def check_extra_table_names(file_names: str) -> None:
    """Reject those of Kaldi's space-separated extra files that svkit would not process."""
    for file_name in file_names.split():
        if not get_key_kind(file_name):
            message = "is not supported as an extra file; name it like utt2NAME or spk2NAME"
            raise InputError(f"{quote_text(file_name)} {message}")


def publish_data_dir(
    step_name: str, data_dir: DataDir, output_directory: Path, input_directories: Iterable[Path]
) -> None:
    """Replace the tables in `output_directory`, backing up those that the user wrote or edited."""
    if any(output_directory.resolve() == directory.resolve() for directory in input_directories):
        raise create_input_overwrite_error(step_name, output_directory)
    data_dir = resolve_segment_ends(data_dir, AudioOptions())
    task = Task(step_name, output_directory, is_directory=True, updates_tables=True)

    def build() -> None:
        data_dir.write_tables(task.staged_output)
        table_names = sorted(
            path.name
            for path in output_directory.glob("*")
            if get_key_kind(path.name) or path.name in (FEATURE_METADATA_FILE, FRAME_SHIFT_FILE)
        )
        external_names = _find_externally_written_files(task, table_names)
        back_up_files(output_directory, external_names)
        for file_name in external_names:
            (output_directory / file_name).unlink()

    task.run(build, force=True)


def _find_externally_written_files(task: Task, file_names: Iterable[str]) -> list[str]:
    """Return those files in the output directory that the task's last run did not leave as is."""
    manifest = read_manifest(task.output_path)
    recorded_signatures = manifest.output_signatures if manifest else {}
    paths = (task.output_directory / file_name for file_name in file_names)
    return [
        path.name
        for path in paths
        if path.is_file() and not has_signature(path, recorded_signatures.get(path.name, ""))
    ]


def _parse_count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise InputError(f"the count must be a positive integer, got {quote_text(text)}")
    return int(text)
