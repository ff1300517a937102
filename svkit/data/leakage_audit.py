"""The leakage audit: dependencies between training, enrollment and test data that bias metrics."""

import os
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from svkit.arrays import Array
from svkit.config import AudioOptions
from svkit.data.audio_scan import UtteranceInfo, read_or_compute_scan
from svkit.data.audio_segments import locate_audio_segments
from svkit.data.data_dir import DataDir, Seconds
from svkit.data.enrollment_lists import EnrollmentList
from svkit.data.id_resolution import ResolvedTrials
from svkit.errors import InputError, format_id_list, quote_text
from svkit.runtime.parallel import Workers

_OVERLAP_TOLERANCE_SECONDS = 0.011  # Segment times are often rounded to 10 ms.
_MAX_FINGERPRINT_OCCURRENCES = 100  # A more frequent fingerprint is a tone or a jingle.
_MIN_MATCHING_FINGERPRINTS = 2


class FileSpan(NamedTuple):
    """The part of an audio file's channel that an utterance occupies."""

    channel_key: Hashable
    start: Seconds
    end: Seconds


@dataclass(frozen=True)
class FingerprintIndex:
    """A directory with its utterances' fingerprints and, if it has segments, their spans."""

    data_dir: DataDir
    utterance_infos: Mapping[str, UtteranceInfo]
    file_spans: Mapping[str, FileSpan]

    @classmethod
    def from_data_dir(
        cls, data_dir: DataDir, audio_options: AudioOptions, workers: Workers
    ) -> Self:
        utterance_infos = read_or_compute_scan(data_dir, audio_options, workers).usable
        file_spans = {}
        if "segments" in data_dir.tables and "wav.scp" in data_dir.tables:
            audio_segments = locate_audio_segments(data_dir, audio_options)
            for utterance_id, info in utterance_infos.items():
                _, source, segment = audio_segments[utterance_id]
                real_path = os.path.realpath(source.path) if source.path else ""
                channel_key = (real_path, source.offset, source.command, segment.channel)
                end = segment.start + info.seconds
                file_spans[utterance_id] = FileSpan(channel_key, segment.start, end)
        return cls(data_dir, utterance_infos, file_spans)


def find_leaks(
    resolved_trials: ResolvedTrials,
    enrollment_list: EnrollmentList,
    enrollment_index: FingerprintIndex,
    test_index: FingerprintIndex,
    training_indexes: Iterable[FingerprintIndex],
) -> list[InputError]:
    """Return an error for each kind of leak, and for labels that contradict utt2spk."""
    model_utterances = [enrollment_list[model_id] for model_id in resolved_trials.model_ids]
    speaker_ids = [_get_speaker_id(enrollment_index.data_dir, ids) for ids in model_utterances]
    speaker_ids += (
        _get_speaker_id(test_index.data_dir, [test_id]) for test_id in resolved_trials.test_ids
    )
    errors = resolved_trials.trials.find_label_conflicts(speaker_ids)
    errors += _check_enrolled_tests(resolved_trials, model_utterances, enrollment_index, test_index)
    enrolled_ids = {utterance_id for ids in model_utterances for utterance_id in ids}
    for index in training_indexes:
        if speaker_errors := list(_check_background_speakers(index.data_dir, speaker_ids)):
            errors += speaker_errors  # Any shared audio most likely has the same cause.
        else:
            errors += _check_background_audio(index, enrollment_index, enrolled_ids)
            errors += _check_background_audio(index, test_index, set(resolved_trials.test_ids))
    return errors


def find_shared_audio(first: FingerprintIndex, second: FingerprintIndex) -> set[tuple[str, str]]:
    """Return the pairs (id in `first`, id in `second`) of utterances that share samples."""
    return {
        *_match_fingerprints(first.utterance_infos, second.utterance_infos),
        *_find_overlapping_spans(first.file_spans, second.file_spans),
    }


def _get_speaker_id(data_dir: DataDir, utterance_ids: Sequence[str]) -> str | None:
    """Return the utterances' only speaker, or None if there are several or it is unknown."""
    speaker_ids = {data_dir.utt2spk[utterance_id] for utterance_id in utterance_ids}
    if len(speaker_ids) != 1:
        return None
    speaker_id = speaker_ids.pop()
    # Kaldi lists an utterance as its own speaker when the speaker is unknown.
    return None if speaker_id in utterance_ids else speaker_id


def _check_enrolled_tests(
    resolved_trials: ResolvedTrials,
    model_utterances: Sequence[Sequence[str]],
    enrollment_index: FingerprintIndex,
    test_index: FingerprintIndex,
) -> Iterator[InputError]:
    """Report the trials whose test shares audio with their model's enrollment."""
    model_codes: dict[str, list[int]] = {}
    for model_code, utterance_ids in enumerate(model_utterances):
        for utterance_id in utterance_ids:
            model_codes.setdefault(utterance_id, []).append(model_code)
    test_codes = {test_id: code for code, test_id in enumerate(resolved_trials.test_ids)}
    enrolled_id_by_pair_key = {
        model_code * len(resolved_trials.test_ids) + test_codes[test_id]: enrolled_id
        for enrolled_id, test_id in sorted(find_shared_audio(enrollment_index, test_index))
        if test_id in test_codes
        for model_code in model_codes.get(enrolled_id, ())
    }
    trials = resolved_trials.trials
    pair_keys = trials.compute_pair_keys()
    rows = np.flatnonzero(np.isin(pair_keys, list(enrolled_id_by_pair_key)))
    if len(rows) > 0:
        row = int(rows[0])
        message = (
            f"the test {quote_text(trials.tests[row])} repeats or overlaps"
            f" {quote_text(enrolled_id_by_pair_key[pair_keys[row]])}, on which its model"
            f" {quote_text(trials.models[row])} is enrolled; {len(rows)} trials are affected"
        )
        yield trials.create_error(row, message)


