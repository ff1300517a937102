"""Converting audio to a model's input. The steps and the verifier share this code."""

import io
import math
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np

from svkit.arrays import Array, create_rng
from svkit.config import Channel, FeatureConfig, VadConfig
from svkit.data.audio_segments import Waveform
from svkit.data.chunking import split_evenly
from svkit.data.utterance import InputSpec, Utterance, compute_content_hash
from svkit.errors import InvalidAudioError
from svkit.features.cepstra import compute_cepstra
from svkit.features.fbank import compute_fbank_features
from svkit.features.speech_detection import (
    DEFAULT_SPEECH_DETECTOR,
    concatenate_segments,
    detect_speech,
    measure_speech_duration,
)
from svkit.features.vad import compute_energy_vad, compute_energy_vad_from_samples
from svkit.io.audio import (
    MAX_SAMPLE_RATE,
    MAX_UTTERANCE_HOURS,
    MIN_SAMPLE_RATE,
    AudioBuffer,
    Recording,
    resample_audio,
)
from svkit.io.audio_channels import convert_to_mono_samples
from svkit.io.wav_scp import AudioSource

# A longer recording is encoded in equal parts, which bounds the memory.
_MAX_UNSPLIT_SECONDS, _MAX_PART_SECONDS = 600, 120
_MAX_CHANNEL_COUNT = 64


@runtime_checkable
class BinaryReader(Protocol):
    """A file object that was opened in binary mode."""

    def read(self) -> bytes: ...


type Audio = (
    str | os.PathLike[str] | bytes | bytearray | memoryview | BinaryReader | tuple[Array, int]
)


class AudioParts(NamedTuple):
    """The consecutive parts of a recording. Only a long one has more than one."""

    waveforms: Iterator[Waveform]
    part_count: int


def read_waveform(audio: Audio, channel: Channel | None) -> Waveform:
    """Read one channel of a path, a file's bytes, a file object or a (samples, rate) pair."""
    source = _identify_source(audio, channel)
    if isinstance(source, Waveform):
        return source
    with Recording(source) as recording:
        return Waveform(recording.read_samples(channel=channel), recording.sample_rate)


@contextmanager
def open_audio_parts(audio: Audio, channel: Channel | None) -> Iterator[AudioParts]:
    """Provide what `split_waveform` makes of `read_waveform`, but read a file part by part."""
    source = _identify_source(audio, channel)
    if isinstance(source, Waveform):
        waveforms = split_waveform(source)
        yield AudioParts(iter(waveforms), len(waveforms))
        return
    with Recording(source) as recording:
        _, sample_count = recording.get_sample_range()
        parts = _plan_parts(sample_count, recording.sample_rate)
        sample_parts = recording.iter_sample_parts(parts, channel)
        yield AudioParts((Waveform(s, recording.sample_rate) for s in sample_parts), len(parts))


def split_waveform(waveform: Waveform) -> list[Waveform]:
    """Return the parts in which a recording is encoded."""
    parts = _plan_parts(len(waveform.samples), waveform.sample_rate)
    return [waveform._replace(samples=waveform.samples[part]) for part in parts]


def iter_utterance_parts(
    sample_parts: Iterable[Array], input_spec: InputSpec, utterance_id: str
) -> Iterator[Utterance]:
    """Yield `create_utterance` of the parts that have speech or, if none has, of the last part."""
    has_speech = False
    for samples in sample_parts:
        utterance = create_utterance(samples, input_spec, utterance_id)
        if utterance.seconds:
            yield utterance._replace(is_continuation=has_speech)
            has_speech = True
    if not has_speech:
        yield utterance


def resample_for_model(waveform: Waveform, input_spec: InputSpec) -> Array:
    """Return the samples at the model's sample rate."""
    assert input_spec.sample_rate
    return resample_audio(
        waveform.samples, waveform.sample_rate, input_spec.sample_rate, input_spec.min_sample_rate
    )


