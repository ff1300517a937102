"""Disk caches of audio, for work that reads the same utterances more than once."""

import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from svkit.arrays import Array, compute_hash64
from svkit.data.audio_segments import AudioSegment, Waveform, decode_segments
from svkit.data.unusable_utterances import UnusableReason
from svkit.data.utterance import Utterance
from svkit.runtime.atomic_write import write_bytes_atomically

# One number, and whether the samples are int16. Parsing an .npy header costs more than a read.
_HEADER = struct.Struct("dq")


@dataclass(frozen=True)
class AudioCache:
    """An existing directory of decoded waveforms, one file for each utterance."""

    directory: Path

    def decode_segments(
        self, segments: Sequence[AudioSegment]
    ) -> Iterator[tuple[AudioSegment, Waveform | UnusableReason]]:
        """Yield each segment's waveform in order, decoding only those that are not cached."""
        paths = [_get_path(self.directory, segment.utterance_id, "decoded") for segment in segments]
        is_cached = [path.exists() for path in paths]
        missing_segments = [segment for segment, cached in zip(segments, is_cached) if not cached]
        decoded = decode_segments(missing_segments)
        for segment, path, cached in zip(segments, paths, is_cached):
            if cached:
                samples, sample_rate = _read_samples(path)
                yield segment, Waveform(samples, int(sample_rate))
                continue
            _, result = next(decoded)
            if isinstance(result, Waveform):
                _write_samples(path, result.samples, result.sample_rate)
            yield segment, result


@dataclass(frozen=True)
class SpeechCache:
    """An existing directory of `utterance_ids`, as an audio model takes them after the VAD."""

    directory: Path
    utterance_ids: frozenset[str]

    def contains_utterance(self, utterance_id: str) -> bool:
        return utterance_id in self.utterance_ids and self._get_path(utterance_id).exists()

    def read_utterance(self, utterance_id: str) -> Utterance:
        samples, seconds = _read_samples(self._get_path(utterance_id))
        return Utterance(samples, utterance_id=utterance_id, seconds=seconds)

    def add_utterance(self, utterance: Utterance) -> None:
        """Store the utterance if it is one of `utterance_ids`."""
        if utterance.utterance_id in self.utterance_ids:
            path = self._get_path(utterance.utterance_id)
            _write_samples(path, utterance.values, utterance.seconds)

    def _get_path(self, utterance_id: str) -> Path:
        return _get_path(self.directory, utterance_id, "speech")


def _get_path(directory: Path, utterance_id: str, extension: str) -> Path:
    return directory / f"{compute_hash64(utterance_id.encode()):016x}.{extension}"


def _write_samples(path: Path, samples: Array, header_value: float) -> None:
    """Write the header and then the samples, as int16 where that is lossless."""
    pcm_samples = samples.astype(np.int16)
    is_pcm = np.array_equal(pcm_samples, samples)
    stored_samples = pcm_samples if is_pcm else samples.astype(np.float32, copy=False)
    write_bytes_atomically(path, _HEADER.pack(header_value, is_pcm) + stored_samples.tobytes())


def _read_samples(path: Path) -> tuple[Array, float]:
    content = path.read_bytes()
    header_value, is_pcm = _HEADER.unpack_from(content)
    samples = np.frombuffer(content, np.int16 if is_pcm else np.float32, offset=_HEADER.size)
    return samples.astype(np.float32), header_value
