"""Opening PCM and FLAC audio with libsndfile, which seeks to the exact sample."""

import io
import re
from typing import BinaryIO

import soundfile

from svkit.errors import InvalidAudioError

_SAMPLE_BYTES_BY_SUBTYPE = {
    "PCM_S8": 1,
    "PCM_U8": 1,
    "ULAW": 1,
    "ALAW": 1,
    "PCM_16": 2,
    "PCM_24": 3,
    "PCM_32": 4,
    "FLOAT": 4,
    "DOUBLE": 8,
}
_DEFAULT_ENDIAN_BY_FORMAT = {"WAV": "LITTLE", "WAVEX": "LITTLE", "RF64": "LITTLE", "AIFF": "BIG"}
# libsndfile would open MP3 and Ogg too, and its MP3 decoder prints to standard error.
_COMPRESSED_SIGNATURES = (b"ID3", b"\xff", b"OggS")
_UNKNOWN_SAMPLE_COUNT = 1 << 62  # A FLAC file that was written to a pipe reports at least this.
# Encoders that write to a pipe declare a 32-bit data size in this range.
_PLACEHOLDER_SIZES = range(0x7F000000, 1 << 32)
# libsndfile accepts a truncated file, and reports the missing bytes only in its log.
_DATA_SIZE_MISMATCH = re.compile(r"(?:data|SSND|Data Size) *: (\d+) \(should be (\d+)\)")
_FILE_SIZE_MISMATCH = re.compile(r"(?:riff|Riff size) *: (\d+) \(should be (\d+)\)")
_SPHERE_SAMPLE_COUNT = re.compile(rb"sample_count -i (\d+)")
_FLAC_HEADER = b"fLaC\0\0\0\x22"
_MAX_SEARCHED_BYTES = 16 << 20  # Bounds the cost of reading one segment of a long recording.
_CHUNK_ID = re.compile(rb"[\w ]{4}")
_TAG_SIGNATURES = (b"ID3", b"TAG", b"APETAGEX")
_MAX_IGNORED_TRAILING_SECONDS = 0.05


def open_pcm_audio(file: BinaryIO, file_size: int) -> soundfile.SoundFile | None:
    """Return a reader of all the samples in `file`, or None if it needs another decoder.

    Raises:
        InvalidAudioError: The file is truncated. The message lacks the file's name.
    """
    header = file.read(8)
    if header.startswith(_COMPRESSED_SIGNATURES):
        return None
    if _has_second_header(file, header, file_size):
        raise InvalidAudioError("consists of several concatenated files, each with its own header")
    file.seek(0)
    try:
        handle = file if isinstance(file, io.BytesIO) else file.fileno()
        sound_file = soundfile.SoundFile(handle, closefd=False)
    except soundfile.LibsndfileError:
        return None
    _check_declared_size(sound_file)
    is_pcm = sound_file.subtype in _SAMPLE_BYTES_BY_SUBTYPE
    if not is_pcm or sound_file.frames >= _UNKNOWN_SAMPLE_COUNT:
        sound_file.close()
        return None
    if sound_file.format == "NIST":
        _check_sphere_sample_count(sound_file, file)
    elif sound_file.format in _DEFAULT_ENDIAN_BY_FORMAT:
        return _include_trailing_samples(sound_file, file, file_size)
    return sound_file


def _has_second_header(file: BinaryIO, header: bytes, file_size: int) -> bool:
    """Return whether another file follows the first, where both decoders would stop."""
    if header.startswith(b"fLaC"):
        return _FLAC_HEADER in file.read(_MAX_SEARCHED_BYTES)
    declared_end = len(header) + int.from_bytes(header[4:], "little")
    if header.startswith(b"RIFF") and declared_end < file_size:
        file.seek(declared_end)
        return file.read(4) == b"RIFF"
    return False


def _check_declared_size(sound_file: soundfile.SoundFile) -> None:
    log_text = sound_file.extra_info
    if mismatch := _DATA_SIZE_MISMATCH.search(log_text) or _FILE_SIZE_MISMATCH.search(log_text):
        declared_size, actual_size = map(int, mismatch.groups())
        if declared_size > actual_size and declared_size not in _PLACEHOLDER_SIZES:
            raise InvalidAudioError(f"is truncated: it has {actual_size} of {declared_size} bytes")


def _check_sphere_sample_count(sound_file: soundfile.SoundFile, file: BinaryIO) -> None:
    data_offset = file.tell()  # libsndfile leaves the file at the first sample.
    file.seek(0)
    match = _SPHERE_SAMPLE_COUNT.search(file.read(data_offset))
    if match and int(match[1]) > sound_file.frames:
        raise InvalidAudioError(
            f"is truncated: it has {sound_file.frames} of {int(match[1])} samples"
        )


def _include_trailing_samples(
    sound_file: soundfile.SoundFile, file: BinaryIO, file_size: int
) -> soundfile.SoundFile:
    """Reopen the file as raw PCM if samples follow its declared end.

    A recorder that is interrupted, or that writes to a pipe, leaves such a header.
    """
    frame_bytes = _SAMPLE_BYTES_BY_SUBTYPE[sound_file.subtype] * sound_file.channels
    data_offset = file.tell()
    data_size = sound_file.frames * frame_bytes
    trailing_size = file_size - data_offset - data_size
    if trailing_size <= _MAX_IGNORED_TRAILING_SECONDS * sound_file.samplerate * frame_bytes:
        return sound_file
    endian = sound_file.endian
    if endian == "FILE":
        endian = _DEFAULT_ENDIAN_BY_FORMAT[sound_file.format]
    file.seek(data_offset + data_size)
    trailing_bytes = file.read()
    file.seek(data_offset)
    if data_size % 2:  # Chunks are padded to an even size.
        trailing_bytes = trailing_bytes.removeprefix(b"\0")
    if _is_metadata(trailing_bytes) or (data_size and not trailing_bytes.strip(b"\0")):
        return sound_file
    with sound_file:
        return soundfile.SoundFile(
            io.BytesIO(file.read()),
            samplerate=sound_file.samplerate,
            channels=sound_file.channels,
            subtype=sound_file.subtype,
            endian=endian,
            format="RAW",
        )


def _is_metadata(trailing_bytes: bytes) -> bool:
    """Return whether the bytes start with a tag, or with a chunk whose size fits in them."""
    if trailing_bytes.startswith(_TAG_SIGNATURES):
        return True
    size_field = trailing_bytes[4:8]
    chunk_size = min(int.from_bytes(size_field, "little"), int.from_bytes(size_field, "big"))
    return bool(_CHUNK_ID.match(trailing_bytes)) and chunk_size <= len(trailing_bytes)
