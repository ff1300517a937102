"""Reading the tables of a data directory, and validating each line."""

from collections.abc import Collection
from pathlib import Path

from svkit.data.data_dir import (
    DROPPED_FILE,
    EMBEDDING_TABLES,
    FEATURE_METADATA_FILE,
    FEATURE_TABLES,
    FRAME_SHIFT_FILE,
    DataDir,
    get_key_kind,
)
from svkit.data.data_dir_checks import CORE_TABLES, find_inconsistencies
from svkit.errors import InputError, quote_text, raise_combined_errors
from svkit.io.tables import Table, read_table
from svkit.io.text import IdSpellings, parse_number, read_text
from svkit.runtime.manifest import relocate_scp_table

_MAX_REPORTED_ERRORS = 50
_MAX_FRAME_SHIFT_SECONDS = 1
_SINGLE_FIELD_TABLES = {
    "spk2gender",
    "utt2dur",
    "utt2lang",
    "utt2num_frames",
    "utt2spk",
    "utt2uniq",
}
_SPEAKER_TABLES = ("utt2spk", "spk2utt", "spk2gender", "cmvn.scp")
_UTTERANCE_SOURCES = ("segments", "wav.scp", *EMBEDDING_TABLES, "feats.scp")  # By precedence.
_GENDER_CODES = {"m": "m", "male": "m", "f": "f", "female": "f"}


def read_data_dir(
    directory: Path,
    *,
    include_extra_tables: bool = False,
    ignored_tables: Collection[str] = (),
    allow_unlabeled: bool = False,
) -> DataDir:
    """Read and validate a data directory, raising one InputError that lists every error.

    Args:
        directory: The data directory.
        include_extra_tables: Also read the tables that svkit only copies, such as `text`.
        ignored_tables: Tables not to read, because the caller replaces them or does not use them.
        allow_unlabeled: Without utt2spk, list each utterance as its own speaker.
    """
    is_unlabeled = allow_unlabeled and not (directory / "utt2spk").exists()
    if is_unlabeled:
        ignored_tables = [*ignored_tables, *_SPEAKER_TABLES]
    data_dir, line_errors = read_valid_lines(
        directory, include_extra_tables=include_extra_tables, ignored_tables=ignored_tables
    )
    if is_unlabeled:
        table_name = next((name for name in _UTTERANCE_SOURCES if name in data_dir.tables), None)
        utterance_ids = data_dir.tables[table_name] if table_name else {}
        data_dir = data_dir.replace_tables({"utt2spk": {key: key for key in utterance_ids}})
    errors = line_errors or find_inconsistencies(data_dir)
    raise_combined_errors(errors[:_MAX_REPORTED_ERRORS])
    return data_dir.remove_tables(["spk2utt"])


def read_source_data_dir(
    directory: Path, *, include_extra_tables: bool = False, allow_unlabeled: bool = False
) -> DataDir:
    """Read a data directory, ignoring its feature tables if it has audio."""
    ignored_tables = FEATURE_TABLES if (directory / "wav.scp").exists() else ()
    return read_data_dir(
        directory,
        include_extra_tables=include_extra_tables,
        ignored_tables=ignored_tables,
        allow_unlabeled=allow_unlabeled,
    )


def read_dropped_utterances(directory: Path) -> Table:
    """Return the utt2spk entries that import_data.py omitted from a working copy."""
    dropped_path = directory / DROPPED_FILE
    return read_table(dropped_path) if dropped_path.exists() else {}


