"""The audio of a data directory, as picklable descriptions that workers decode."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from svkit.arrays import Array
from svkit.config import AudioOptions
from svkit.data.data_dir import DataDir, Seconds, Segment
from svkit.data.unusable_utterances import UnusableKind, UnusableReason
from svkit.errors import InputError, raise_combined_errors
from svkit.io.ark import list_archive_files, make_entries_absolute
from svkit.io.audio import Recording, SegmentOutOfRangeError
from svkit.io.audio_channels import check_channel_index
from svkit.io.wav_scp import AudioSource, parse_audio_source

_MAX_REPORTED_COMMANDS = 20
_PREFERRED_BATCH_SIZE = 48
_MIN_BATCH_COUNT = 8
_MAX_BATCH_COUNT = 4000


class AudioSegment(NamedTuple):
    """The location of one utterance's samples."""

    utterance_id: str
    source: AudioSource
    segment: Segment


class Waveform(NamedTuple):
    """One channel of float32 samples on Kaldi's 16-bit scale."""

    samples: Array
    sample_rate: int

    @property
    def seconds(self) -> Seconds:
        return len(self.samples) / self.sample_rate


type SegmentDecoder = Callable[
    [Sequence[AudioSegment]], Iterable[tuple[AudioSegment, Waveform | UnusableReason]]
]


def locate_audio_segments(
    data_dir: DataDir, audio_options: AudioOptions
) -> dict[str, AudioSegment]:
    """Return the location of every utterance, sorted by utterance id."""
    sources = _parse_wav_scp(data_dir, audio_options)
    audio_segments = {}
    for utterance_id in sorted(data_dir.utt2spk):
        segment = data_dir.get_segment(utterance_id)
        if segment.channel is None and audio_options.channel is not None:
            segment = segment._replace(channel=audio_options.channel, is_default_channel=True)
        source = sources[segment.recording_id]
        audio_segments[utterance_id] = AudioSegment(utterance_id, source, segment)
    return audio_segments


def get_audio_root(audio_options: AudioOptions) -> str:
    """Return the absolute directory at which relative paths in wav.scp start."""
    return str((audio_options.audio_root or Path()).absolute())


def list_audio_files(audio_segments: Iterable[AudioSegment]) -> list[str]:
    """Return the files that the segments are read from, each once."""
    paths = (path for audio_segment in audio_segments for path in audio_segment.source.list_files())
    return list(dict.fromkeys(paths))


def list_referenced_files(data_dir: DataDir, audio_options: AudioOptions) -> list[str]:
    """Return the audio files of a directory, or its archives if it has no audio."""
    if "wav.scp" in data_dir.tables:
        return list_audio_files(locate_audio_segments(data_dir, audio_options).values())
    entries = make_entries_absolute(data_dir.tables[data_dir.archive_table_name])
    return list_archive_files(entries.values())


def batch_by_recording(audio_segments: Iterable[AudioSegment]) -> list[list[AudioSegment]]:
    """Group segments into one batch per job, keeping each recording's segments together."""
    segments_by_recording: dict[str, list[AudioSegment]] = {}
    for audio_segment in audio_segments:
        recording_id = audio_segment.segment.recording_id
        segments_by_recording.setdefault(recording_id, []).append(audio_segment)
    recording_count = len(segments_by_recording)
    batch_size = min(_PREFERRED_BATCH_SIZE, recording_count // _MIN_BATCH_COUNT)
    batch_size = max(batch_size, recording_count // _MAX_BATCH_COUNT, 1)
    batches: list[list[AudioSegment]] = []
    for recording_segments in segments_by_recording.values():
        if not batches or len(batches[-1]) >= batch_size:
            batches.append([])
        batches[-1] += recording_segments
    return batches


def decode_segments(
    audio_segments: Iterable[AudioSegment],
) -> Iterator[tuple[AudioSegment, Waveform | UnusableReason]]:
    """Yield each segment, in order, with its waveform or the reason that it has none."""
    return _read_segments(audio_segments, _read_waveform)


def measure_durations(
    audio_segments: Iterable[AudioSegment],
) -> dict[str, Seconds | UnusableReason]:
    """Return each utterance's duration, or the reason that it has none."""
    results = _read_segments(audio_segments, _read_duration)
    return {audio_segment.utterance_id: result for audio_segment, result in results}


def _parse_wav_scp(data_dir: DataDir, audio_options: AudioOptions) -> dict[str, AudioSource]:
    """Return each recording's source. One error lists the commands that are not allowed."""
    if "wav.scp" not in data_dir.tables:
        raise InputError("this step needs audio, and the directory has no wav.scp", data_dir.path)
    audio_root = get_audio_root(audio_options)
    sources = {}
    errors = []
    for recording_id, value in data_dir.tables["wav.scp"].items():
        try:
            sources[recording_id] = parse_audio_source(
                value, audio_root, allow_commands=audio_options.allow_commands
            )
        except InputError as error:
            errors.append(data_dir.create_error("wav.scp", recording_id, error.message))
    unreported_count = len(errors) - _MAX_REPORTED_COMMANDS
    advice = f"{unreported_count} more commands were refused." if unreported_count > 0 else ""
    raise_combined_errors(errors[:_MAX_REPORTED_COMMANDS], advice)
    return sources


def _read_waveform(recording: Recording, segment: Segment) -> Waveform:
    samples = recording.read_samples(segment.start, segment.end, segment.channel)
    return Waveform(samples, recording.sample_rate)


def _read_duration(recording: Recording, segment: Segment) -> Seconds:
    return recording.measure_duration(segment.start, segment.end)


def _check_segment_channel(recording: Recording, segment: Segment) -> None:
    if isinstance(segment.channel, int) and not segment.is_default_channel:
        try:
            check_channel_index(segment.channel, recording.channel_count)
        except InputError as error:
            raise SegmentOutOfRangeError(f"{segment.recording_id}: {error.message}") from None


def _read_segments[Result](
    audio_segments: Iterable[AudioSegment], read_segment: Callable[[Recording, Segment], Result]
) -> Iterator[tuple[AudioSegment, Result | UnusableReason]]:
    """Apply `read_segment` to each segment. Consecutive segments share one open recording."""
    for source, group in itertools.groupby(audio_segments, key=lambda item: item.source):
        try:
            recording = Recording(source)
        except InputError as error:
            reason = UnusableReason(UnusableKind.UNREADABLE, error.message)
            yield from zip(group, itertools.repeat(reason))
            continue
        with recording:
            for audio_segment in group:
                result: Result | UnusableReason
                try:
                    _check_segment_channel(recording, audio_segment.segment)
                    result = read_segment(recording, audio_segment.segment)
                except SegmentOutOfRangeError as error:
                    result = UnusableReason(UnusableKind.INVALID_SEGMENT, error.message)
                except InputError as error:
                    result = UnusableReason(UnusableKind.UNREADABLE, error.message)
                yield audio_segment, result
