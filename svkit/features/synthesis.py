"""Synthetic voices from a seeded source-filter model, for recipes that run without a corpus.

A glottal pulse train or fricative noise is filtered by time-varying formants. Voices differ in
vocal tract length, articulation, spectral shape and F0, and each utterance perturbs these.
Dialects differ in their vowels, syllables and tones. The output is not speech, and error rates
measured on it say nothing about accuracy on speech.
"""

import functools
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from svkit.arrays import Array, create_rng

SAMPLE_RATE = 16_000
_FRAME_SHIFT = 256
_FRAME_LENGTH = 2 * _FRAME_SHIFT
_SINE_WINDOW = np.sin(np.pi * (np.arange(_FRAME_LENGTH, dtype=np.float32) + 0.5) / _FRAME_LENGTH)
_BIN_FREQUENCIES = np.linspace(0, SAMPLE_RATE / 2, _FRAME_SHIFT + 1, dtype=np.float32)

_NEUTRAL_FORMANTS = np.array([500, 1500, 2500, 3500, 4600, 5700.0])  # Hz.
_LOG_FORMANT_RANGES = np.array([0.38, 0.3, 0.11, 0.05, 0.03, 0.03])  # Across the vowels.
_FORMANT_COUNT = len(_NEUTRAL_FORMANTS)
_VOWEL_COUNT = 8
_SYLLABLE_COUNT = 20
_TONE_COUNT = 4
_TONE_COEFFICIENT_COUNT = 3  # A tone is a quadratic log F0 contour.
_VOWELS_PER_SYLLABLE = 3
_ONSET_TYPE_COUNT = 3
_FRICATIVE_ONSET = 0

_SHAPE_TERM_COUNT = 12
_SPECTRAL_SHAPE_BASIS = np.cos(
    np.outer(
        np.arange(1, _SHAPE_TERM_COUNT + 1),
        np.pi * np.sqrt(_BIN_FREQUENCIES / _BIN_FREQUENCIES[-1]),
    )
)


@dataclass(frozen=True)
class Voice:
    """The parameters of one synthetic speaker."""

    f0: float  # Hz.
    log_formant_offsets: Array  # (vowels, formants), relative to the dialect's vowels.
    spectral_shape: Array  # Coefficients of the log gain in _SPECTRAL_SHAPE_BASIS.

    @classmethod
    def generate(cls, rng: np.random.Generator, *, is_female: bool) -> Self:
        tract_length_offset = rng.normal(0.13 if is_female else 0, 0.04)
        tract_offsets = tract_length_offset + rng.normal(0, 0.025, _FORMANT_COUNT)
        articulation_offsets = rng.normal(0, 0.025, (_VOWEL_COUNT, _FORMANT_COUNT))
        f0 = (210 if is_female else 120) * np.exp(rng.normal(0, 0.13))
        spectral_shape = rng.normal(0, 0.14, _SHAPE_TERM_COUNT)
        return cls(f0, tract_offsets + articulation_offsets, spectral_shape)


class _Phonology(NamedTuple):
    """One dialect's vowels and syllables."""

    vowel_log_formants: Array  # (vowels, formants), relative to _NEUTRAL_FORMANTS.
    syllable_vowels: Array  # (syllables, _VOWELS_PER_SYLLABLE) vowel indices.
    syllable_tones: Array  # (syllables, _TONE_COEFFICIENT_COUNT) polynomial coefficients.
    has_fricative_onset: Array  # (syllables,).


def synthesize_utterance(
    voice: Voice, syllable_ids: Array, dialect: int, rng: np.random.Generator
) -> Array:
    """Return samples on the 16-bit scale: about 0.2 s per syllable, plus 0.3 s of silence.

    `syllable_ids` may be any integers.
    """
    phonology = _generate_phonology(dialect)
    syllables = np.asarray(syllable_ids) % _SYLLABLE_COUNT
    positions = _generate_frame_positions(len(syllables), rng)
    syllable_indices = np.minimum(positions.astype(int), len(syllables) - 1)
    frame_syllables = syllables[syllable_indices]
    phases = positions - syllable_indices  # From 0 to 1 within each syllable.

    vowels = phonology.syllable_vowels[syllables].ravel()
    vowel_targets = (phonology.vowel_log_formants + voice.log_formant_offsets)[vowels]
    formant_tracks = _generate_formant_tracks(vowel_targets, positions, rng)
    responses = _generate_frequency_responses(formant_tracks, voice, rng)
    f0_track = _generate_f0_track(voice, phonology.syllable_tones[frame_syllables], phases, rng)
    is_fricative = phonology.has_fricative_onset[frame_syllables] & (phases < 0.25)
    excitation = _generate_excitation(f0_track, is_fricative, rng)

    responses[is_fricative] *= _BIN_FREQUENCIES / 3000
    sines: Array = np.sin(np.pi * phases, dtype=np.float32)
    power_envelope: Array = np.abs(sines)
    amplitude_envelope = np.sqrt(power_envelope)
    responses *= amplitude_envelope[:, None]
    samples = _filter_by_overlap_add(excitation, responses)

    target_std = 1500 * np.exp(rng.normal(0, 0.2))
    background_noise = (rng.random(len(samples), np.float32) - 0.5) * 24
    return np.asarray(samples * np.float32(target_std / samples.std()) + background_noise)


