"""Splitting a corpus into background, enrollment and test data that share no session."""

import functools
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from svkit.arrays import group_indices, shuffle_items
from svkit.config import AudioOptions
from svkit.data.audio_scan import DEFAULT_FRAMES_PER_SECOND, UtteranceInfo, compute_default_vad
from svkit.data.audio_segments import (
    AudioSegment,
    batch_by_recording,
    decode_segments,
    locate_audio_segments,
)
from svkit.data.chunking import find_chunk_starts
from svkit.data.data_dir import DataDir, Seconds
from svkit.data.unusable_utterances import UnusableReason
from svkit.errors import InputError
from svkit.io.tables import Table
from svkit.runtime.parallel import Workers, run_jobs

type Session = list[str]  # The ids of the utterances that were recorded together.

_MIN_BACKGROUND_SPEAKERS = 5
_MIN_TEST_SPEAKERS = 2


class CorpusSplit(NamedTuple):
    background: DataDir
    enrollment: DataDir
    test: DataDir


def get_session_id(data_dir: DataDir, utterance_id: str) -> str:
    """Return the utterance's entry in utt2reco, or else its audio file."""
    if session_id := data_dir.tables.get("utt2reco", {}).get(utterance_id):
        return session_id
    recording_id = data_dir.get_recording_id(utterance_id)
    return data_dir.tables.get("wav.scp", {}).get(recording_id, recording_id)


def group_by_session(data_dir: DataDir, utterance_ids: Iterable[str]) -> list[Session]:
    """Group utterances by session, keeping their order."""
    sessions: dict[str, Session] = {}
    for utterance_id in utterance_ids:
        sessions.setdefault(get_session_id(data_dir, utterance_id), []).append(utterance_id)
    return list(sessions.values())


def find_duplicate_utterances(
    utterance_infos: Mapping[str, UtteranceInfo], utt2spk: Mapping[str, str]
) -> set[str]:
    """Return all but the first of identical utterances, or all if their speakers differ."""
    ids_by_content: dict[int, list[str]] = {}
    for utterance_id in sorted(utt2spk):
        content_hash = int(utterance_infos[utterance_id].fingerprints[0])
        ids_by_content.setdefault(content_hash, []).append(utterance_id)
    duplicate_ids: set[str] = set()
    for utterance_ids in ids_by_content.values():
        speaker_ids = {utt2spk[utterance_id] for utterance_id in utterance_ids}
        duplicate_ids.update(utterance_ids[1:] if len(speaker_ids) == 1 else utterance_ids)
    return duplicate_ids


def select_by_duration(
    sessions: Sequence[Session],
    utterance_infos: Mapping[str, UtteranceInfo],
    target_seconds: Seconds,
) -> list[str]:
    """Return the utterances of the first sessions whose total duration is nearest the target.

    At least one session is selected. The last is never selected unless it is the only one.
    """
    candidates = sessions[:-1] or sessions
    totals = np.cumsum([_sum_durations(session, utterance_infos) for session in candidates])
    session_count = 1 + int(np.abs(totals - target_seconds).argmin())
    return [utterance_id for session in sessions[:session_count] for utterance_id in session]


def cut_test_chunks(
    data_dir: DataDir, chunk_seconds: Seconds, audio_options: AudioOptions, workers: Workers
) -> DataDir:
    """Cut utterances into chunks of equal duration that start with speech and are half speech."""
    audio_segments = locate_audio_segments(data_dir, audio_options)
    job = functools.partial(_find_chunk_offsets, chunk_seconds)
    batches = batch_by_recording(audio_segments.values())
    segments, utt2spk = {}, {}
    for offsets_by_utterance in run_jobs(workers, job, batches, "cutting tests"):
        for utterance_id, offsets in offsets_by_utterance.items():
            segment = audio_segments[utterance_id].segment
            for chunk_index, offset in enumerate(offsets):
                chunk_id = f"{utterance_id}-{chunk_index:02d}"
                start = segment.start + offset
                segments[chunk_id] = str(segment._replace(start=start, end=start + chunk_seconds))
                utt2spk[chunk_id] = data_dir.utt2spk[utterance_id]
    if not utt2spk:
        message = f"no recording has {chunk_seconds:g} s of speech to test on"
        raise InputError(message, data_dir.path)
    tables: dict[str, Table] = {
        table_name: data_dir.tables[table_name]
        for table_name in ("wav.scp", "spk2gender")
        if table_name in data_dir.tables
    }
    tables |= {"segments": segments, "utt2spk": utt2spk}
    return DataDir(data_dir.path, tables).select_utterances(utt2spk)