def create_utterance(samples: Array, input_spec: InputSpec, utterance_id: str) -> Utterance:
    """Convert samples at the model's sample rate to the model's input.

    Audio without speech is left whole, and has 0 seconds.
    """
    assert input_spec.sample_rate
    detector = input_spec.speech_detector
    segments = detect_speech(samples, input_spec.sample_rate, detector or DEFAULT_SPEECH_DETECTOR)
    seconds = measure_speech_duration(segments, input_spec.sample_rate)
    if input_spec.kind == "audio":
        if detector and seconds:
            if input_spec.max_pause_seconds:
                max_pause_length = input_spec.max_pause_seconds * input_spec.sample_rate
                segments = _include_short_pauses(segments, len(samples), max_pause_length)
            samples = concatenate_segments(samples, segments)
        return Utterance(samples, utterance_id=utterance_id, seconds=seconds)
    assert input_spec.features and input_spec.vad
    features, is_voiced = compute_input_features(samples, input_spec.features, input_spec.vad)
    return Utterance(features, is_voiced, utterance_id, seconds=seconds if is_voiced.any() else 0.0)


def compute_input_features(
    samples: Array, feature_config: FeatureConfig, vad_config: VadConfig
) -> tuple[Array, Array]:
    """Return the features and each frame's energy VAD decision.

    The samples seed the dither, so a recording has the same features under any name.
    """
    rng = None
    if feature_config.dither:
        rng = create_rng("dither", compute_content_hash(samples, "audio").hex())
    if feature_config.kind == "fbank":
        is_voiced = compute_energy_vad_from_samples(samples, feature_config, vad_config)
        return compute_fbank_features(samples, feature_config, rng), is_voiced
    features = compute_cepstra(samples, feature_config, rng)
    return features, compute_energy_vad(features, vad_config)


def _identify_source(audio: Audio, channel: Channel | None) -> AudioSource | AudioBuffer | Waveform:
    match audio:
        case str() | os.PathLike():
            return AudioSource(os.fspath(audio))
        case bytes() | bytearray() | memoryview():
            return AudioBuffer(bytes(audio), "the audio")
        case (samples, int() | np.integer() as sample_rate) if hasattr(samples, "__array__"):
            return _convert_array(np.asarray(samples), int(sample_rate), channel)
        case BinaryReader():
            return AudioBuffer(_read_file_object(audio), "the audio")
    raise InvalidAudioError(
        "expected a path, bytes, a binary file object, or a pair of an array and its"
        f" sample rate, got {type(audio).__name__}"
    )


def _plan_parts(sample_count: int, sample_rate: int) -> list[slice]:
    seconds = sample_count / sample_rate
    if seconds <= _MAX_UNSPLIT_SECONDS:
        return [slice(0, sample_count)]
    return split_evenly(sample_count, math.ceil(seconds / _MAX_PART_SECONDS))


def _read_file_object(file: BinaryReader) -> bytes:
    """Return the whole content, from the start if the file can seek."""
    if isinstance(file, io.TextIOBase):
        raise InvalidAudioError('the file object is in text mode; open it with mode "rb"')
    try:
        if isinstance(file, io.IOBase) and file.seekable():
            file.seek(0)
        return file.read()
    except (OSError, ValueError) as error:
        raise InvalidAudioError(f"cannot read the file object: {error}") from None


def _include_short_pauses(segments: Array, sample_count: int, max_pause_length: float) -> Array:
    """Return the sample ranges between the long pauses, which may also be at either end."""
    pauses = np.concatenate([[0], segments.ravel(), [sample_count]]).reshape(-1, 2)
    long_pauses = pauses[pauses[:, 1] - pauses[:, 0] > max_pause_length]
    return np.concatenate([[0], long_pauses.ravel(), [sample_count]]).reshape(-1, 2)


def _convert_array(samples: Array, sample_rate: int, channel: Channel | None) -> Waveform:
    if samples.ndim == 2 and 0 < len(samples) < samples.shape[1]:
        samples = samples.T  # (channels, samples), as torchaudio and librosa return.
    if samples.ndim == 2 and samples.shape[1] > _MAX_CHANNEL_COUNT:
        raise InvalidAudioError(
            f"expected at most {_MAX_CHANNEL_COUNT} channels, got samples of shape {samples.shape}"
        )
    if not MIN_SAMPLE_RATE <= sample_rate <= MAX_SAMPLE_RATE:
        raise InvalidAudioError(
            f"the sample rate must be in [{MIN_SAMPLE_RATE}, {MAX_SAMPLE_RATE}] Hz,"
            f" got {sample_rate}"
        )
    if samples.ndim > 0 and len(samples) > MAX_UTTERANCE_HOURS * 3600 * sample_rate:
        raise InvalidAudioError(f"the audio exceeds the limit of {MAX_UTTERANCE_HOURS} hours")
    return Waveform(convert_to_mono_samples(samples, channel), sample_rate)
