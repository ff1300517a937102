"""Reducing decoded audio to one channel on Kaldi's 16-bit scale."""

from collections.abc import Iterable

import numpy as np

from svkit.arrays import Array, iter_slices
from svkit.config import Channel
from svkit.errors import InvalidAudioError

FULL_SCALE = 32768
# What the loudest channel does not predict of another is noise if it is below one of these.
_MAX_DITHER_POWER = 4.0  # On the 16-bit scale.
_MAX_CODEC_NOISE_FRACTION = 0.04  # Of the channel's own power; 32 kbit/s stereo MP3 leaves 0.02.
_MAX_SILENCE_FRACTION = 1e-5  # Of the loudest channel's power.
_BLOCK_SAMPLES = 1 << 18


def convert_to_mono_samples(audio: Array, channel: Channel | None = None) -> Array:
    """Return one channel of `audio` as float32 on the 16-bit scale.

    Args:
        audio: (samples,) or (samples, channels) integers, or floats whose full scale is 1.
        channel: The index of a channel, or "mix" for their mean. None requires that the channels
            carry one signal. Mono audio ignores it.
    """
    if audio.ndim not in (1, 2) or audio.dtype.kind not in "if" or audio.dtype == np.int64:
        raise InvalidAudioError(
            "expected float, int16 or int32 audio with one or two dimensions,"
            f" got {audio.dtype} of shape {audio.shape}"
        )
    if audio.ndim == 1 or audio.shape[1] <= 1:
        return _scale_samples(audio.reshape(-1))
    if channel == "mix":
        mixed_samples: Array = _scale_samples(audio).mean(axis=1)
        return mixed_samples
    if channel is None:
        channel = 0 if (audio == audio[:, :1]).all() else find_signal_channel([audio])
    check_channel_index(channel, audio.shape[1])
    return _scale_samples(audio[:, channel])


def check_channel_index(channel: int, channel_count: int) -> None:
    """Raise InvalidAudioError unless audio with `channel_count` channels has `channel`."""
    if not isinstance(channel, int | np.integer) or not 0 <= channel < channel_count:
        channels = f"its channels are 0 to {channel_count - 1}"
        if channel_count == 1:
            channels = "its only channel is 0"
        raise InvalidAudioError(f"there is no channel {channel}; {channels}")


def _scale_samples(audio: Array) -> Array:
    if audio.dtype == np.int16:
        return audio.astype(np.float32)
    if audio.dtype.kind == "f":
        peak = float(np.abs(audio).max(initial=0))
        if np.isnan(peak) or peak >= 2 * FULL_SCALE:
            message = "the samples contain NaN, infinity or values far beyond full scale"
            raise InvalidAudioError(message)
        input_full_scale = 1
    else:
        input_full_scale = np.iinfo(audio.dtype).max + 1
    samples: Array = np.multiply(audio, FULL_SCALE / input_full_scale, dtype=np.float32)
    return samples


def find_signal_channel(audio_parts: Iterable[Array]) -> int:
    """Return the loudest channel, if each other one is silent or a scaled copy of it."""
    covariance = _compute_channel_covariance(audio_parts)
    powers = covariance.diagonal()
    loudest_index = int(powers.argmax())
    noise_floor = max(_MAX_DITHER_POWER, _MAX_SILENCE_FRACTION * powers[loudest_index])
    if powers[loudest_index] <= noise_floor:
        return loudest_index
    residual_powers = powers - covariance[loudest_index] ** 2 / powers[loudest_index]
    if (residual_powers > np.maximum(noise_floor, _MAX_CODEC_NOISE_FRACTION * powers)).any():
        channel_count = len(powers)
        raise InvalidAudioError(
            f"its {channel_count} channels contain different signals;"
            f" choose one with --channel 0 to {channel_count - 1}, or their mean with --channel mix"
        )
    return loudest_index


def _compute_channel_covariance(audio_parts: Iterable[Array]) -> Array:
    sample_count, sums, products = 0, [], []
    for audio in audio_parts:
        sample_count += len(audio)
        for rows in iter_slices(len(audio), _BLOCK_SAMPLES):
            block = _scale_samples(audio[rows]).astype(np.float64)
            sums.append(block.sum(axis=0))
            products.append(block.T @ block)
    means = np.sum(sums, axis=0) / sample_count
    covariance: Array = np.sum(products, axis=0) / sample_count - np.outer(means, means)
    return covariance
