"""Array types, and small helpers that every layer shares."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]
type Arrays = dict[str, Array]


def compute_hash64(data: bytes) -> int:
    """Return a 64-bit hash that is the same in every process and release."""
    return int.from_bytes(hashlib.blake2b(data, digest_size=8).digest())


def create_rng(*seed_parts: object) -> np.random.Generator:
    """Return a generator seeded by `seed_parts` alone, such as a seed and an utterance id."""
    seed_text = "\0".join(map(str, seed_parts))
    return np.random.default_rng(compute_hash64(seed_text.encode()))


def shuffle_items[T](items: Sequence[T], rng: np.random.Generator) -> list[T]:
    """Return the items in random order, as a new list."""
    return [items[index] for index in rng.permutation(len(items)).tolist()]


def iter_slices(length: int, max_size: int) -> Iterator[slice]:
    """Cover range(length) with consecutive slices of at most `max_size` elements."""
    for start in range(0, length, max_size):
        yield slice(start, min(start + max_size, length))


def iter_weighted_batches[T](
    weighted_items: Iterable[tuple[T, float]], batch_weight: float
) -> Iterator[list[T]]:
    """Group (item, weight) pairs in order, ending a batch when it reaches `batch_weight`."""
    batch: list[T] = []
    total_weight = 0.0
    for item, weight in weighted_items:
        batch.append(item)
        total_weight += weight
        if total_weight >= batch_weight:
            yield batch
            batch, total_weight = [], 0.0
    if batch:
        yield batch


def group_indices(codes: Array, code_count: int) -> list[Array]:
    """For each code in range(code_count), return the ascending indices where `codes` equals it."""
    group_ends = np.cumsum(np.bincount(codes, minlength=code_count))
    return np.split(np.argsort(codes, kind="stable"), group_ends[:-1])[:code_count]


def add_key_prefix(prefix: str, arrays: Arrays) -> Arrays:
    """Rename each key to "prefix.key", so that several components can share one file."""
    return {f"{prefix}.{key}": value for key, value in arrays.items()}


def select_key_prefix(prefix: str, arrays: Arrays) -> Arrays:
    """Return the entries that `add_key_prefix` renamed with `prefix`, under their original keys."""
    key_start = f"{prefix}."
    return {
        key.removeprefix(key_start): value
        for key, value in arrays.items()
        if key.startswith(key_start)
    }
