"""Enrolling one speaker from recordings, with the checks that warn about them."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from svkit.config import Channel
from svkit.data.audio_input import Audio
from svkit.data.utterance import compute_content_hash
from svkit.errors import NoDecision
from svkit.systems.speaker_store import open_store
from svkit.systems.trained_model import TrainedModel
from svkit.verifier.audio_encoding import encode_audio, format_no_speech_warning
from svkit.verifier.results import Enrolment
from svkit.workflows import enrollment_checks
from svkit.workflows.enrollment import (
    EncodedRecording,
    add_recordings,
    refresh_voiceprint,
    select_new_recordings,
)


class _EnrollmentAudio(NamedTuple):
    recordings: list[EncodedRecording]
    audio_hashes: list[bytes]  # By which a format 1 store knows a recording.
    warnings: list[str]


def enroll_speaker(
    model: TrainedModel,
    store_path: Path,
    speaker: str,
    audio: Sequence[Audio],
    *,
    channel: Channel | None,
    replace: bool,
) -> Enrolment:
    """Add one or more recordings to a speaker, in one transaction."""
    recordings, audio_hashes, warnings = _encode_enrollment_audio(model, audio, channel)
    with open_store(store_path, model.extractor_id, write=True) as store:
        if replace:
            store.remove_speaker(speaker)
        previous = store.get_speaker(speaker)
        if previous:
            previous = refresh_voiceprint(model, store, previous)
        enrolled = store.list_recordings(speaker)
        enrolled_hashes = {recording.content_hash for recording in enrolled}
        candidates = (
            recording
            for recording, audio_hash in zip(recordings, audio_hashes)
            if audio_hash not in enrolled_hashes
        )
        new_recordings = select_new_recordings(candidates, enrolled)
        record = previous
        if new_recordings:
            record, new_records = add_recordings(model, speaker, new_recordings, previous)
            store.put_speaker(record, new_records)
    assert record

    warnings += enrollment_checks.check_speech_duration(record.seconds)
    if new_recordings and previous:
        warnings += enrollment_checks.check_against_voiceprint(
            model, new_recordings, previous.voiceprint
        )
    warnings += enrollment_checks.check_consistency(model, new_recordings)
    if duplicate_count := len(recordings) - len(new_recordings):
        warnings.append(f"{duplicate_count} of the recordings are enrolled already, and count once")
    return Enrolment(speaker, record.seconds, record.recording_count, tuple(warnings))


def _encode_enrollment_audio(
    model: TrainedModel, audio: Sequence[Audio], channel: Channel | None
) -> _EnrollmentAudio:
    """Encode the recordings that hold speech. If none does, raise the first one's NoDecision."""
    encoded = _EnrollmentAudio([], [], [])
    errors = []
    for number, source in enumerate(audio, 1):
        try:
            recording, samples = encode_audio(model, source, channel, f"recording {number}")
        except NoDecision as error:
            errors.append(error)
            encoded.warnings.append(format_no_speech_warning(str(error.path)))
            continue
        encoded.recordings.append(recording)
        encoded.audio_hashes.append(compute_content_hash(samples, "audio"))
        encoded.warnings.extend(
            enrollment_checks.check_single_speaker(model, samples, recording.utterance_id)
        )
    if not encoded.recordings:
        raise errors[0]
    return encoded
