"""Decoding compressed audio, and the audio track of a video, to its end with PyAV."""

import io
import itertools
import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from typing import BinaryIO

import av
from av.container import InputContainer

from svkit.errors import InvalidAudioError
from svkit.io.decoded_audio import DecodedAudio

MAX_DECODED_BYTES = 8 << 30  # Six hours of stereo at 48 kHz, as float32.
# A playlist must not make FFmpeg open other files or URLs.
_CONTAINER_OPTIONS = {"protocol_whitelist": "none"}
# Tags between concatenated MP3 files, and the start of a broadcast, arrive as invalid packets.
_RESYNCHRONIZING_FORMATS = ("mp3", "mpegts", "mpeg")
_MAX_INVALID_PACKET_FRACTION = 0.1
# FFmpeg scales the duration of these to the file's size, but keeps the declared frame count.
_FRAME_COUNT_FORMATS = ("avi", "caf")
_PLACEHOLDER_FRAME_COUNT = 1 << 30
_MAX_MISSING_SECONDS = 0.5
_MAX_MISSING_FRACTION = 0.25
_ESTIMATED_SIZE_TOLERANCE = 0.02
_OPUS_SAMPLE_RATES = (8000, 12000, 16000, 24000, 48000)
# The GUID of ASF's File Properties object, its size and the file's id, and then the file's size.
_ASF_FILE_SIZE = re.compile(rb"(?s)\xa1\xdc\xab\x8c\x47\xa9\xcf\x11.{32}(.{8})")
_MAX_ASF_HEADER_BYTES = 1 << 20
_OGG_HEADER_BYTES = 27
_MAX_OGG_PAGE_BYTES = _OGG_HEADER_BYTES + 255 + 255 * 255


def decode_compressed_audio(file: BinaryIO, file_size: int, stack: ExitStack) -> DecodedAudio:
    """Return audio whose full scale is 1. `stack` closes it.

    Raises:
        InvalidAudioError: The message lacks the file's name.
    """
    with _open_container(file) as container:
        stream = container.streams.best("audio")
        if not isinstance(stream, av.AudioStream):
            raise InvalidAudioError("has no audio stream")
        if stream.codec_context is None:
            raise InvalidAudioError("has an audio codec that FFmpeg cannot decode")
        try:
            parts = list(_collect_parts(_decode_frames(container, stream, file_size), stack))
        except av.FFmpegError as error:
            raise InvalidAudioError(f"is corrupt or truncated: {error.strerror}") from None
        if container.format.name == "ogg":
            _check_last_ogg_page(file, file_size)
        elif container.format.name == "asf":
            _check_asf_size(file, file_size)
        if not parts:
            raise InvalidAudioError("contains no samples")
        sample_rate = min(part.sample_rate for part in parts)
        if stream.codec_context.name == "opus":
            sample_rate = _get_opus_sample_rate(stream.codec_context.extradata)
    return _join_parts(parts, sample_rate, stack)


def _open_container(file: BinaryIO) -> InputContainer:
    file.seek(0)
    header = file.read(1024)
    file.seek(0)
    # Without the file's name, FFmpeg cannot guess a headerless format from the extension.
    unnamed_file = file if isinstance(file, io.BytesIO) else io.FileIO(file.fileno(), closefd=False)
    try:
        return av.open(unnamed_file, "r", container_options=_CONTAINER_OPTIONS)
    except (av.FFmpegError, OSError, ValueError) as error:
        if header.startswith(b"NIST_1A") and b"shorten" in header:
            cause = "is SPHERE in a shorten coding that only sph2pipe decodes; convert it to WAV"
        elif header[4:8] == b"ftyp":
            cause = "is a truncated or corrupt M4A/MP4 file: its index is missing"
        else:
            reason = getattr(error, "strerror", error)
            cause = f"is not audio in a known format, or is truncated: {reason}"
        raise InvalidAudioError(cause) from None


