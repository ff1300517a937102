"""Kaldi archives. The only module that imports kaldiio, whose license allows evaluation only.

kaldiio receives only binary floating-point entries whose headers were validated here, because
its own loaders unpickle objects, run commands and return truncated vectors.
"""

import os
import re
import struct
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import BinaryIO, NamedTuple, Self

import numpy as np
from kaldiio import matio

from svkit.arrays import Array
from svkit.errors import InputError, quote_text

_SCP_VALUE = re.compile(
    r"(?P<path>.+?)(?::(?P<offset>\d+))?(?:\[(?P<rows>\d+:\d+|:)(?:,(?P<columns>\d+:\d+|:))?\])?",
    re.DOTALL,
)
_OFFSET_AND_RANGE_SUFFIX = re.compile(r":\d+(\[[\d:,]+\])?$")
_BINARY_MARKER = b"\0B"
_MAX_HEADER_BYTES = 32
_MAX_ROW_OVERSHOOT = 3  # Kaldi lets a row range extend this far past the last row.
_MAX_TEXT_LINE_BYTES = 1 << 30
_MAX_OPEN_ARCHIVES = 32


class ArchiveEntry(NamedTuple):
    """A value of an scp table: `path:offset[first:last,first:last]`, with inclusive ranges."""

    path: str
    offset: int
    row_range: str | None = None
    column_range: str | None = None

    @classmethod
    def parse(cls, scp_value: str) -> Self:
        """Parse a value, rejecting the commands that Kaldi would run."""
        path, _, offset = scp_value.rpartition(":")
        if offset.isdecimal() and path and not path.startswith("|"):  # The common form.
            return cls(path, int(offset))
        match = _SCP_VALUE.fullmatch(scp_value)
        if not match or _is_command(scp_value):
            raise InputError(
                f"expected archive:offset, found {quote_text(scp_value)}; commands are not run"
            )
        return cls(match["path"], int(match["offset"] or 0), match["rows"], match["columns"])

    def format_first_rows(self, row_count: int) -> str:
        """Return the scp value that selects the first `row_count` rows of this entry."""
        first_row = 0
        if self.row_range and self.row_range != ":":
            first_row = int(self.row_range.partition(":")[0])
        ranges = f"{first_row}:{first_row + row_count - 1}"
        if self.column_range:
            ranges += f",{self.column_range}"
        return f"{self.path}:{self.offset}[{ranges}]"


class _OpenArchive(NamedTuple):
    file: BinaryIO
    size: int


class _InvalidEntryError(Exception):
    """The bytes at an offset are not a complete matrix or vector of floats."""


class ArchiveReader:
    """A context manager that reads archive entries, keeping the archives open between reads."""

    def __init__(self) -> None:
        if not __debug__:
            raise InputError("kaldiio cannot read archives under python -O or PYTHONOPTIMIZE")
        self._open_archives: dict[str, _OpenArchive] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._close_archives()

    def read_array(self, scp_value: str) -> Array:
        """Return the finite float32 matrix or vector that `scp_value` refers to."""
        entry = ArchiveEntry.parse(scp_value)
        try:
            archive = self._open_archive(entry.path)
            archive.file.seek(min(entry.offset, archive.size))
            with np.errstate(all="ignore"):
                array = np.asarray(read_next_array(*archive), np.float32)
        except OSError as error:
            raise InputError(f"cannot read {entry.path}: {error.strerror}") from None
        except InputError as error:
            raise InputError(f"{entry.path} at byte {entry.offset}: {error.message}") from None
        if entry.row_range:
            array = _select_range(array, entry.row_range, axis=0)
        if entry.column_range:
            array = _select_range(array, entry.column_range, axis=1)
        array = np.ascontiguousarray(array)
        if not np.isfinite(array).all():
            raise InputError(f"{entry.path} at byte {entry.offset} contains NaN or infinity")
        return array

    def _open_archive(self, path: str) -> _OpenArchive:
        if path not in self._open_archives:
            if len(self._open_archives) >= _MAX_OPEN_ARCHIVES:
                self._close_archives()
            file = Path(path).open("rb")  # noqa: SIM115 - closed by _close_archives
            self._open_archives[path] = _OpenArchive(file, os.fstat(file.fileno()).st_size)
        return self._open_archives[path]

    def _close_archives(self) -> None:
        for archive in self._open_archives.values():
            archive.file.close()
        self._open_archives.clear()


def make_entries_absolute(table: Mapping[str, str]) -> dict[str, str]:
    """Return an scp table whose paths do not depend on the current directory."""
    current_directory = Path.cwd()
    return {
        key: value
        if value.startswith("/") or _is_command(value)
        else f"{current_directory}/{value}"
        for key, value in table.items()
    }


