"""Choosing subsets and job splits of a data directory. The choices are those of Kaldi's scripts."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Literal

from svkit.data.chunking import split_evenly
from svkit.data.data_dir import DataDir
from svkit.errors import InputError, quote_text

type SubsetMethod = Literal["spread", "first", "last", "shortest", "speakers"]

# The parameters of drand48, which is Perl's generator, and its state after srand(0).
_DRAND48_MULTIPLIER, _DRAND48_INCREMENT, _DRAND48_MODULUS = 0x5DEECE66D, 0xB, 1 << 48
_DRAND48_INITIAL_STATE = 0x330E


def select_subset(
    data_dir: DataDir, count: int, method: SubsetMethod, *, per_speaker: bool
) -> DataDir:
    """Keep `count` utterances, in total or of each speaker. "speakers" keeps at least `count`."""
    if not per_speaker and count > len(data_dir.utt2spk):
        message = f"cannot select {count} utterances: there are only {len(data_dir.utt2spk)}"
        raise InputError(message, data_dir.path)
    if method == "speakers":
        return data_dir.select_speakers(_select_speakers(data_dir, count))
    lengths = _get_lengths(data_dir) if method == "shortest" else {}
    selected_ids: list[str] = []
    for ids in data_dir.spk2utt.values() if per_speaker else [sorted(data_dir.utt2spk)]:
        if method == "first":
            selected_ids += ids[:count]
        elif method == "last":
            selected_ids += ids[-count:]
        elif method == "shortest":
            selected_ids += sorted(ids, key=lengths.__getitem__)[:count]
        elif per_speaker:
            selected_ids += ids[:: max(1, len(ids) // count)][:count]
        else:
            selected_ids += (ids[index] for index in _iter_bisection_indices(0, len(ids), count))
    return data_dir.select_utterances(selected_ids)


def split_into_jobs(data_dir: DataDir, job_count: int, *, per_utterance: bool) -> list[list[str]]:
    """Return consecutive runs of utterance ids, of similar sizes, that keep speakers together."""
    utterance_ids = sorted(data_dir.utt2spk)
    groups: dict[str, list[str]] = {}
    for key in utterance_ids:
        groups.setdefault(key if per_utterance else data_dir.utt2spk[key], []).append(key)
    if not 1 <= job_count <= len(groups):
        unit = "utterances" if per_utterance else "speakers; --per-utt ignores the speakers"
        message = f"cannot make {job_count} parts from {len(groups)} {unit}"
        raise InputError(message, data_dir.path)
    members = list(groups.values())
    if per_utterance:
        parts = split_evenly(len(members), job_count)
    else:
        boundaries = _balance_boundaries([len(ids) for ids in members], job_count)
        parts = [slice(start, stop) for start, stop in itertools.pairwise(boundaries)]
    return [list(itertools.chain.from_iterable(members[part])) for part in parts]


def _balance_boundaries(sizes: Sequence[int], part_count: int) -> list[int]:
    """Start with equal numbers of groups, and move boundaries while that evens out neighbors."""
    offsets = list(itertools.accumulate(sizes, initial=0))
    boundaries = [math.ceil(index * len(sizes) / part_count) for index in range(part_count + 1)]

    def move_if_better(index: int, step: int) -> bool:
        outer_sum = offsets[boundaries[index - 1]] + offsets[boundaries[index + 1]]
        current_imbalance = abs(2 * offsets[boundaries[index]] - outer_sum)
        if abs(2 * offsets[boundaries[index] + step] - outer_sum) >= current_imbalance:
            return False
        boundaries[index] += step
        return True

    has_changed = True
    while has_changed:
        has_changed = False
        for part_index in range(part_count):
            if part_index < part_count - 1:
                has_changed |= move_if_better(part_index + 1, -1)
            if part_index > 0:
                has_changed |= move_if_better(part_index, 1)
    return boundaries


def _iter_bisection_indices(start: int, stop: int, count: int) -> Iterator[int]:
    """Yield `count` indices in [start, stop): half of them, rounded down, from the lower half."""
    if count == stop - start:
        yield from range(start, stop)
    elif count:
        middle = start + (stop - start) // 2
        yield from _iter_bisection_indices(start, middle, count // 2)
        yield from _iter_bisection_indices(middle, stop, count - count // 2)


def _select_speakers(data_dir: DataDir, utterance_count: int) -> Iterator[str]:
    """Yield speakers in the order of shuffle_list.pl, which sorts random numbers as strings."""
    sort_keys, state = {}, _DRAND48_INITIAL_STATE
    for speaker_id in data_dir.spk2utt:
        state = (state * _DRAND48_MULTIPLIER + _DRAND48_INCREMENT) % _DRAND48_MODULUS
        sort_keys[speaker_id] = f"{state / _DRAND48_MODULUS:.15g}"
    for speaker_id in sorted(sort_keys, key=sort_keys.__getitem__):
        if utterance_count <= 0:
            return
        yield speaker_id
        utterance_count -= len(data_dir.spk2utt[speaker_id])


def _get_lengths(data_dir: DataDir) -> dict[str, float]:
    table_name = "utt2num_frames" if "utt2num_frames" in data_dir.tables else "utt2dur"
    if table_name not in data_dir.tables:
        message = "--shortest needs utt2num_frames or utt2dur; run make_mfcc.py or get_utt2dur.py"
        raise InputError(message, data_dir.path)
    lengths = dict.fromkeys(data_dir.utt2spk, float("inf"))  # Skipped utterances have no length.
    for key, text in data_dir.tables[table_name].items():
        try:
            lengths[key] = float(text)
        except ValueError:
            message = f"the length {quote_text(text)} is not a number"
            raise data_dir.create_error(table_name, key, message) from None
    return lengths
