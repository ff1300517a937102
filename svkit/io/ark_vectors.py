"""Reading many embeddings of one dimension from Kaldi archives, a block at a time."""

import os
import struct
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from svkit.arrays import Array


def read_float_vectors(scp_values: Sequence[str], dimension: int) -> tuple[Array, Array]:
    """Read the entries that are finite binary float32 vectors of `dimension` values.

    This is the common case, and needs no parsing. `ArchiveReader` reads the other entries, or
    explains what is wrong with them.

    Returns:
        The (entries, dimension) vectors, and a mask of the rows that were read.
    """
    header = b"\0BFV \4" + struct.pack("<i", dimension)
    record_type = np.dtype([("header", np.uint8, len(header)), ("values", "<f4", dimension)])
    locations_by_path: dict[str, list[tuple[int, int]]] = {}
    for row, scp_value in enumerate(scp_values):
        path, _, offset = scp_value.rpartition(":")
        if offset.isdecimal():
            locations_by_path.setdefault(path, []).append((row, int(offset)))

    vectors = np.zeros((len(scp_values), dimension), np.float32)
    is_read = np.zeros(len(scp_values), bool)
    for path, locations in locations_by_path.items():
        rows, offsets = zip(*locations)
        try:
            with Path(path).open("rb") as file:
                descriptor, size = file.fileno(), record_type.itemsize
                content = b"".join([os.pread(descriptor, size, offset) for offset in offsets])
        except OSError, OverflowError, ValueError:
            continue
        if len(content) == size * len(rows):
            records = np.frombuffer(content, record_type)
            vectors[list(rows)] = records["values"]
            is_read[list(rows)] = (records["header"] == np.frombuffer(header, np.uint8)).all(axis=1)
    return vectors, is_read & np.isfinite(vectors).all(axis=1)