def read_valid_lines(
    directory: Path, *, include_extra_tables: bool, ignored_tables: Collection[str] = ()
) -> tuple[DataDir, list[InputError]]:
    """Read each table, spk2utt included, without comparing it with the others.

    Returns:
        The valid lines, and an error for each invalid line.
    """
    errors: list[InputError] = []
    tables = {}
    spellings = IdSpellings()
    for table_name in sorted(_list_table_names(directory, ignored_tables)):
        path = directory / table_name
        if table_name in CORE_TABLES or (include_extra_tables and path.stat().st_size):
            field_count = 1 if table_name in _SINGLE_FIELD_TABLES else None
            tables[table_name] = read_table(path, field_count, errors, spellings=spellings)
            if table_name.endswith(".scp"):
                tables[table_name] = relocate_scp_table(directory / table_name, tables[table_name])
    metadata_path = directory / FEATURE_METADATA_FILE
    has_metadata = "feats.scp" in tables and metadata_path.is_file()
    metadata_json = read_text(metadata_path) if has_metadata else None
    frame_shift = None if "feats.scp" in ignored_tables else _read_frame_shift(directory)
    data_dir = DataDir(directory, tables, metadata_json, frame_shift)
    errors += _normalize_values(data_dir)
    return data_dir, errors


def _read_frame_shift(directory: Path) -> float | None:
    path = directory / FRAME_SHIFT_FILE
    if not path.is_file():
        return None
    frame_shift = parse_number(read_text(path).strip(), "the frame shift", path, 1)
    if not 0 < frame_shift <= _MAX_FRAME_SHIFT_SECONDS:
        raise InputError(f"expected seconds, such as 0.01, got {frame_shift:g}", path, 1)
    return frame_shift


def _list_table_names(directory: Path, ignored_tables: Collection[str]) -> set[str]:
    if not directory.is_dir():
        raise InputError("no such data directory", directory)
    names = {path.name for path in directory.iterdir() if path.is_file()}
    if "utt2spk" not in names and "utt2spk" not in ignored_tables:
        raise InputError("this data directory has no utt2spk (lines: utterance speaker)", directory)
    if names.isdisjoint({"wav.scp", "feats.scp", *EMBEDDING_TABLES}):
        raise InputError("this data directory has no wav.scp (lines: utterance path)", directory)
    return {name for name in names if get_key_kind(name) and name not in ignored_tables}


def _normalize_values(data_dir: DataDir) -> list[InputError]:
    """Rewrite values to Kaldi's form in place. Delete the invalid ones and return their errors."""
    normalizers = {
        "segments": _normalize_segment,
        "spk2gender": _normalize_gender,
        "utt2dur": _normalize_duration,
        "utt2num_frames": _normalize_frame_count,
    }
    errors = []
    for table_name, normalize_value in normalizers.items():
        table = data_dir.tables.get(table_name, {})
        for key, value in list(table.items()):
            try:
                table[key] = normalize_value(value, data_dir.path)
            except InputError as error:
                message = f"{quote_text(key)}: {error.message}"
                errors.append(data_dir.create_error(table_name, key, message))
                del table[key]
    return errors


def _normalize_segment(value: str, directory: Path) -> str:
    fields = value.split()
    has_channel = len(fields) == 4 and fields[3].isdecimal()
    if len(fields) != 3 and not has_channel:
        raise InputError(f"expected recording, start and end, found {quote_text(value)}")
    recording_id, start_text, end_text, *channel = fields
    start = parse_number(start_text, "the time", directory, None)
    end = parse_number(end_text, "the time", directory, None)
    if start < 0 or (end <= start and end != -1):
        raise InputError(
            f"the segment runs from {start:g} s to {end:g} s; expected 0 <= start < end"
        )
    times = f"{start_text} {end_text}".replace(",", ".")
    return " ".join([recording_id, times, *channel]).replace("−", "-")


def _normalize_gender(value: str, directory: Path) -> str:
    if value.lower() not in _GENDER_CODES:
        raise InputError(f"expected m or f, found {quote_text(value)}")
    return _GENDER_CODES[value.lower()]


def _normalize_duration(value: str, directory: Path) -> str:
    if parse_number(value, "the duration", directory, None) <= 0:
        raise InputError(f"the duration {value} is not positive")
    return value.replace(",", ".")


def _normalize_frame_count(value: str, directory: Path) -> str:
    if not value.isdecimal() or not int(value):
        raise InputError(f"expected a positive frame count, found {quote_text(value)}")
    return value