def _decode_frames(
    container: InputContainer, stream: av.AudioStream, file_size: int
) -> Iterator[av.AudioFrame]:
    """Yield every frame of `stream`, and then check that the container ended where it declares."""
    declared_seconds = _get_declared_seconds(container)
    bit_rate = sum(s.codec_context.bit_rate or 0 for s in container.streams if s.codec_context)
    can_resynchronize = container.format.name in _RESYNCHRONIZING_FORMATS
    data_offset = None
    decoded_seconds = end_seconds = 0.0
    packet_count = invalid_packet_count = 0
    for packet in container.demux():
        if data_offset is None:
            data_offset = packet.pos or 0
        # The declared duration covers all streams, and a video may outlast its audio.
        timestamp = packet.dts if packet.pts is None else packet.pts
        if timestamp is not None and packet.time_base:
            packet_end = (timestamp + (packet.duration or 0)) * float(packet.time_base)
            end_seconds = max(end_seconds, packet_end)
        if packet.is_corrupt and "mp4" in container.format.name:
            raise InvalidAudioError(f"is truncated after {decoded_seconds:.1f} s")
        if packet.stream_index != stream.index:
            continue
        packet_count += 1
        try:
            frames = stream.decode(packet)
        except av.FFmpegError:
            if not can_resynchronize:
                raise
            invalid_packet_count += 1
            continue
        for frame in frames:
            decoded_seconds += frame.samples / frame.sample_rate
            yield frame

    if invalid_packet_count > max(1, _MAX_INVALID_PACKET_FRACTION * packet_count):
        raise InvalidAudioError(
            f"is corrupt: {invalid_packet_count} of {packet_count} packets cannot be decoded"
        )
    # Where no header has a duration, FFmpeg estimates one as the size over the first bit rate.
    data_size = file_size - (data_offset or 0)
    size_difference = abs(declared_seconds * bit_rate / 8 - data_size)
    is_estimate = size_difference < _ESTIMATED_SIZE_TOLERANCE * data_size
    actual_seconds = max(decoded_seconds, end_seconds)
    tolerance = min(_MAX_MISSING_SECONDS, _MAX_MISSING_FRACTION * declared_seconds)
    if not is_estimate and actual_seconds < declared_seconds - tolerance:
        raise InvalidAudioError(
            f"is truncated: it has {actual_seconds:.1f} s of the {declared_seconds:.1f} s"
            " that its header declares"
        )


def _get_declared_seconds(container: InputContainer) -> float:
    durations = [(container.duration or 0) / av.time_base]
    if container.format.name in _FRAME_COUNT_FORMATS:
        for stream in container.streams:
            if stream.frames >= _PLACEHOLDER_FRAME_COUNT:
                return 0
            durations.append(stream.frames * float(stream.time_base or 0))
    return max(durations)


def _collect_parts(frames: Iterable[av.AudioFrame], stack: ExitStack) -> Iterator[DecodedAudio]:
    """Yield the audio of each run of frames that share one format."""
    total_bytes = 0
    for (sample_rate, channel_count, _), run in itertools.groupby(frames, _get_frame_format):
        converter = av.AudioResampler(format="flt")
        part = stack.enter_context(closing(DecodedAudio(sample_rate, channel_count)))
        for frame in itertools.chain(run, [None]):  # None flushes the converter.
            for converted_frame in converter.resample(frame):
                samples = converted_frame.to_ndarray()
                part.append_samples(samples)
                total_bytes += samples.nbytes
            if total_bytes > MAX_DECODED_BYTES:
                raise InvalidAudioError(
                    f"decodes to more than the limit of {MAX_DECODED_BYTES >> 30} GiB;"
                    " convert it to FLAC, which is read in segments"
                )
        yield part


def _get_frame_format(frame: av.AudioFrame) -> tuple[int, int, str]:
    return frame.sample_rate, frame.layout.nb_channels, frame.format.name


def _join_parts(parts: list[DecodedAudio], sample_rate: int, stack: ExitStack) -> DecodedAudio:
    """Concatenate the parts at `sample_rate`."""
    if len(parts) == 1 and parts[0].sample_rate == sample_rate:
        return parts[0]
    channel_count = max(part.channel_count for part in parts)
    joined = stack.enter_context(closing(DecodedAudio(sample_rate, channel_count)))
    for part in parts:
        if part.channel_count not in (1, channel_count):
            raise InvalidAudioError(
                f"changes between {part.channel_count} and {channel_count} channels"
            )
        joined.append_converted(part)
        part.close()
    return joined


def _get_opus_sample_rate(opus_header: bytes | None) -> int:
    """Return the Opus rate that covers the encoder's input. FFmpeg always decodes at 48 kHz."""
    highest_rate = _OPUS_SAMPLE_RATES[-1]
    input_rate = int.from_bytes((opus_header or b"")[12:16], "little") or highest_rate
    return next((rate for rate in _OPUS_SAMPLE_RATES if rate >= input_rate), highest_rate)


def _check_last_ogg_page(file: BinaryIO, file_size: int) -> None:
    """Ogg declares no duration, so only an incomplete last page shows a truncation."""
    file.seek(max(0, file_size - _MAX_OGG_PAGE_BYTES))
    tail = file.read()
    page = tail[max(0, tail.rfind(b"OggS\0")) :]
    segment_count = int.from_bytes(page[_OGG_HEADER_BYTES - 1 : _OGG_HEADER_BYTES])
    segment_sizes = page[_OGG_HEADER_BYTES : _OGG_HEADER_BYTES + segment_count]
    if len(page) < _OGG_HEADER_BYTES + segment_count + sum(segment_sizes):
        raise InvalidAudioError("is truncated: its last Ogg page is incomplete")


def _check_asf_size(file: BinaryIO, file_size: int) -> None:
    """FFmpeg discards the declared duration of a WMA file that is shorter than it declares."""
    file.seek(0)
    match = _ASF_FILE_SIZE.search(file.read(_MAX_ASF_HEADER_BYTES))
    declared_size = int.from_bytes(match[1], "little") if match else 0
    if declared_size > file_size:
        raise InvalidAudioError(f"is truncated: it has {file_size} of {declared_size} bytes")