@functools.cache
def _generate_phonology(dialect: int) -> _Phonology:
    # The seed strings determine the audio: changing one changes every synthetic result.
    dialect_rng = create_rng("variety", dialect)
    shape = (_VOWEL_COUNT, _FORMANT_COUNT)
    vowel_log_formants = create_rng("vowels").uniform(-1, 1, shape) * _LOG_FORMANT_RANGES
    vowel_log_formants += dialect_rng.normal(0, 0.3, shape) * _LOG_FORMANT_RANGES

    choice_counts = [_VOWEL_COUNT] * _VOWELS_PER_SYLLABLE + [_TONE_COUNT, _ONSET_TYPE_COUNT]
    choices = dialect_rng.integers(choice_counts, size=(_SYLLABLE_COUNT, len(choice_counts)))
    tone_indices, onset_types = choices[:, _VOWELS_PER_SYLLABLE:].T
    tones = dialect_rng.normal(0, 0.1, (_TONE_COUNT, _TONE_COEFFICIENT_COUNT))
    return _Phonology(
        vowel_log_formants,
        syllable_vowels=choices[:, :_VOWELS_PER_SYLLABLE],
        syllable_tones=tones[tone_indices],
        has_fricative_onset=onset_types == _FRICATIVE_ONSET,
    )


def _generate_frame_positions(syllable_count: int, rng: np.random.Generator) -> Array:
    """Return each frame's time in syllables. It is constant during the silence at either end."""
    leading_frames, trailing_frames = 9, 10
    syllable_frames = rng.uniform(10, 15, syllable_count)
    boundaries = np.cumulative_sum(syllable_frames, include_initial=True) + leading_frames
    frame_indices = np.arange(int(boundaries[-1]) + trailing_frames)
    return np.asarray(np.interp(frame_indices, boundaries, np.arange(len(boundaries))))


def _generate_formant_tracks(
    vowel_targets: Array, positions: Array, rng: np.random.Generator
) -> Array:
    """Return (frames, formants) frequencies in Hz, interpolated between perturbed log targets."""
    targets = vowel_targets + rng.normal(0, 0.035, vowel_targets.shape)
    targets += rng.normal(0, 0.012, _FORMANT_COUNT)
    target_positions = (np.arange(len(targets)) + 0.5) / _VOWELS_PER_SYLLABLE
    log_tracks = [np.interp(positions, target_positions, values) for values in targets.T]
    return np.asarray(_NEUTRAL_FORMANTS * np.exp(log_tracks).T)


def _generate_frequency_responses(
    formant_tracks: Array, voice: Voice, rng: np.random.Generator
) -> Array:
    """Return the (frames, bins) magnitude responses of a cascade of formant resonators."""
    power_attenuation = np.ones((len(formant_tracks), len(_BIN_FREQUENCIES)), np.float32)
    for formant in formant_tracks.T.astype(np.float32)[:, :, None]:
        squared_ratio = np.square(_BIN_FREQUENCIES / formant)
        relative_bandwidth = 90 / formant + 0.04
        resonance = np.square(1 - squared_ratio) + squared_ratio * np.square(relative_bandwidth)
        power_attenuation *= resonance / (1 + squared_ratio**2)
    spectral_shape = voice.spectral_shape + rng.normal(0, 0.07, _SHAPE_TERM_COUNT)
    source_spectrum = np.exp(spectral_shape @ _SPECTRAL_SHAPE_BASIS) / (1 + _BIN_FREQUENCIES / 500)
    return np.asarray(source_spectrum.astype(np.float32) / np.sqrt(power_attenuation))


def _generate_f0_track(
    voice: Voice, frame_tones: Array, phases: Array, rng: np.random.Generator
) -> Array:
    """Return each frame's F0 in Hz, from its syllable's tone and its phase in that syllable."""
    phase_powers = (2 * phases[:, None] - 1) ** np.arange(_TONE_COEFFICIENT_COUNT)
    log_contour = np.vecdot(frame_tones, phase_powers)
    utterance_offset = rng.normal(0, 0.05)
    jitter = rng.normal(0, 0.01, len(phases))
    return np.asarray(voice.f0 * np.exp(log_contour + utterance_offset + jitter))


def _generate_excitation(f0_track: Array, is_fricative: Array, rng: np.random.Generator) -> Array:
    """Return (frames + 1) * _FRAME_SHIFT samples of glottal pulses or fricative noise."""
    cycles_per_sample = np.repeat(np.append(f0_track, f0_track[-1]) / SAMPLE_RATE, _FRAME_SHIFT)
    completed_cycles = np.cumsum(cycles_per_sample).astype(np.int32)
    pulses = np.diff(completed_cycles, prepend=0).astype(np.float32) * 10
    noise = rng.random(len(pulses), np.float32) - 0.5
    is_fricative_sample = np.repeat(np.append(is_fricative, False), _FRAME_SHIFT)
    return np.where(is_fricative_sample, 2 * noise, pulses + 0.3 * noise)


def _filter_by_overlap_add(excitation: Array, responses: Array) -> Array:
    frames = np.lib.stride_tricks.sliding_window_view(excitation, _FRAME_LENGTH)[::_FRAME_SHIFT]
    spectra = np.fft.rfft(frames * _SINE_WINDOW, norm="forward")
    filtered = np.fft.irfft(spectra * responses) * _SINE_WINDOW
    samples: Array = filtered[1:, :_FRAME_SHIFT] + filtered[:-1, _FRAME_SHIFT:]
    return samples.ravel()
