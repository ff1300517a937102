"""A Kaldi data directory as tables in memory."""

import functools
from collections.abc import Collection, Container, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, NamedTuple

from svkit.config import Channel
from svkit.errors import InputError
from svkit.io.tables import (
    Table,
    group_by_value,
    have_same_ids,
    join_groups,
    read_id_lines,
    write_table,
)

type Seconds = float
type KeyKind = Literal["utterance", "speaker", "recording"]

EMBEDDING_TABLES = ("xvector.scp", "ivector.scp", "embedding.scp")
FEATURE_ARCHIVE_TABLES = ("feats.scp", "vad.scp")
FEATURE_TABLES = (*FEATURE_ARCHIVE_TABLES, "utt2num_frames")
FEATURE_METADATA_FILE = "feats.json"
FRAME_SHIFT_FILE = "frame_shift"
SKIPPED_TABLE = "skipped"  # The utterances that have no features, each with the reason.
DROPPED_FILE = "dropped"  # The utt2spk lines that import_data.py omitted from a working copy.

_KEY_KIND_BY_FILE_NAME: dict[str, KeyKind] = {
    "wav.scp": "recording",
    "cmvn.scp": "speaker",
    **dict.fromkeys(("segments", "text", SKIPPED_TABLE), "utterance"),
    **dict.fromkeys((*FEATURE_TABLES, *EMBEDDING_TABLES), "utterance"),
}
_KEY_KIND_BY_PREFIX: dict[str, KeyKind] = {
    "utt": "utterance",
    "spk": "speaker",
    "reco": "recording",
}


class Segment(NamedTuple):
    """The span of an utterance within a recording. An `end` of -1 is the recording's end."""

    recording_id: str
    start: Seconds = 0.0
    end: Seconds = -1.0
    channel: Channel | None = None
    is_default_channel: bool = False  # From --channel, which mono recordings ignore.

    def __str__(self) -> str:
        """Return the value of the utterance's line in a segments table."""
        text = f"{self.recording_id} {round(self.start, 6)} {round(self.end, 6)}"
        return text if self.channel is None else f"{text} {self.channel}"


def get_key_kind(file_name: str) -> KeyKind | None:
    """Return what a table's first column identifies, or None if the file is not a table."""
    if file_name in _KEY_KIND_BY_FILE_NAME:
        return _KEY_KIND_BY_FILE_NAME[file_name]
    key_name, _, value_name = file_name.partition("2")  # As in utt2spk.
    return _KEY_KIND_BY_PREFIX.get(key_name) if value_name.isidentifier() else None


