"""Reading audio, and computing features and voice activity from it."""

from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from svkit.arrays import Array
from svkit.config import Channel, ConfigSection, FeatureConfig, FeatureTransformConfig, VadConfig
from svkit.data.audio_input import Audio, compute_input_features, read_waveform
from svkit.data.audio_segments import Waveform
from svkit.errors import InputError
from svkit.features import speech_detection, transforms, vad
from svkit.io.audio import FULL_SCALE, resample_audio


class AudioSamples(NamedTuple):
    """Mono float32 samples within ±1. Every function that takes audio accepts this pair."""

    samples: Array
    sample_rate: int


def read_audio(
    audio: Audio, *, sample_rate: int | None = None, channel: Channel | None = None
) -> AudioSamples:
    """Decode audio as the steps do.

    Args:
        audio: A path, bytes, a binary file object, or a pair (samples, sample_rate).
        sample_rate: Resample to this rate, which must not exceed the audio's.
        channel: The channel to read, from 0, or "mix", where the channels differ.
    """
    return convert_waveform(_read_resampled_waveform(audio, sample_rate, channel))


def convert_waveform(waveform: Waveform) -> AudioSamples:
    """Convert from the 16-bit scale that svkit uses internally."""
    return AudioSamples(waveform.samples / np.float32(FULL_SCALE), waveform.sample_rate)


def compute_mfcc(audio: Audio, **options: object) -> Array:
    """Return the (frames, num_ceps) cepstra that make_mfcc.py computes.

    `options` are keys of the `features` settings. `sample_frequency` defaults to the audio's.
    """
    return _compute_features(audio, options)


def compute_fbank(audio: Audio, **options: object) -> Array:
    """Return (frames, num_mel_bins) log filter bank energies; `options` as for `compute_mfcc`."""
    return _compute_features(audio, {"kind": "fbank", "use_energy": False} | options)


def compute_vad(features: ArrayLike, **options: object) -> Array:
    """Return Kaldi's energy VAD of column 0 as booleans; `options` are `vad` settings."""
    config = parse_options(options, VadConfig)
    return vad.compute_energy_vad(_convert_features(features), config)


def detect_speech(audio: Audio) -> Array:
    """Return the (segments, 2) start and end times, in seconds, of what svkit counts as speech."""
    samples, sample_rate = read_waveform(audio, None)
    return speech_detection.detect_speech(samples, sample_rate) / sample_rate


def transform_features(
    features: ArrayLike, is_voiced: ArrayLike | None = None, **options: object
) -> Array:
    """Add deltas and normalize, then keep the voiced frames; `options` are `pipeline` settings."""
    matrix = _convert_features(features)
    mask = np.ones(len(matrix), bool) if is_voiced is None else np.asarray(is_voiced, bool)
    if mask.shape != (len(matrix),):
        raise InputError(f"is_voiced must have shape ({len(matrix)},), got {mask.shape}")
    config = parse_options(options, FeatureTransformConfig)
    return transforms.transform_features(matrix, np.flatnonzero(mask), config)


def parse_options[Config: ConfigSection](
    options: dict[str, object], config_type: type[Config]
) -> Config:
    """Validate keyword arguments as a section of the settings."""
    values = {key: np.asarray(value).tolist() for key, value in options.items()}
    try:
        return msgspec.convert(values, config_type)
    except msgspec.ValidationError as error:
        raise InputError(f"invalid option: {error}") from None


def _read_resampled_waveform(
    audio: Audio, sample_rate: int | None, channel: Channel | None = None
) -> Waveform:
    waveform = read_waveform(audio, channel)
    sample_rate = sample_rate or waveform.sample_rate
    return Waveform(resample_audio(*waveform, sample_rate), sample_rate)


def _compute_features(audio: Audio, options: dict[str, object]) -> Array:
    config = parse_options(options, FeatureConfig)
    samples, sample_rate = _read_resampled_waveform(audio, config.sample_frequency)
    config = msgspec.structs.replace(config, sample_frequency=sample_rate)
    features, _ = compute_input_features(samples, config, VadConfig())
    return features


def _convert_features(features: ArrayLike) -> Array:
    matrix = np.asarray(features, np.float32)
    if matrix.ndim != 2 or matrix.size == 0:
        raise InputError(f"features must be a non-empty matrix, got shape {matrix.shape}")
    return matrix
