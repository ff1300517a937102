"""Enrolled speakers in one SQLite file, so that writers are serialized and crashes lose nothing."""

import os
import sqlite3
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, override

import numpy as np

from svkit.arrays import Array, iter_slices
from svkit.errors import StoreError
from svkit.systems import format_v1
from svkit.systems.records import RawEmbedding, RecordingRecord, SpeakerRecord

STORE_FILE_NAME = "speakers.db"
STORE_FORMAT = 2
_LOCK_TIMEOUT_SECONDS = 120
_ERASE_BLOCK_BYTES = 1 << 20
_COHORT_PREFIX = "cohort_"
# The last column of every table is a CRC-32 of the others.
_METADATA_SCHEMA = """CREATE TABLE metadata (
    extractor_id TEXT NOT NULL,
    revision INTEGER NOT NULL,
    fa_percent REAL,
    checksum INTEGER NOT NULL
)"""
_SPEAKER_SCHEMAS = (
    """CREATE TABLE {prefix}voiceprints (
        name TEXT PRIMARY KEY,
        seconds REAL NOT NULL,
        recording_count INTEGER NOT NULL,
        scorer_id TEXT NOT NULL,
        condition BLOB,
        voiceprint BLOB NOT NULL,
        checksum INTEGER NOT NULL
    )""",
    """CREATE TABLE {prefix}recordings (
        speaker_name TEXT NOT NULL,
        content_hash BLOB NOT NULL,
        weight REAL,
        embedding BLOB,
        checksum INTEGER NOT NULL,
        PRIMARY KEY (speaker_name, content_hash)
    )""",
)


@dataclass
class StoreTransaction:
    """One transaction on a store.

    Attributes:
        connection: The open database.
        extractor_id: The extractor that the speakers were enrolled with.
        revision: Increases with every write transaction.
        fa_percent: A target FA that replaces the model's. A write transaction may assign it.
        table_prefix: Selects the tables of the enrolled speakers or of the cohort.
    """

    connection: sqlite3.Connection
    extractor_id: str
    revision: int
    fa_percent: float | None = None
    table_prefix: str = ""

    def get_cohort(self) -> StoreTransaction:
        """Return a view of this transaction whose speakers are the cohort's members."""
        return replace(self, table_prefix=_COHORT_PREFIX)

    def get_speaker(self, name: str) -> SpeakerRecord | None:
        rows = _select_rows(self.connection, f"{self._voiceprint_table} WHERE name = ?", name)
        return next(map(_parse_speaker, rows), None)

    def iter_speakers(self) -> Iterator[SpeakerRecord]:
        """Yield every speaker, in order of name."""
        rows = _select_rows(self.connection, f"{self._voiceprint_table} ORDER BY name")
        return map(_parse_speaker, rows)

    def list_speaker_names(self) -> list[str]:
        rows = self.connection.execute(f"SELECT name FROM {self._voiceprint_table} ORDER BY name")
        return [name for (name,) in rows]

    def iter_conditions(self) -> Iterator[tuple[str, Array | None]]:
        """Yield each speaker's name and condition vector, without reading the voiceprints."""
        rows = self.connection.execute(f"SELECT name, condition FROM {self._voiceprint_table}")
        return ((name, _parse_optional_vector(condition)) for name, condition in rows)

    def list_recordings(self, speaker_name: str) -> list[RecordingRecord]:
        """Return a speaker's recordings, in order of enrollment."""
        query = f"{self._recording_table} WHERE speaker_name = ? ORDER BY rowid"
        return list(map(_parse_recording, _select_rows(self.connection, query, speaker_name)))

    def put_speaker(
        self, speaker: SpeakerRecord, new_recordings: Iterable[RecordingRecord] = ()
    ) -> None:
        """Insert or replace a speaker, and add recordings to those that the speaker has."""
        row = speaker.name, float(speaker.seconds), speaker.recording_count, speaker.scorer_id
        vectors = _encode_vector(speaker.condition), _encode_vector(speaker.voiceprint)
        _replace_row(self.connection, self._voiceprint_table, (*row, *vectors))
        for content_hash, embedding in new_recordings:
            weight = float(embedding.weight) if embedding else None
            vector = _encode_vector(embedding.vector) if embedding else None
            recording_row = speaker.name, content_hash, weight, vector
            _replace_row(self.connection, self._recording_table, recording_row)

    def remove_speaker(self, name: str) -> None:
        execute = self.connection.execute
        execute(f"DELETE FROM {self._voiceprint_table} WHERE name = ?", [name])
        execute(f"DELETE FROM {self._recording_table} WHERE speaker_name = ?", [name])

    @property
    def _voiceprint_table(self) -> str:
        return f"{self.table_prefix}voiceprints"

    @property
    def _recording_table(self) -> str:
        return f"{self.table_prefix}recordings"


