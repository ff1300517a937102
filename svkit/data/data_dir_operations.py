"""Renaming and combining data directories in memory."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from svkit.data.data_dir import SKIPPED_TABLE, DataDir, get_key_kind
from svkit.data.feature_metadata import parse_feature_metadata
from svkit.data.file_discovery import UNSAFE_ID_CHARACTERS
from svkit.errors import InputError, quote_text
from svkit.io.tables import Table


class IdAffixes(NamedTuple):
    """Text to add to ids. Recording ids change as utterance ids do."""

    utterance_prefix: str = ""
    speaker_prefix: str = ""
    utterance_suffix: str = ""
    speaker_suffix: str = ""

    def check_characters(self) -> None:
        for affix in self:
            if UNSAFE_ID_CHARACTERS.search(affix):
                message = "contains a space, quote, comma or semicolon"
                raise InputError(f"the prefix or suffix {quote_text(affix)} {message}")

    def rename_utterance(self, utterance_id: str) -> str:
        return self.utterance_prefix + utterance_id + self.utterance_suffix

    def rename_speaker(self, speaker_id: str) -> str:
        return self.speaker_prefix + speaker_id + self.speaker_suffix


def add_id_affixes(
    data_dir: DataDir, affixes: IdAffixes, *, rename_originals: bool = True
) -> DataDir:
    """Rename every id. Without `rename_originals`, utt2uniq still names the same originals."""

    def rename_first_field(value: str) -> str:
        recording_id, separator, remainder = value.partition(" ")
        return affixes.rename_utterance(recording_id) + separator + remainder

    value_functions = {
        "segments": rename_first_field,
        "utt2reco": rename_first_field,
        "utt2uniq": rename_first_field if rename_originals else str,
        "utt2spk": affixes.rename_speaker,
    }
    tables = {}
    for table_name, table in data_dir.tables.items():
        is_speaker_table = get_key_kind(table_name) == "speaker"
        rename_key = affixes.rename_speaker if is_speaker_table else affixes.rename_utterance
        rename_value = value_functions.get(table_name, str)
        tables[table_name] = {rename_key(key): rename_value(value) for key, value in table.items()}
    return replace(data_dir, tables=tables)


def add_segments_table(data_dir: DataDir) -> DataDir:
    """Give a directory that has audio but no segments one segment per whole recording."""
    if "segments" in data_dir.tables or "wav.scp" not in data_dir.tables:
        return data_dir
    durations = data_dir.tables.get("utt2dur", {})
    segments = {
        utterance_id: f"{utterance_id} 0 {durations.get(utterance_id, -1)}"
        for utterance_id in data_dir.utt2spk
    }
    return data_dir.replace_tables({"segments": segments})


def add_utt2uniq_table(data_dir: DataDir) -> DataDir:
    """Mark each utterance that utt2uniq does not list as an original."""
    originals = {utterance_id: utterance_id for utterance_id in data_dir.utt2spk}
    return data_dir.replace_tables({"utt2uniq": originals | data_dir.tables.get("utt2uniq", {})})


def combine_data_dirs(data_dirs: Sequence[DataDir]) -> tuple[DataDir, list[str]]:
    """Return the union of the directories, and the names of the tables that only some have."""
    if any("segments" in data_dir.tables for data_dir in data_dirs):
        data_dirs = [add_segments_table(data_dir) for data_dir in data_dirs]
    if any("utt2uniq" in data_dir.tables for data_dir in data_dirs):
        data_dirs = [add_utt2uniq_table(data_dir) for data_dir in data_dirs]
    table_names = sorted({name for data_dir in data_dirs for name in data_dir.tables})
    combined_names = [
        name for name in table_names if all(name in data_dir.tables for data_dir in data_dirs)
    ]
    metadata_json = frame_shift = None
    if "feats.scp" in combined_names:
        metadata_json = _get_common_feature_metadata(data_dirs)
        frame_shift = _get_common_frame_shift(data_dirs)
        if SKIPPED_TABLE not in combined_names:
            combined_names.append(SKIPPED_TABLE)
    tables = {name: _merge_table(data_dirs, name) for name in combined_names}
    omitted_names = [name for name in table_names if name not in tables]
    return DataDir(data_dirs[0].path, tables, metadata_json, frame_shift), omitted_names


def _get_common_feature_metadata(data_dirs: Sequence[DataDir]) -> str | None:
    """Return the first feats.json. The others may differ from it only in their VAD settings."""
    all_metadata = map(parse_feature_metadata, data_dirs)
    if len({metadata.features if metadata else None for metadata in all_metadata}) > 1:
        paths = " and ".join(str(data_dir.path) for data_dir in data_dirs)
        raise InputError(
            f"the features of {paths} were computed with different settings;"
            " run make_mfcc.py on them with the same settings"
        )
    return data_dirs[0].feature_metadata_json


def _get_common_frame_shift(data_dirs: Sequence[DataDir]) -> float | None:
    paths = {data_dir.frame_shift: data_dir.path for data_dir in data_dirs if data_dir.frame_shift}
    if len(paths) > 1:
        values = " and ".join(f"{seconds:g} s in {path}" for seconds, path in paths.items())
        raise InputError(f"the features have different values of frame_shift: {values}")
    return next(iter(paths), None)


def _merge_table(data_dirs: Sequence[DataDir], table_name: str) -> Table:
    merged_table = dict(data_dirs[0].tables.get(table_name, {}))
    for data_dir in data_dirs[1:]:
        for key, value in data_dir.tables.get(table_name, {}).items():
            if merged_table.setdefault(key, value) != value:
                message = (
                    f"{quote_text(key)} is {quote_text(value)} here but"
                    f" {quote_text(merged_table[key])} in a previous directory;"
                    " give the ids a prefix with copy_data_dir.py"
                )
                raise data_dir.create_error(table_name, key, message)
    return merged_table
