"""Building and reading voiceprints. enroll.py and the verifier share this code."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from svkit.arrays import Array, compute_hash64, create_rng
from svkit.data.utterance import Utterance, compute_content_hash
from svkit.systems.records import RecordingRecord, SpeakerRecord
from svkit.systems.speaker_store import StoreTransaction
from svkit.systems.trained_model import TrainedModel
from svkit.workflows.acoustic_conditions import measure_condition

_MIN_CONDITION_WEIGHT = 0.01  # Seconds.


class EncodedRecording(NamedTuple):
    """What enrollment keeps of one utterance."""

    utterance_id: str
    content_hash: bytes
    seconds: float
    condition: Array | None
    representation: Any


class SpeakerUpdate(NamedTuple):
    """The arguments of `StoreTransaction.put_speaker`."""

    speaker: SpeakerRecord
    new_recordings: list[RecordingRecord]


def encode_recordings(
    model: TrainedModel, utterances: Iterable[Utterance], *, measure_conditions: bool = True
) -> list[EncodedRecording]:
    """Encode utterances as they are loaded, without keeping their audio, and merge their parts."""
    descriptions: list[tuple[str, bytes, float, Array | None]] = []
    first_part_indices = []

    def iter_described_utterances() -> Iterator[Utterance]:
        for index, utterance in enumerate(utterances):
            if not utterance.is_continuation:
                first_part_indices.append(index)
            content_hash = compute_content_hash(utterance.values, model.input_spec.kind)
            condition = None
            if measure_conditions and model.condition_profile:
                condition = measure_condition(utterance, model.input_spec)
            descriptions.append(
                (utterance.utterance_id, content_hash, utterance.seconds, condition)
            )
            yield utterance

    representations = model.system.encode_utterances(iter_described_utterances())
    parts = [
        EncodedRecording(*description, representation)
        for description, representation in zip(descriptions, representations)
    ]
    boundaries = itertools.pairwise([*first_part_indices, len(parts)])
    return [_merge_parts(model, parts[start:stop]) for start, stop in boundaries]


def select_new_recordings(
    recordings: Iterable[EncodedRecording], enrolled: Iterable[RecordingRecord] = ()
) -> list[EncodedRecording]:
    """Drop the recordings that repeat an earlier one or one of `enrolled`."""
    known_hashes = {recording.content_hash for recording in enrolled}
    new_recordings = []
    for recording in recordings:
        if recording.content_hash not in known_hashes:
            known_hashes.add(recording.content_hash)
            new_recordings.append(recording)
    return new_recordings


def add_recordings(
    model: TrainedModel,
    name: str,
    recordings: Sequence[EncodedRecording],
    previous: SpeakerRecord | None = None,
    seed_name: str | None = None,
) -> SpeakerUpdate:
    """Return the speaker `name` with `recordings` added.

    Args:
        model: The model that encoded the recordings.
        name: The speaker's name.
        recordings: One or more recordings that are not enrolled yet.
        previous: The speaker so far, from `refresh_voiceprint`; None for a new speaker.
        seed_name: Seeds the initialization of a speaker GMM instead of `name`.
    """
    system = model.system
    representations = [recording.representation for recording in recordings]
    rng = create_rng(model.input_spec.seed, seed_name or name)
    seconds = sum(recording.seconds for recording in recordings)
    recording_count = len(recordings)
    previous_voiceprint: Array | None = None
    if previous:
        seconds += previous.seconds
        recording_count += previous.recording_count
        previous_voiceprint = previous.voiceprint
    voiceprint = system.update_voiceprint(representations, previous_voiceprint, rng)
    condition = _average_conditions([*recordings, previous] if previous else recordings)
    speaker = SpeakerRecord(
        name, round(seconds, 2), recording_count, voiceprint, model.scorer_id, condition
    )
    records = [
        RecordingRecord(recording.content_hash, system.get_raw_embedding(recording.representation))
        for recording in recordings
    ]
    return SpeakerUpdate(speaker, records)


def refresh_voiceprint(
    model: TrainedModel, store: StoreTransaction, speaker: SpeakerRecord
) -> SpeakerRecord:
    """Return `speaker` with a voiceprint for the model's scorer, rebuilding it if necessary."""
    if speaker.scorer_id == model.scorer_id:
        return speaker
    voiceprint = model.system.rebuild_voiceprint(speaker, store.list_recordings(speaker.name))
    return speaker._replace(voiceprint=voiceprint, scorer_id=model.scorer_id)


def iter_current_speakers(model: TrainedModel, store: StoreTransaction) -> Iterator[SpeakerRecord]:
    """Yield every speaker in order of name, with a voiceprint for the model's scorer."""
    return (refresh_voiceprint(model, store, speaker) for speaker in store.iter_speakers())


def _merge_parts(model: TrainedModel, parts: Sequence[EncodedRecording]) -> EncodedRecording:
    if len(parts) == 1:
        return parts[0]
    seconds = np.array([part.seconds for part in parts])
    return EncodedRecording(
        parts[0].utterance_id,
        compute_hash64(b"".join(part.content_hash for part in parts)).to_bytes(8),
        float(seconds.sum()),
        _average_conditions(parts),
        model.system.merge_representations([part.representation for part in parts], seconds),
    )


def _average_conditions(parts: Sequence[EncodedRecording | SpeakerRecord]) -> Array | None:
    conditions = [part.condition for part in parts if part.condition is not None]
    if len(conditions) < len(parts):
        return None
    weights = [max(part.seconds, _MIN_CONDITION_WEIGHT) for part in parts]
    return np.asarray(np.average(conditions, axis=0, weights=weights))