class _Format1Transaction(StoreTransaction):
    """Reads a format 1 store without changing it."""

    @override
    def get_speaker(self, name: str) -> SpeakerRecord | None:
        return next(format_v1.iter_speakers(self.connection, self.extractor_id, name), None)

    @override
    def iter_speakers(self) -> Iterator[SpeakerRecord]:
        return format_v1.iter_speakers(self.connection, self.extractor_id)

    @override
    def list_speaker_names(self) -> list[str]:
        return [speaker.name for speaker in self.iter_speakers()]

    @override
    def iter_conditions(self) -> Iterator[tuple[str, Array | None]]:
        if self.table_prefix != _COHORT_PREFIX:  # Format 1 has no cohort.
            yield from ((name, None) for name in self.list_speaker_names())

    @override
    def list_recordings(self, speaker_name: str) -> list[RecordingRecord]:
        return format_v1.list_recordings(self.connection, speaker_name)


def create_store(path: Path, extractor_id: str) -> None:
    """Create an empty store that only its owner can read."""
    path.touch(0o600, exist_ok=False)
    with _connect_to_store(path) as connection:
        connection.execute("BEGIN")
        _create_tables(connection)
        _write_metadata(connection, extractor_id, revision=0, fa_percent=None)
        connection.execute("COMMIT")


@contextmanager
def open_store(path: Path, extractor_id: str, *, write: bool = False) -> Iterator[StoreTransaction]:
    """Open a transaction that commits if the block succeeds. Writing migrates a format 1 store."""
    if not path.is_file():
        raise StoreError("this speaker store is missing", path)
    with _connect_to_store(path) as connection:
        if write:
            connection.execute("PRAGMA secure_delete = ON")  # Overwrites removed voiceprints.
            connection.execute("PRAGMA journal_mode = PERSIST")  # See _erase_journal.
        connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
        transaction = _read_metadata(connection, path)
        if transaction.extractor_id != extractor_id:
            message = "these speakers were enrolled with another model; enroll them again"
            raise StoreError(message, path)
        if write and isinstance(transaction, _Format1Transaction):
            transaction = _migrate_store(transaction)
        yield transaction
        if write:
            revision = transaction.revision + 1
            _write_metadata(connection, extractor_id, revision, transaction.fa_percent)
            connection.execute("PRAGMA locking_mode = EXCLUSIVE")  # Keeps the lock after COMMIT.
        connection.execute("COMMIT")
        if write:
            _erase_journal(path)


def read_speaker_names(path: Path) -> list[str]:
    """List the speakers of a store, whichever model it belongs to."""
    with _connect_to_store(path) as connection:
        return _read_metadata(connection, path).list_speaker_names()


def _erase_journal(store_path: Path) -> None:
    """Overwrite and delete the rollback journal, which holds the pages as they were before."""
    journal_path = Path(f"{store_path.resolve()}-journal")
    with journal_path.open("r+b", buffering=0) as journal:
        for block in iter_slices(journal_path.stat().st_size, _ERASE_BLOCK_BYTES):
            journal.write(bytes(block.stop - block.start))
        os.fsync(journal.fileno())
    journal_path.unlink()


