"""Cutting utterances into chunks."""

import itertools
from collections.abc import Sequence

_MIN_CHUNKED_LENGTH_RATIO = 1.2  # A shorter utterance would nearly duplicate its only chunk.


def split_evenly(length: int, chunk_count: int) -> list[slice]:
    """Cover range(length) with `chunk_count` slices; the first ones are one element longer."""
    chunk_length, remainder = divmod(length, chunk_count)
    boundaries = (index * chunk_length + min(index, remainder) for index in range(chunk_count + 1))
    return [slice(start, end) for start, end in itertools.pairwise(boundaries)]


def split_proportionally(length: int, chunk_count: int) -> list[slice]:
    """Cover range(length) with `chunk_count` slices that end at equal fractions of `length`."""
    boundaries = (length * index // chunk_count for index in range(chunk_count + 1))
    return [slice(start, end) for start, end in itertools.pairwise(boundaries)]


def find_chunk_starts(is_speech: Sequence[bool], chunk_length: int) -> list[int]:
    """Return the first frame of each disjoint chunk that starts with speech and is half speech."""
    starts = []
    start = 0
    while start + chunk_length <= len(is_speech):
        if is_speech[start] and 2 * sum(is_speech[start : start + chunk_length]) >= chunk_length:
            starts.append(start)
            start += chunk_length
        else:
            start += 1
    return starts


def get_fixed_chunk_starts(seconds: float, chunk_seconds: float) -> list[float]:
    """Return the start time of each complete chunk of an utterance that lasts `seconds`."""
    if seconds <= _MIN_CHUNKED_LENGTH_RATIO * chunk_seconds:
        return []
    return [index * chunk_seconds for index in range(int(seconds / chunk_seconds))]
