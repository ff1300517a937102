"""Decoding audio files to mono samples on Kaldi's 16-bit scale."""

import io
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO, NamedTuple, Self

import numpy as np
import soundfile

from svkit.arrays import Array
from svkit.config import Channel
from svkit.errors import InvalidAudioError
from svkit.io.audio_channels import FULL_SCALE as FULL_SCALE
from svkit.io.audio_channels import convert_to_mono_samples, find_signal_channel
from svkit.io.pcm_audio import open_pcm_audio
from svkit.io.wav_scp import AudioSource

MAX_UTTERANCE_HOURS = 4  # A recording that is divided into segments may be longer.
MIN_SAMPLE_RATE = 4000
MAX_SAMPLE_RATE = 768_000
_MAX_OVERSHOOT_SECONDS = 0.5  # Kaldi lets a segment extend this far past the end.


class SegmentOutOfRangeError(InvalidAudioError):
    """A segment lies outside its recording, which is itself valid."""


class _DecodingError(InvalidAudioError):
    """A range of samples cannot be decoded. The message already names the recording."""


class AudioBuffer(NamedTuple):
    """The content of an audio file, in memory."""

    content: bytes
    display_name: str

    def open(self) -> BinaryIO:
        return io.BytesIO(self.content)


class Recording:
    """A context manager for an open recording, from which any number of segments can be read.

    PCM and FLAC are read on demand. Any other format is decoded to a temporary file when it is
    opened, since its header only estimates the duration and its seeking is not sample-accurate.
    """

    sample_rate: int
    sample_count: int
    channel_count: int

    def __init__(self, source: AudioSource | AudioBuffer) -> None:
        self._display_name = source.display_name
        with ExitStack() as stack:
            file = stack.enter_context(source.open())
            try:
                self._open_decoder(file, stack)
            except InvalidAudioError as error:
                raise InvalidAudioError(f"{self._display_name} {error.message}") from None
            self._exit_stack = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._exit_stack.close()

    def get_sample_range(self, start: float = 0, end: float = -1) -> tuple[int, int]:
        """Convert times in seconds to (first, stop) sample indices. A negative `end` means all."""
        duration = self.sample_count / self.sample_rate
        if start >= duration or end > duration + _MAX_OVERSHOOT_SECONDS:
            raise SegmentOutOfRangeError(
                f"the segment from {start:g} s to {end:g} s is outside {self._display_name},"
                f" which lasts {duration:.3f} s"
            )
        first_index = round(start * self.sample_rate)
        stop_index = self.sample_count
        if end >= 0:
            stop_index = min(round(end * self.sample_rate), stop_index)
        if stop_index - first_index > MAX_UTTERANCE_HOURS * 3600 * self.sample_rate:
            raise InvalidAudioError(
                f"{self._display_name} is longer than the limit of {MAX_UTTERANCE_HOURS} hours"
                " for one utterance; split it into shorter segments"
            )
        return first_index, stop_index

    def measure_duration(self, start: float = 0, end: float = -1) -> float:
        """Return the seconds that `read_samples` would return, by decoding only the last sample."""
        first_index, stop_index = self.get_sample_range(start, end)
        if stop_index > first_index:
            self._decode_range(stop_index - 1, stop_index)
        return (stop_index - first_index) / self.sample_rate

    def read_samples(
        self, start: float = 0, end: float = -1, channel: Channel | None = None
    ) -> Array:
        """Return the float32 samples of `channel` from `start` to `end` seconds."""
        audio = self._decode_range(*self.get_sample_range(start, end))
        with self._name_errors():
            return convert_to_mono_samples(audio, channel)

    def iter_sample_parts(self, parts: Sequence[slice], channel: Channel | None) -> Iterator[Array]:
        """Yield the samples of each range of indices, all from the same channel."""
        if channel is None and self.channel_count > 1 and len(parts) > 1:
            with self._name_errors():
                channel = find_signal_channel(self._decode_range(p.start, p.stop) for p in parts)
        for part in parts:
            with self._name_errors():
                samples = convert_to_mono_samples(
                    self._decode_range(part.start, part.stop), channel
                )
            yield samples

    @contextmanager
    def _name_errors(self) -> Iterator[None]:
        try:
            yield
        except _DecodingError:
            raise
        except InvalidAudioError as error:
            raise InvalidAudioError(f"{self._display_name}: {error.message}") from None

    def _open_decoder(self, file: BinaryIO, stack: ExitStack) -> None:
        file_size = file.seek(0, io.SEEK_END)
        if not file_size:
            raise InvalidAudioError("is empty")
        file.seek(0)
        self._sound_file = open_pcm_audio(file, file_size)
        if self._sound_file is None:
            from svkit.io.compressed_audio import decode_compressed_audio  # PyAV loads slowly.

            self._decoded_audio = decode_compressed_audio(file, file_size, stack)
            self.sample_rate = self._decoded_audio.sample_rate
            self.sample_count = self._decoded_audio.sample_count
            self.channel_count = self._decoded_audio.channel_count
        else:
            stack.enter_context(self._sound_file)
            self._next_index = 0
            self.sample_rate = self._sound_file.samplerate
            self.sample_count = self._sound_file.frames
            self.channel_count = self._sound_file.channels
        if not self.sample_count:
            raise InvalidAudioError("contains no samples")
        if not MIN_SAMPLE_RATE <= self.sample_rate <= MAX_SAMPLE_RATE:
            raise InvalidAudioError(
                f"is sampled at {self.sample_rate} Hz,"
                f" outside the limits of {MIN_SAMPLE_RATE} to {MAX_SAMPLE_RATE} Hz"
            )

    def _decode_range(self, first_index: int, stop_index: int) -> Array:
        if self._sound_file is None:
            return self._decoded_audio.read_range(first_index, stop_index)
        dtype = "int16" if self._sound_file.subtype == "PCM_16" else "float32"
        is_positioned = first_index == self._next_index
        self._next_index = -1  # Unknown, if the read fails.
        try:
            if not is_positioned:
                self._sound_file.seek(first_index)
            audio: Array = self._sound_file.read(stop_index - first_index, dtype)
        except soundfile.LibsndfileError as error:
            message = f"{self._display_name} is corrupt or truncated: {error.error_string}"
            raise _DecodingError(message) from None
        if len(audio) < stop_index - first_index:
            raise _DecodingError(f"{self._display_name} is truncated")
        self._next_index = stop_index
        return audio


def resample_audio(
    samples: Array, sample_rate: int, target_sample_rate: int, min_sample_rate: int | None = None
) -> Array:
    """Resample. Upsampling leaves part of the model's band empty, so it needs `min_sample_rate`."""
    min_sample_rate = min_sample_rate or target_sample_rate
    if sample_rate < min_sample_rate:
        raise InvalidAudioError(
            f"the audio is sampled at {sample_rate} Hz, below the model's {min_sample_rate} Hz"
        )
    if sample_rate == target_sample_rate:
        return samples
    import soxr

    resampled: Array = soxr.resample(samples, sample_rate, target_sample_rate)
    return resampled


def write_audio(path: Path, samples: Array, sample_rate: int) -> None:
    """Write samples on the 16-bit scale as 16-bit WAV, which Kaldi can read."""
    path.parent.mkdir(parents=True, exist_ok=True)
    pcm_samples = np.clip(np.rint(samples), -FULL_SCALE, FULL_SCALE - 1).astype(np.int16)
    # Python writes the file, because libsndfile reports a full disk only as "System error".
    buffer = io.BytesIO()
    soundfile.write(buffer, pcm_samples, sample_rate, format="WAV")
    path.write_bytes(buffer.getbuffer())