@contextmanager
def _connect_to_store(path: Path) -> Iterator[sqlite3.Connection]:
    try:
        connection = sqlite3.connect(path, timeout=_LOCK_TIMEOUT_SECONDS, autocommit=True)
        with closing(connection):
            yield connection
    except sqlite3.Error as error:
        is_schema_error = getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_ERROR
        if isinstance(error, sqlite3.OperationalError) and not is_schema_error:
            raise StoreError(f"this speaker store cannot be used ({error})", path) from None
        message = f"this speaker store is damaged; restore it from a backup ({error})"
        raise StoreError(message, path) from None


def _read_metadata(connection: sqlite3.Connection, path: Path) -> StoreTransaction:
    (version,) = connection.execute("PRAGMA user_version").fetchone()
    if version > STORE_FORMAT:
        raise StoreError(
            f"this speaker store has format {version}, and this svkit reads formats up to"
            f" {STORE_FORMAT}; upgrade svkit",
            path,
        )
    if version < STORE_FORMAT:
        return _Format1Transaction(connection, *format_v1.read_store_metadata(connection))
    row = next(_select_rows(connection, "metadata"), None)
    if row is None:
        raise sqlite3.DatabaseError("the table metadata is empty")
    return StoreTransaction(connection, *row)


def _write_metadata(
    connection: sqlite3.Connection, extractor_id: str, revision: int, fa_percent: float | None
) -> None:
    connection.execute("DELETE FROM metadata")
    _replace_row(connection, "metadata", (extractor_id, revision, fa_percent))


def _create_tables(connection: sqlite3.Connection) -> None:
    connection.execute(_METADATA_SCHEMA)
    for prefix in ("", _COHORT_PREFIX):
        for schema in _SPEAKER_SCHEMAS:
            connection.execute(schema.format(prefix=prefix))
    connection.execute(f"PRAGMA user_version = {STORE_FORMAT}")


def _migrate_store(source: _Format1Transaction) -> StoreTransaction:
    _create_tables(source.connection)
    target = StoreTransaction(source.connection, source.extractor_id, source.revision)
    for speaker in source.iter_speakers():
        target.put_speaker(speaker, source.list_recordings(speaker.name))
    for table_name in format_v1.STORE_TABLE_NAMES:
        source.connection.execute(f"DROP TABLE {table_name}")
    return target


def _compute_row_checksum(values: Sequence[object]) -> int:
    checksum = 0
    for value in values:
        checksum = zlib.crc32(
            value if isinstance(value, bytes) else f"{value}\0".encode(), checksum
        )
    return checksum


def _replace_row(connection: sqlite3.Connection, table_name: str, values: Sequence[object]) -> None:
    placeholders = ", ".join("?" * (len(values) + 1))
    row = *values, _compute_row_checksum(values)
    connection.execute(f"REPLACE INTO {table_name} VALUES ({placeholders})", row)


def _select_rows(
    connection: sqlite3.Connection, from_clause: str, *parameters: str
) -> Iterator[list[Any]]:
    """Yield each selected row without its checksum, after verifying that checksum."""
    for *values, checksum in connection.execute(f"SELECT * FROM {from_clause}", parameters):
        if _compute_row_checksum(values) != checksum:
            raise sqlite3.DatabaseError(f"the row of {values[0]!r} fails its checksum")
        yield values


def _parse_speaker(row: list[Any]) -> SpeakerRecord:
    name, seconds, recording_count, scorer_id, condition, voiceprint = row
    return SpeakerRecord(
        name,
        seconds,
        recording_count,
        np.frombuffer(voiceprint, "<f4"),
        scorer_id,
        _parse_optional_vector(condition),
    )


def _encode_vector(vector: Array | None) -> bytes | None:
    return None if vector is None else vector.astype("<f4").tobytes()


def _parse_optional_vector(blob: bytes | None) -> Array | None:
    return None if blob is None else np.frombuffer(blob, "<f4")


def _parse_recording(row: list[Any]) -> RecordingRecord:
    _, content_hash, weight, vector = row
    if vector is None:
        return RecordingRecord(content_hash, None)
    return RecordingRecord(content_hash, RawEmbedding(np.frombuffer(vector, "<f4"), weight))