@dataclass(frozen=True)
class DataDir:
    """The tables of a data directory.

    Attributes:
        path: The directory that error messages name.
        tables: The tables by file name. `spk2utt` is always derived from utt2spk.
        feature_metadata_json: The text of feats.json, if the directory has one.
        frame_shift: The value of Kaldi's frame_shift file, if the directory has one.
    """

    path: Path
    tables: dict[str, Table]
    feature_metadata_json: str | None = None
    frame_shift: Seconds | None = None
    _line_numbers: dict[str, dict[str, int]] = field(default_factory=dict, init=False, repr=False)

    @property
    def utt2spk(self) -> Table:
        return self.tables["utt2spk"]

    @functools.cached_property
    def spk2utt(self) -> dict[str, list[str]]:
        return group_by_value(self.utt2spk)

    @property
    def embedding_table_name(self) -> str | None:
        """The name of the table of embeddings, if there is one."""
        return next((name for name in EMBEDDING_TABLES if name in self.tables), None)

    @property
    def archive_table_name(self) -> str:
        """The table that provides the utterances' data if there is no wav.scp."""
        return self.embedding_table_name or "feats.scp"

    def is_keyed_by_utterance(self, table_name: str) -> bool:
        """Return whether a table's keys are utterance ids, as wav.scp's are without segments."""
        if table_name == "wav.scp":
            return "segments" not in self.tables
        return get_key_kind(table_name) == "utterance"

    def get_segment(self, utterance_id: str) -> Segment:
        """Return an utterance's span, which is a whole recording if there are no segments."""
        if "segments" not in self.tables:
            return Segment(utterance_id)
        recording_id, start, end, *channel = self.tables["segments"][utterance_id].split()
        return Segment(recording_id, float(start), float(end), int(channel[0]) if channel else None)

    def get_recording_id(self, utterance_id: str) -> str:
        segments = self.tables.get("segments")
        return segments[utterance_id].partition(" ")[0] if segments else utterance_id

    def create_error(self, table_name: str, key: str, message: str) -> InputError:
        """Return an error that names the file and line of one table entry."""
        table_path = self.path / table_name
        if not table_path.is_file():  # The tables were built in memory from audio files.
            return InputError(message, self.path)
        if table_name not in self._line_numbers:
            self._line_numbers[table_name] = read_id_lines(table_path)
        return InputError(message, table_path, self._line_numbers[table_name].get(key))

    def list_files(self) -> list[Path]:
        """Return the files that the tables were read from."""
        file_names = list(self.tables)
        if self.feature_metadata_json:
            file_names.append(FEATURE_METADATA_FILE)
        if self.frame_shift:
            file_names.append(FRAME_SHIFT_FILE)
        return [self.path / file_name for file_name in file_names]

    def select_utterances(self, utterance_ids: Iterable[str]) -> DataDir:
        """Return a copy with only these utterances, their speakers and their recordings."""
        # Dicts serve as ordered sets: iterating over a large set misses the CPU cache at every id.
        utterance_keys = dict.fromkeys(utterance_ids)
        recording_keys = utterance_keys
        if "segments" in self.tables:
            recording_keys = dict.fromkeys(map(self.get_recording_id, utterance_keys))
        keys_by_kind: dict[KeyKind | None, Mapping[str, None]] = {
            "utterance": utterance_keys,
            "speaker": dict.fromkeys(self.utt2spk[key] for key in utterance_keys),
            "recording": recording_keys,
        }
        tables = {
            table_name: _select_keys(table, keys_by_kind[get_key_kind(table_name)])
            for table_name, table in self.tables.items()
        }
        return replace(self, tables=tables)

    def exclude_utterances(self, utterance_ids: Container[str]) -> DataDir:
        return self.select_utterances(key for key in self.utt2spk if key not in utterance_ids)

    def select_speakers(self, speaker_ids: Iterable[str]) -> DataDir:
        return self.select_utterances(
            utterance_id for speaker_id in speaker_ids for utterance_id in self.spk2utt[speaker_id]
        )

    def replace_tables(self, tables: Mapping[str, Table]) -> DataDir:
        """Return a copy in which `tables` are added, or replace those of the same names."""
        return replace(self, tables=self.tables | dict(tables))

    def remove_tables(self, table_names: Collection[str]) -> DataDir:
        """Return a copy without these tables. Removing feats.scp removes its metadata too."""
        tables = {name: table for name, table in self.tables.items() if name not in table_names}
        if "feats.scp" in self.tables and "feats.scp" not in tables:
            return DataDir(self.path, tables)
        metadata_json = self.feature_metadata_json if "feats.scp" in tables else None
        return replace(self, tables=tables, feature_metadata_json=metadata_json)

    def write_tables(self, output_directory: Path) -> None:
        """Write spk2utt and every non-empty table, in Kaldi's sort order."""
        tables = self.tables | {"spk2utt": join_groups(self.spk2utt)}
        for table_name, table in tables.items():
            if table:
                write_table(output_directory / table_name, table)
        if self.feature_metadata_json:
            (output_directory / FEATURE_METADATA_FILE).write_text(self.feature_metadata_json)
        if self.frame_shift:
            (output_directory / FRAME_SHIFT_FILE).write_text(f"{self.frame_shift}\n")


def _select_keys(table: Table, keys: Mapping[str, None]) -> Table:
    if have_same_ids(table, keys):  # Avoids one lookup per key.
        return dict(table)
    return {key: value for key, value in table.items() if key in keys}
