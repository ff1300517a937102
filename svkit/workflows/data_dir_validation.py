"""Validating a data directory, and repairing it in place."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from svkit.config import AudioOptions
from svkit.data.audio_scan import scan_utterances
from svkit.data.data_dir import SKIPPED_TABLE, DataDir
from svkit.data.data_dir_checks import find_incomplete_utterances, find_inconsistencies
from svkit.data.data_dir_operations import add_utt2uniq_table
from svkit.data.data_dir_reading import read_valid_lines
from svkit.data.segment_ends import resolve_segment_ends
from svkit.data.unusable_utterances import locate_errors
from svkit.errors import InputError, quote_text, raise_combined_errors
from svkit.runtime.atomic_write import stage_files
from svkit.runtime.backups import back_up_files
from svkit.runtime.parallel import start_workers

_MAX_REPORTED_CAUSES = 5


def check_data_dir(
    directory: Path,
    *,
    check_audio: bool,
    check_archives: bool,
    audio_options: AudioOptions,
    job_count: int | None,
) -> None:
    """Raise one InputError that lists every error in the directory, or print a summary."""
    loaded_data, errors = read_valid_lines(directory, include_extra_tables=False)
    errors += find_inconsistencies(loaded_data)
    complete_data = loaded_data.exclude_utterances(find_incomplete_utterances(loaded_data))
    scan_inputs = []
    if check_audio and "wav.scp" in complete_data.tables:
        skipped = complete_data.tables.get(SKIPPED_TABLE, {})
        scan_inputs.append(complete_data.exclude_utterances(skipped))
    if check_archives and complete_data.archive_table_name in complete_data.tables:
        scan_inputs.append(complete_data.remove_tables(["wav.scp"]))
    with start_workers(job_count) as workers:
        for data_dir in scan_inputs:
            try:
                scan = scan_utterances(data_dir, audio_options, workers)
            except InputError as error:  # wav.scp has commands that are not allowed.
                errors.append(error)
            else:
                errors += locate_errors(data_dir, scan.unusable)
    raise_combined_errors(errors, f"{len(errors)} errors." if len(errors) > 1 else "")
    utterance_count, speaker_count = len(complete_data.utt2spk), len(complete_data.spk2utt)
    print(f"{directory}: {utterance_count} utterances of {speaker_count} speakers, no errors")


def repair_data_dir(directory: Path, *, audio_options: AudioOptions, job_count: int | None) -> None:
    """Drop invalid lines and incomplete utterances, rewrite the tables, and print each drop."""
    loaded_data, line_errors = read_valid_lines(
        directory, include_extra_tables=True, ignored_tables=["spk2utt"]
    )
    drop_messages = find_incomplete_utterances(loaded_data)
    repaired_data = loaded_data.exclude_utterances(drop_messages)
    if audio_options.skip_bad:
        with start_workers(job_count) as workers:
            unusable = scan_utterances(repaired_data, audio_options, workers).unusable
        drop_messages |= {utterance_id: reason.message for utterance_id, reason in unusable.items()}
        repaired_data = repaired_data.exclude_utterances(unusable)
    if not repaired_data.utt2spk:
        causes = line_errors or find_inconsistencies(loaded_data)
        # The second line of each message would advise running this command.
        messages = [str(error).partition("\n")[0] for error in causes[:_MAX_REPORTED_CAUSES]]
        details = "\n".join(messages or list(drop_messages.values())[:1])
        raise InputError(
            f"no utterance would remain, so nothing was changed:\n{details}", directory
        )
    repaired_data = resolve_segment_ends(repaired_data, audio_options)
    if "utt2uniq" in repaired_data.tables:
        repaired_data = add_utt2uniq_table(repaired_data)
    _rewrite_changed_tables(repaired_data, directory)
    for error in line_errors:
        print(f"dropped {error.path}:{error.line}: {error.message}")
    for utterance_id, message in sorted(drop_messages.items()):
        print(f"dropped the utterance {quote_text(utterance_id)}: {message}")
    for table_name, key in _find_unused_entries(loaded_data, repaired_data, drop_messages):
        print(f"dropped {quote_text(key)} from {table_name}: no remaining utterance uses it")
    for error in find_inconsistencies(repaired_data):  # As in Kaldi, vad.scp drops nothing.
        print(f"{error.path}: warning: {error.message}")
    kept_count, loaded_count = len(repaired_data.utt2spk), len(loaded_data.utt2spk)
    print(f"{directory}: kept {kept_count} of {loaded_count} utterances")


def _find_unused_entries(
    loaded_data: DataDir, repaired_data: DataDir, drop_messages: Mapping[str, str]
) -> Iterator[tuple[str, str]]:
    """Yield the table name and key of each dropped entry that `drop_messages` does not explain."""
    for table_name, table in loaded_data.tables.items():
        repaired_table = repaired_data.tables[table_name]
        if len(repaired_table) < len(table):
            for key in sorted(table.keys() - repaired_table.keys() - drop_messages.keys()):
                yield table_name, key


def _rewrite_changed_tables(data_dir: DataDir, directory: Path) -> None:
    """Back up and replace the tables whose content changes, and leave the others untouched."""
    emptied_names = [name for name, table in data_dir.tables.items() if not table]
    with stage_files(directory) as staging_directory:
        data_dir.write_tables(staging_directory)
        replaced_names = []
        for staged_path in sorted(staging_directory.iterdir()):
            existing_path = directory / staged_path.name
            if not existing_path.exists():
                continue
            if existing_path.read_bytes() == staged_path.read_bytes():
                staged_path.unlink()
            else:
                replaced_names.append(staged_path.name)
        back_up_files(directory, replaced_names + emptied_names)
    for table_name in emptied_names:
        (directory / table_name).unlink()
