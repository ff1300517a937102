"""Signatures of files and values: strings that change when the content does.

Audio, archives and other large files are hashed once. Their hashes are then looked up by the
file's status, which includes the inode and ctime, and so changes with every write or replacement.
"""

import functools
import hashlib
import itertools
import os
import re
import stat
import zlib
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import msgspec
import xxhash

_MAX_SMALL_FILE_BYTES = 1 << 26
_BULK_SUFFIXES = (".ark", ".wav", ".flac", ".onnx")
_DIGEST_LENGTH = 32
_READ_SIZE = 1 << 20
_FILES_PER_BATCH = 64
_MAX_HASHING_THREADS = 4
_PACKAGE_DIRECTORY = Path(__file__).parent.parent
_NON_SOURCE_DIRECTORIES = ("__pycache__", "share")
# The first line of a table of svkit's archives. Their names contain the key of their task.
_OWN_ARCHIVE_ENTRY = re.compile(rb"\S+ (/.*/)[\w.-]+-[0-9a-f]{8}\.\d+\.ark:")

_hash_by_status: dict[str, str] = {}


def compute_digest(value: object) -> str:
    """Hash structs, paths and JSON values."""
    return _hash_bytes(msgspec.json.encode(value, enc_hook=str, order="deterministic"))


def compute_file_signature(path: Path) -> str:
    """Return the signature of a file's content, or "" if the file is missing."""
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            return get_size_and_mtime(str(path))
        if path.suffix in _BULK_SUFFIXES or status.st_size > _MAX_SMALL_FILE_BYTES:
            return compute_content_hashes([str(path)])[0]
        content = path.read_bytes()
    except OSError:
        return ""
    if path.suffix == ".scp" and (match := _OWN_ARCHIVE_ENTRY.match(content)):
        content = content.replace(match[1], b"")  # A move of the archives changes no result.
    return _hash_bytes(content)


def has_signature(path: Path, signature: str) -> bool:
    """Return whether a file matches a recorded signature, which may be one of format 1."""
    if "@" in signature:
        return get_size_and_mtime(str(path)) == signature
    if compute_file_signature(path) == signature:
        return True
    is_format_1_hashed = path.is_file() and path.stat().st_size <= _MAX_SMALL_FILE_BYTES
    return is_format_1_hashed and _hash_bytes(path.read_bytes()) == signature


def compute_content_hashes(file_paths: Sequence[str]) -> list[str]:
    """Return the hash of each file, or "" if it is unreadable. Only unknown files are read."""
    statuses = [get_file_status(path) for path in file_paths]
    unknown_files = [
        (path, status)
        for path, status in zip(file_paths, statuses)
        if status and status not in _hash_by_status
    ]
    if len(unknown_files) <= _FILES_PER_BATCH:
        _hash_files(unknown_files)
    else:
        thread_count = min(_MAX_HASHING_THREADS, os.process_cpu_count() or 1)
        batches = itertools.batched(unknown_files, _FILES_PER_BATCH, strict=False)
        with ThreadPoolExecutor(thread_count) as executor:
            list(executor.map(_hash_files, batches))
    return [_hash_by_status.get(status, "") for status in statuses]


def export_known_hashes(file_paths: Iterable[str]) -> dict[str, str]:
    """Return the hashes computed or imported so far for these files, by file status."""
    statuses = map(get_file_status, file_paths)
    return {status: _hash_by_status[status] for status in statuses if status in _hash_by_status}


def import_known_hashes(hash_by_status: Mapping[str, str]) -> None:
    """Reuse the hashes that an earlier process exported."""
    _hash_by_status.update(hash_by_status)


def get_file_status(path: str) -> str:
    """Return the inode, size, mtime and ctime of a regular file, and "" for anything else."""
    try:
        status = os.stat(path)  # noqa: PTH116 - pathlib is too slow for every file of a corpus
    except OSError, ValueError:
        return ""
    if not stat.S_ISREG(status.st_mode):
        return ""
    return f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def get_size_and_mtime(path: str) -> str:
    """Return the signature of a pipe or a directory, and in format 1 that of any large file."""
    try:
        status = os.stat(path)  # noqa: PTH116
    except OSError:
        return ""
    return f"{status.st_size}@{status.st_mtime_ns}"


@functools.cache
def compute_code_signature(package_directory: Path = _PACKAGE_DIRECTORY) -> int:
    """Return a checksum of the package's source, so that an upgrade never reuses old results."""
    checksum = 0
    for directory, subdirectory_names, file_names in package_directory.walk():
        subdirectory_names[:] = sorted(set(subdirectory_names).difference(_NON_SOURCE_DIRECTORIES))
        for file_name in sorted(file_names):
            if not file_name.startswith("."):
                checksum = zlib.crc32((directory / file_name).read_bytes(), checksum)
    return checksum


def _hash_bytes(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:_DIGEST_LENGTH]


def _hash_files(paths_and_statuses: Iterable[tuple[str, str]]) -> None:
    buffer = memoryview(bytearray(_READ_SIZE))
    for path, status in paths_and_statuses:
        digest = xxhash.xxh3_64()
        try:
            with open(path, "rb", buffering=0) as file:  # noqa: PTH123
                while byte_count := file.readinto(buffer):
                    digest.update(buffer[:byte_count])
        except OSError:
            continue
        _hash_by_status[status] = digest.hexdigest()
