"""Synthetic voices in varied conditions, from which the ranges of activations are estimated."""

from collections.abc import Iterator

import numpy as np

from svkit.arrays import Array, create_rng
from svkit.features.synthesis import SAMPLE_RATE, Voice, synthesize_utterance

_EXAMPLE_COUNT = 24
_SYLLABLE_COUNT = 12
_SAMPLE_COUNT = 32_240  # 200 frames: one whole pooling segment, on which all exports agree.


def iter_calibration_audio() -> Iterator[Array]:
    """Yield 16 kHz samples on the 16-bit scale, with noise, filtering and digital silence."""
    rng = create_rng("quantization")
    frequencies = np.fft.rfftfreq(_SAMPLE_COUNT, 1 / SAMPLE_RATE)
    for index in range(_EXAMPLE_COUNT):
        voice = Voice.generate(rng, is_female=index % 2 == 1)
        syllable_ids = rng.integers(100, size=_SYLLABLE_COUNT)
        samples = synthesize_utterance(voice, syllable_ids, index, rng)[:_SAMPLE_COUNT]
        if index % 3 == 0:
            samples += rng.normal(0, 10 ** rng.uniform(1, 2.7), _SAMPLE_COUNT)
        if index % 4 == 0:  # A telephone's band.
            samples = np.fft.irfft(np.fft.rfft(samples) * (frequencies < 3600))
        if index % 5 == 0:
            start = rng.integers(_SAMPLE_COUNT)
            samples[start : start + rng.integers(SAMPLE_RATE // 2)] = 0
        yield (samples * 10 ** rng.uniform(-1, 0.7)).astype(np.float32)