def _check_background_speakers(
    background_data: DataDir, trial_speaker_ids: Sequence[str | None]
) -> Iterator[InputError]:
    known_ids = {key for key, ids in background_data.spk2utt.items() if ids != [key]}
    shared_ids = sorted(known_ids.intersection(trial_speaker_ids))
    if shared_ids:
        message = (
            f"{len(shared_ids)} speakers of the trials are in the background:"
            f" {format_id_list(shared_ids)}\n"
            "  Remove them there; if they are other people, rename them with copy_data_dir.py."
        )
        first_utterance_id = background_data.spk2utt[shared_ids[0]][0]
        yield background_data.create_error("utt2spk", first_utterance_id, message)


def _check_background_audio(
    background_index: FingerprintIndex, trial_index: FingerprintIndex, used_ids: set[str]
) -> Iterator[InputError]:
    """Report the background utterances that share audio with `used_ids` of `trial_index`."""
    pairs = [
        (background_id, utterance_id)
        for background_id, utterance_id in find_shared_audio(background_index, trial_index)
        if utterance_id in used_ids
    ]
    if pairs:
        affected_count = len({background_id for background_id, _ in pairs})
        background_id, utterance_id = min(pairs)
        message = (
            f"{quote_text(background_id)} shares audio with {quote_text(utterance_id)} of"
            f" {trial_index.data_dir.path}; {affected_count} background utterances are affected"
        )
        yield background_index.data_dir.create_error("utt2spk", background_id, message)


def _match_fingerprints(
    first: Mapping[str, UtteranceInfo], second: Mapping[str, UtteranceInfo]
) -> Iterator[tuple[str, str]]:
    """Yield the pairs of utterances that are identical or have enough fingerprints in common."""
    if not first or not second:
        return
    queries, query_utterances = _concatenate_fingerprints(first)
    references, reference_utterances = _concatenate_fingerprints(second)
    is_whole_utterance = np.diff(query_utterances, prepend=-1) > 0

    # Join the two sets by binary search. Sorted queries keep the searches in the CPU cache.
    query_order, reference_order = np.argsort(queries), np.argsort(references)
    sorted_queries, sorted_references = queries[query_order], references[reference_order]
    match_starts = np.searchsorted(sorted_references, sorted_queries, side="left")
    match_counts = np.searchsorted(sorted_references, sorted_queries, side="right") - match_starts
    is_frequent = match_counts > _MAX_FINGERPRINT_OCCURRENCES
    match_counts[is_frequent & ~is_whole_utterance[query_order]] = 0

    # Expand each query's range of matches into one row per match.
    matched_queries = np.repeat(query_order, match_counts)
    first_rows = np.cumsum(match_counts) - match_counts
    row_offsets = np.repeat(match_starts - first_rows, match_counts)
    matched_references = reference_order[np.arange(len(matched_queries)) + row_offsets]

    match_keys = query_utterances[matched_queries] * len(second)
    match_keys += reference_utterances[matched_references]
    pair_keys, pair_indices = np.unique(match_keys, return_inverse=True)
    weights = np.where(is_whole_utterance[matched_queries], _MIN_MATCHING_FINGERPRINTS, 1)
    is_shared = np.bincount(pair_indices, weights) >= _MIN_MATCHING_FINGERPRINTS
    first_ids, second_ids = list(first), list(second)
    for pair_key in pair_keys[is_shared].tolist():
        first_index, second_index = divmod(pair_key, len(second))
        yield first_ids[first_index], second_ids[second_index]


def _concatenate_fingerprints(utterance_infos: Mapping[str, UtteranceInfo]) -> tuple[Array, Array]:
    """Return all fingerprints, and the index of the utterance that each belongs to."""
    fingerprints = [info.fingerprints for info in utterance_infos.values()]
    counts = [len(utterance_fingerprints) for utterance_fingerprints in fingerprints]
    return np.concatenate(fingerprints), np.repeat(np.arange(len(fingerprints)), counts)


class _Interval(NamedTuple):
    start: Seconds
    end: Seconds
    is_second: bool
    utterance_id: str


def _find_overlapping_spans(
    first: Mapping[str, FileSpan], second: Mapping[str, FileSpan]
) -> Iterator[tuple[str, str]]:
    """Yield the pairs that overlap in one file, including by too little for fingerprints."""
    intervals_by_channel: dict[Hashable, list[_Interval]] = {}
    for is_second, file_spans in ((False, first), (True, second)):
        for utterance_id, span in file_spans.items():
            interval = _Interval(span.start, span.end, is_second, utterance_id)
            intervals_by_channel.setdefault(span.channel_key, []).append(interval)
    for intervals in intervals_by_channel.values():
        open_intervals: list[_Interval] = []
        for interval in sorted(intervals):
            min_end = interval.start + _OVERLAP_TOLERANCE_SECONDS
            open_intervals = [other for other in open_intervals if other.end > min_end]
            for other in open_intervals:
                if interval.is_second and not other.is_second:
                    yield other.utterance_id, interval.utterance_id
                elif other.is_second and not interval.is_second:
                    yield interval.utterance_id, other.utterance_id
            open_intervals.append(interval)