def list_archive_files(scp_values: Iterable[str]) -> list[str]:
    """Return the distinct files that `scp_values` refer to."""
    return list(dict.fromkeys(_OFFSET_AND_RANGE_SUFFIX.sub("", value) for value in scp_values))


def read_next_array(file: BinaryIO, file_size: int) -> Array:
    """Read the matrix or vector at the file's position, in its stored precision."""
    try:
        return _read_entry(_OpenArchive(file, file_size), file.tell())
    except (_InvalidEntryError, ValueError) as error:
        raise InputError(str(error)) from None
    except OverflowError, AssertionError, struct.error:
        raise InputError("the entry is corrupt or truncated") from None


def append_array(
    file: BinaryIO, key: str, array: Array, dtype: type[np.floating] = np.float32
) -> int:
    """Write one binary entry, and return the offset for its scp line."""
    file.write(f"{key} ".encode())
    offset = file.tell()
    matio.write_array(file, np.asarray(array, dtype=dtype))
    return offset


def _is_command(scp_value: str) -> bool:
    return scp_value.startswith("|") or scp_value.endswith("|")


def _select_range(array: Array, index_range: str, axis: int) -> Array:
    if index_range == ":":
        return array
    first, last = map(int, index_range.split(":"))
    size = array.shape[axis] if axis < array.ndim else 0
    max_overshoot = _MAX_ROW_OVERSHOOT if axis == 0 else 0
    if first >= size or not first <= last < size + max_overshoot:
        raise InputError(f"the range {index_range} is outside an entry of shape {array.shape}")
    return array[first : last + 1] if axis == 0 else array[:, first : last + 1]


def _read_entry(archive: _OpenArchive, offset: int) -> Array:
    if offset >= archive.size:
        raise _InvalidEntryError(f"the file has only {archive.size} bytes")
    archive.file.seek(offset)
    header = archive.file.read(_MAX_HEADER_BYTES)
    archive.file.seek(offset)
    if header.lstrip().startswith(b"["):
        return _read_text_entry(archive.file)
    _check_binary_header(header, available_bytes=archive.size - offset)
    return np.asarray(matio.read_matrix_or_vector(archive.file))


def _check_binary_header(header: bytes, available_bytes: int) -> None:
    """Require a nonempty floating-point entry that fits in `available_bytes`."""
    if not header.startswith(_BINARY_MARKER):
        raise _InvalidEntryError("no Kaldi matrix or vector starts here; check the offset")
    type_token, _, dimensions = header.removeprefix(_BINARY_MARKER).partition(b" ")
    value_bytes = 8 if type_token.startswith(b"D") else 4
    if type_token in (b"FM", b"DM"):
        row_count, column_count = struct.unpack_from("<xixi", dimensions)
        payload_bytes = 10 + row_count * column_count * value_bytes
    elif type_token in (b"FV", b"DV"):
        (row_count,) = struct.unpack_from("<xi", dimensions)
        column_count = 1
        payload_bytes = 5 + row_count * value_bytes
    elif type_token in (b"CM", b"CM2", b"CM3"):  # Compressed matrices.
        row_count, column_count = struct.unpack_from("<8xii", dimensions)
        column_bytes = {b"CM": row_count + 8, b"CM2": 2 * row_count, b"CM3": row_count}
        payload_bytes = 16 + column_count * column_bytes[type_token]
    else:
        raise _InvalidEntryError("the entry is not a matrix or vector of floats")
    if row_count <= 0 or column_count <= 0:
        raise _InvalidEntryError("the entry is empty")
    prefix_bytes = len(_BINARY_MARKER) + len(type_token) + len(b" ")
    if prefix_bytes + payload_bytes > available_bytes:
        raise _InvalidEntryError(f"the archive is truncated within an entry of {row_count} rows")


def _read_text_entry(file: BinaryIO) -> Array:
    """Read a bracketed entry: a vector if it is on one line, otherwise a matrix."""
    lines = [file.readline(_MAX_TEXT_LINE_BYTES)]
    while b"]" not in lines[-1]:
        lines.append(file.readline(_MAX_TEXT_LINE_BYTES))
        if not lines[-1]:
            raise _InvalidEntryError("the archive is truncated within an entry")
    _, _, after_bracket = b"".join(lines).partition(b"[")
    body, _, _ = after_bracket.partition(b"]")
    rows = [line.split() for line in body.splitlines() if line.strip()]
    if len({len(row) for row in rows}) != 1:
        raise _InvalidEntryError("the entry is empty, or its rows differ in length")
    matrix = np.array([[float(value) for value in row] for row in rows])
    return matrix[0] if len(lines) == 1 else matrix