def split_corpus(
    data_dir: DataDir,
    utterance_infos: Mapping[str, UtteranceInfo],
    enrollment_seconds: Seconds,
    rng: np.random.Generator,
) -> CorpusSplit:
    """Assign speakers to the background or the test, and test speakers' sessions to either side.

    A test speaker enrolls on about `enrollment_seconds`, or half its speech if that is less.
    """
    utt2spk = data_dir.utt2spk
    sessions = group_by_session(data_dir, sorted(utt2spk))
    sessions_by_speaker: dict[str, list[Session]] = {}
    for session in sessions:
        for speaker_id in dict.fromkeys(utt2spk[utterance_id] for utterance_id in session):
            sessions_by_speaker.setdefault(speaker_id, []).append(session)
    speaker_groups = find_connected_speakers(sessions, utt2spk)
    test_speaker_ids = _select_test_speakers(data_dir, speaker_groups, sessions_by_speaker, rng)

    is_enrollment: dict[str, bool] = {}  # By utterance id; constant within a session.
    for speaker_id in test_speaker_ids:
        unassigned_sessions = [
            session
            for session in shuffle_items(sessions_by_speaker[speaker_id], rng)
            if session[0] not in is_enrollment
        ]
        if not unassigned_sessions:
            continue
        speaker_turns = [
            [utterance_id for utterance_id in session if utt2spk[utterance_id] == speaker_id]
            for session in unassigned_sessions
        ]
        total_seconds = _sum_durations(data_dir.spk2utt[speaker_id], utterance_infos)
        target_seconds = min(enrollment_seconds, total_seconds / 2)
        enrolled_ids = set(select_by_duration(speaker_turns, utterance_infos, target_seconds))
        for session, turns in zip(unassigned_sessions, speaker_turns):
            is_enrollment |= dict.fromkeys(session, turns[0] in enrolled_ids)

    return CorpusSplit(
        data_dir.select_speakers(sessions_by_speaker.keys() - test_speaker_ids),
        data_dir.select_utterances(
            key for key, is_enrolled in is_enrollment.items() if is_enrolled
        ),
        data_dir.select_utterances(
            key for key, is_enrolled in is_enrollment.items() if not is_enrolled
        ),
    )


def find_connected_speakers(
    sessions: Sequence[Session], utt2spk: Mapping[str, str]
) -> list[list[str]]:
    """Return the groups of speakers that share sessions, directly or through other speakers.

    The groups are sorted by their first speaker id, and each is in breadth-first order from it.
    """
    speaker_ids = sorted(set(utt2spk.values()))
    index_by_speaker = {speaker_id: index for index, speaker_id in enumerate(speaker_ids)}
    memberships = {
        (index_by_speaker[utt2spk[utterance_id]], session_index)
        for session_index, session in enumerate(sessions)
        for utterance_id in session
    }
    if len(memberships) == len(sessions):  # No session is shared, so avoid importing SciPy.
        return [[speaker_id] for speaker_id in speaker_ids]

    from scipy.sparse import csgraph, csr_array

    # The extra last node becomes a root, so that one search traverses every component.
    root = len(speaker_ids)
    incidence = csr_array(
        (np.ones(len(memberships)), tuple(np.array(list(memberships)).T)),
        shape=(root + 1, len(sessions)),
    )
    graph = incidence @ incidence.T
    _, labels = csgraph.connected_components(graph[:root, :root], directed=False)
    _, first_speakers = np.unique(labels, return_index=True)
    root_edges = (np.full_like(first_speakers, root), first_speakers)
    graph += csr_array((np.ones(len(first_speakers)), root_edges), shape=graph.shape)
    graph.sort_indices()
    search_order = csgraph.breadth_first_order(graph, root, return_predecessors=False)[1:]
    return sorted(
        [speaker_ids[index] for index in search_order[positions]]
        for positions in group_indices(labels[search_order], len(first_speakers))
    )


def _select_test_speakers(
    data_dir: DataDir,
    speaker_groups: Sequence[list[str]],
    sessions_by_speaker: Mapping[str, Sequence[Session]],
    rng: np.random.Generator,
) -> list[str]:
    """Select about half the groups, among those with a speaker who has several sessions."""
    spk2gender = data_dir.tables.get("spk2gender", {})
    groups = shuffle_items(speaker_groups, rng)
    groups.sort(key=lambda group: spk2gender.get(group[0], ""))
    testable_groups = [
        group
        for group in groups
        if any(len(sessions_by_speaker[speaker_id]) > 1 for speaker_id in group)
    ]
    candidate_groups = testable_groups
    if 2 * len(testable_groups) > len(groups):
        # Alternating over groups sorted by sex gives both sides the same proportion of sexes.
        candidate_groups = testable_groups[1::2]
    speaker_count = len(sessions_by_speaker)
    test_speaker_ids: list[str] = []
    for group in candidate_groups:
        if speaker_count - len(test_speaker_ids) - len(group) >= _MIN_BACKGROUND_SPEAKERS:
            test_speaker_ids += group
    if len(test_speaker_ids) < _MIN_TEST_SPEAKERS:
        raise InputError(
            f"a split needs {_MIN_BACKGROUND_SPEAKERS} background speakers and"
            f" {_MIN_TEST_SPEAKERS} others with two recordings each;"
            f" {sum(map(len, testable_groups))} of these {speaker_count} have two or more",
            data_dir.path,
        )
    return test_speaker_ids


def _sum_durations(
    utterance_ids: Iterable[str], utterance_infos: Mapping[str, UtteranceInfo]
) -> Seconds:
    """Return the total duration. An embedding has none, and counts as one second."""
    return sum(utterance_infos[utterance_id].seconds or 1 for utterance_id in utterance_ids)


def _find_chunk_offsets(
    chunk_seconds: Seconds, audio_segments: Sequence[AudioSegment]
) -> dict[str, list[Seconds]]:
    """Return the start times of each readable utterance's chunks, relative to the utterance."""
    # The tolerance keeps a rounding error, as in 1.1 * 100, from adding a frame.
    chunk_length = math.ceil(chunk_seconds * DEFAULT_FRAMES_PER_SECOND - 1e-6)
    offsets_by_utterance = {}
    for audio_segment, waveform in decode_segments(audio_segments):
        if not isinstance(waveform, UnusableReason):
            start_frames = find_chunk_starts(compute_default_vad(waveform).tolist(), chunk_length)
            offsets = [frame / DEFAULT_FRAMES_PER_SECOND for frame in start_frames]
            offsets_by_utterance[audio_segment.utterance_id] = offsets
    return offsets_by_utterance
