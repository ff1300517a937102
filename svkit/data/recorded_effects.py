"""Augmentation with recorded noise and impulse responses, mixed as by Kaldi's wav-reverberate."""

import math
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import soxr

from svkit.arrays import Array
from svkit.config import AudioOptions
from svkit.data.audio_segments import get_audio_root
from svkit.data.file_discovery import find_audio_files
from svkit.errors import InputError, quote_text
from svkit.io.audio import Recording
from svkit.io.tables import read_table
from svkit.io.text import read_text
from svkit.io.wav_scp import parse_audio_source


@dataclass(frozen=True)
class RecordingSet:
    """Recordings to draw from. They are wav.scp values, which pickle quickly for each job."""

    values: Sequence[str]

    @classmethod
    def from_path(cls, path: Path, audio_options: AudioOptions) -> Self:
        """List a data directory, a directory tree of audio files, or Kaldi's rir_list."""
        if (path / "wav.scp").is_file():
            path /= "wav.scp"
            values = list(read_table(path).values())
        elif path.is_file():
            values = _read_rir_list(path)
        else:
            values = [file_path for file_path, _ in find_audio_files(path, "**/*.audio")]
        if not values:
            raise InputError("there are no recordings here", path)
        root = get_audio_root(audio_options)
        allow_commands = audio_options.allow_commands
        try:
            sources = [parse_audio_source(v, root, allow_commands=allow_commands) for v in values]
        except InputError as error:
            raise InputError(error.message, path) from None
        return cls([str(source) for source in sources])

    def list_files(self) -> list[str]:
        sources = (parse_audio_source(value, "/", allow_commands=True) for value in self.values)
        return [path for source in sources for path in source.list_files()]

    def draw_samples(
        self, sample_rate: int, rng: np.random.Generator, max_seconds: float = math.inf
    ) -> Array:
        """Return the start of a random recording's first channel, at `sample_rate`."""
        value = self.values[int(rng.integers(len(self.values)))]
        # `from_path` has already refused the commands that are not allowed.
        with Recording(parse_audio_source(value, "/", allow_commands=True)) as recording:
            is_longer = recording.sample_count > max_seconds * recording.sample_rate
            samples = recording.read_samples(0, max_seconds if is_longer else -1, channel=0)
        if recording.sample_rate != sample_rate:
            samples = soxr.resample(samples, recording.sample_rate, sample_rate)
        return np.asarray(samples, np.float64)


@dataclass(frozen=True, kw_only=True)
class AdditiveNoise:
    """Background noises that each cover the utterance, and foreground noises in sequence.

    Every noise gets its own SNR, in dB. The count and the SNRs are drawn from the given choices.
    """

    background: RecordingSet | None
    background_snrs: Sequence[float]
    background_counts: Sequence[int]
    foreground: RecordingSet | None
    foreground_snrs: Sequence[float]
    foreground_interval_seconds: float

    def __call__(self, samples: Array, sample_rate: int, rng: np.random.Generator) -> Array:
        mixture = samples.astype(np.float64)
        power = _compute_power(mixture)
        if self.background:
            for _ in range(rng.choice(self.background_counts)):
                noise = self.background.draw_samples(sample_rate, rng, len(samples) / sample_rate)
                looped_noise = np.resize(noise, len(samples))
                mixture += _scale_to_snr(looped_noise, power, rng.choice(self.background_snrs))
        start = 0
        while self.foreground and start < len(samples):
            noise = self.foreground.draw_samples(sample_rate, rng)
            noise = _scale_to_snr(noise, power, rng.choice(self.foreground_snrs))
            mixture[start : start + len(noise)] += noise[: len(samples) - start]
            start += max(1, len(noise) + round(self.foreground_interval_seconds * sample_rate))
        return _scale_to_snr(mixture, power, 0)


@dataclass(frozen=True)
class Reverberation:
    """With `probability`, a convolution with a response from one of `response_sets`.

    The output is aligned on the response's peak, and keeps the input's length and power.
    """

    response_sets: Sequence[RecordingSet]
    set_probabilities: Sequence[float]
    probability: float = 1

    def __call__(self, samples: Array, sample_rate: int, rng: np.random.Generator) -> Array:
        if rng.random() >= self.probability:
            return samples
        set_index = rng.choice(len(self.response_sets), p=self.set_probabilities)
        response = self.response_sets[set_index].draw_samples(sample_rate, rng)
        if not response.any():
            raise InputError("an impulse response contains only zeros")
        full_length = len(samples) + len(response) - 1
        fft_size = 1 << full_length.bit_length()
        spectrum = np.fft.rfft(samples, fft_size) * np.fft.rfft(response, fft_size)
        convolved = np.fft.irfft(spectrum, fft_size)[:full_length]
        convolved = _scale_to_snr(convolved, _compute_power(samples.astype(np.float64)), 0)
        peak_index = int(response.argmax())
        return convolved[peak_index : peak_index + len(samples)]


def _compute_power(samples: Array) -> float:
    return float(samples @ samples) / max(len(samples), 1)


def _scale_to_snr(samples: Array, reference_power: float, snr_db: float) -> Array:
    """Scale `samples` to `snr_db` below `reference_power`. Silence stays silent."""
    target_power = reference_power * 10 ** (-snr_db / 10)
    return samples * math.sqrt(target_power / (_compute_power(samples) + 1e-30))


def _read_rir_list(path: Path) -> list[str]:
    """Read lines of "--rir-id ID --room-id ID ... FILE"."""
    values = []
    for line_number, line in enumerate(read_text(path).split("\n"), start=1):
        try:
            words = shlex.split(line)
        except ValueError as error:
            raise InputError(f"{error} in {quote_text(line)}", path, line_number) from None
        if "--probability" in words:
            message = "--probability is not supported; use one list for each probability"
            raise InputError(message, path, line_number)
        values += words[-1:]
    return values
