"""The speech detector, which rejects the loud sounds that an energy VAD accepts.

A frame is active if it exceeds the stationary background. It is voiced if it is also harmonic,
occupies more bands than a few tones do, and changes as no buzzer does. Speech is the active
frames near voiced ones. Every decision depends only on the surrounding 3 s of audio, so a sound
before or after the speech does not change its segments.
"""

import functools
from typing import NamedTuple

import numpy as np
from msgspec import Struct, field

from svkit.arrays import Array, iter_slices
from svkit.features.morphology import apply_dilation, apply_erosion, apply_opening
from svkit.features.pitch import PitchComb, PitchConfig, create_pitch_comb

_MIN_FRAME_COUNT = 5
_FRAMES_PER_BLOCK = 1024
_POWER_EPSILON = np.float32(1e-3)  # Below the quantization noise of 16-bit samples.
_ENVELOPE_EPSILON = 1e-6
_MEL_BREAK_FREQUENCY = 700


class SpeechDetectorConfig(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Models store these values; settings files set none. Radii are in frames.

    Attributes:
        analysis_rate: Audio is decimated by a whole factor to at least this sample rate.
        frames_per_second: The frame rate. A frame is two shifts long.
        window_exponent: The power of the Hann window; below 1 it resolves lower F0.
        low_frequency: The lower edge of the mel-spaced bands, in Hz.
        high_frequency: Their upper edge.
        band_count: Their number.
        pitch: The harmonic comb.
        background_radius: A level that lasts for twice this radius is background.
        background_margin_db: The fluctuation of stationary noise above that background.
        min_activity_db: An active frame's mean excess, over bands, above this margin.
        min_band_snr_db: An occupied band exceeds its background by this much.
        band_range_db: It is also within this range of the frame's strongest band.
        min_occupied_bands: A voiced frame and its neighbors have this many occupied bands.
        min_salience: Two consecutive voiced frames match the comb this well.
        max_tone_flux: The spectral flux of a tone.
        max_buzzer_flux: The spectral flux of a buzzer, whose harmonics may beat.
        max_buzzer_ripple_db: The range of a buzzer's level over three frames.
        transient_radius: The extent of the transient as a tone or noise starts or stops.
        peak_radius: The context in which the speech's peak level is found.
        dynamic_range_db: Speech is within this range of that peak.
        noise_radius: A pause that lasts for twice this radius may be noise.
        noise_range_db: It is noise if it is within this range of the peak.
        consonant_radius: Active frames this near to a voiced frame are speech.
        hangover_radius: Segments are extended by this much, but not into tones or noise.
    """

    analysis_rate: int = field(name="analysis_rate", default=8000)
    frames_per_second: int = field(name="frames_per_second", default=50)
    window_exponent: float = field(name="window_exponent", default=0.7)
    low_frequency: float = field(name="low_frequency", default=80.0)
    high_frequency: float = field(name="high_frequency", default=3800.0)
    band_count: int = field(name="band_count", default=16)
    pitch: PitchConfig = field(
        name="pitch",
        default=PitchConfig(min_f0=60.0, max_f0=500.0, candidate_count=64, high_cutoff=1100.0),
    )
    background_radius: int = field(name="background_radius", default=12)
    background_margin_db: float = field(name="background_margin_db", default=4.0)
    min_activity_db: float = field(name="min_activity_db", default=0.7)
    min_band_snr_db: float = field(name="min_band_snr_db", default=7.0)
    band_range_db: float = field(name="band_range_db", default=30.0)
    min_occupied_bands: int = field(name="min_occupied_bands", default=4)
    min_salience: float = field(name="min_salience", default=0.23)
    max_tone_flux: float = field(name="max_tone_flux", default=0.002)
    max_buzzer_flux: float = field(name="max_buzzer_flux", default=0.03)
    max_buzzer_ripple_db: float = field(name="max_buzzer_ripple_db", default=0.2)
    transient_radius: int = field(name="transient_radius", default=2)
    peak_radius: int = field(name="peak_radius", default=100)
    dynamic_range_db: float = field(name="dynamic_range_db", default=45.0)
    noise_radius: int = field(name="noise_radius", default=8)
    noise_range_db: float = field(name="noise_range_db", default=20.0)
    consonant_radius: int = field(name="consonant_radius", default=25)
    hangover_radius: int = field(name="hangover_radius", default=6)


DEFAULT_SPEECH_DETECTOR = SpeechDetectorConfig()


class _FrameMeasures(NamedTuple):
    band_powers: Array  # (frames, bands).
    salience: Array  # The best match of the harmonic comb.
    flux: Array  # The relative squared distance between the two neighbors' magnitude spectra.


class _Analyzer(NamedTuple):
    window: Array
    band_matrix: Array  # (bins, bands).
    comb: PitchComb


def detect_speech(
    samples: Array, sample_rate: int, config: SpeechDetectorConfig = DEFAULT_SPEECH_DETECTOR
) -> Array:
    """Return the (segments, 2) start and end sample indices of the speech, in order.

    Silence, noise, hum, tones and clicks have no segments. `samples` are on the 16-bit scale.
    """
    decimation = max(1, sample_rate // config.analysis_rate)
    decimated_shift = sample_rate // decimation // config.frames_per_second
    shift = decimated_shift * decimation
    frame_count = len(samples) // shift - 1
    if frame_count < _MIN_FRAME_COUNT:
        return np.empty((0, 2), np.intp)
    analyzer = _create_analyzer(2 * decimated_shift, sample_rate / decimation, config)

    blocks = []
    for rows in iter_slices(frame_count, _FRAMES_PER_BLOCK):
        # The salience and the flux need one frame of context on each side.
        start, stop = max(rows.start - 1, 0), min(rows.stop + 1, frame_count)
        decimated = _decimate(samples[start * shift : (stop + 1) * shift], decimation)
        measures = _measure_frames(decimated, analyzer)
        blocks.append([values[rows.start - start : rows.stop - start] for values in measures])
    is_speech = _classify_frames(_FrameMeasures(*map(np.concatenate, zip(*blocks))), config)
    boundaries = np.flatnonzero(np.diff(is_speech, prepend=False, append=False))
    return boundaries.reshape(-1, 2) * shift + shift // 2


def measure_speech_duration(segments: Array, sample_rate: int) -> float:
    """Return the total length of the results of `detect_speech`, in seconds."""
    return int(np.diff(segments).sum()) / sample_rate


def concatenate_segments(samples: Array, segments: Array) -> Array:
    """Return the samples within the results of `detect_speech`."""
    return np.concatenate([samples[:0], *(samples[start:end] for start, end in segments)])


def _decimate(samples: Array, factor: int) -> Array:
    """Sum groups of samples. The aliasing is harmless, and keeps fricatives detectable."""
    decimated = samples[::factor].astype(np.float32)
    for offset in range(1, factor):
        decimated += samples[offset::factor]
    return decimated


def _measure_frames(samples: Array, analyzer: _Analyzer) -> _FrameMeasures:
    half_frames = samples.reshape(-1, len(analyzer.window) // 2)
    frames = np.hstack([half_frames[:-1], half_frames[1:]])
    frames -= frames.mean(axis=1, keepdims=True)
    frames *= analyzer.window
    # NumPy transforms in float32 only when it scales the result.
    magnitudes = np.abs(np.fft.rfft(frames, norm="forward")[:, : len(analyzer.band_matrix)])
    magnitudes[:, :2] = 0  # Rumble and drift.
    powers = magnitudes * magnitudes

    # The F0 may move by one candidate from frame to frame.
    candidate_salience = analyzer.comb.compute_salience(powers, _ENVELOPE_EPSILON)
    salience = _smooth_frames(apply_dilation(candidate_salience.T, 1).T).max(axis=1)

    totals = np.vecdot(magnitudes, magnitudes) + _POWER_EPSILON
    flux = np.zeros(len(frames), np.float32)
    flux[1:-1] = 1 - 2 * np.vecdot(magnitudes[2:], magnitudes[:-2]) / (totals[2:] + totals[:-2])
    return _FrameMeasures(powers @ analyzer.band_matrix + _POWER_EPSILON, salience, flux)


def _classify_frames(measures: _FrameMeasures, config: SpeechDetectorConfig) -> Array:
    """Return the mask of the speech frames."""
    band_db = 10 * np.log10(measures.band_powers)
    smoothed_db = 10 * np.log10(_smooth_frames(measures.band_powers))
    background_db = apply_opening(smoothed_db, config.background_radius)
    excess_db = np.maximum(smoothed_db - background_db - config.background_margin_db, 0)
    is_active = excess_db.mean(axis=1) > config.min_activity_db

    level_db = band_db.max(axis=1)
    occupancy_threshold_db = np.maximum(
        background_db + config.min_band_snr_db, level_db[:, None] - config.band_range_db
    )
    is_wideband = (band_db > occupancy_threshold_db).sum(axis=1) >= config.min_occupied_bands
    is_voiced = apply_erosion(is_active & is_wideband, 1)
    is_voiced &= measures.salience > config.min_salience
    is_voiced &= ~_detect_buzzer_frames(measures, config)
    is_voiced = np.append(is_voiced[:-1] & is_voiced[1:], False)

    peak_db = apply_dilation(np.where(is_voiced, level_db, -np.inf), config.peak_radius)
    is_active &= level_db > peak_db - config.dynamic_range_db
    is_tone = apply_opening(measures.flux < config.max_tone_flux, config.transient_radius)
    is_noise = apply_opening(~is_active, config.noise_radius)
    is_noise &= level_db > peak_db - config.noise_range_db
    is_allowed = ~apply_dilation(is_tone | is_noise, config.transient_radius)

    is_near_voiced = apply_dilation(is_voiced & is_active, config.consonant_radius)
    is_speech = is_active & is_near_voiced & is_allowed
    return np.asarray(apply_dilation(is_speech, config.hangover_radius) & is_allowed)


def _detect_buzzer_frames(measures: _FrameMeasures, config: SpeechDetectorConfig) -> Array:
    total_db = 10 * np.log10(measures.band_powers.sum(axis=1))
    ripple_db = apply_dilation(total_db, 1) - apply_erosion(total_db, 1)
    is_steady = (measures.flux < config.max_buzzer_flux) & (ripple_db < config.max_buzzer_ripple_db)
    is_steady |= measures.flux < config.max_tone_flux
    return apply_dilation(is_steady, config.transient_radius)


def _smooth_frames(values: Array) -> Array:
    """Average each row with its two neighbors, repeating the first and the last row."""
    padded = np.concatenate([values[:1], values, values[-1:]])
    return np.asarray((padded[:-2] + values + padded[2:]) / 3)


@functools.cache
def _create_analyzer(
    frame_length: int, sample_rate: float, config: SpeechDetectorConfig
) -> _Analyzer:
    window = frame_length * np.hanning(frame_length + 1)[:-1] ** config.window_exponent
    frequencies = np.fft.rfftfreq(frame_length, 1 / sample_rate)
    frequencies = frequencies[frequencies < config.high_frequency, None]
    shifted_edges = np.geomspace(
        config.low_frequency + _MEL_BREAK_FREQUENCY,
        config.high_frequency + _MEL_BREAK_FREQUENCY,
        config.band_count + 1,
    )
    edges = shifted_edges - _MEL_BREAK_FREQUENCY
    is_in_band = (frequencies >= edges[:-1]) & (frequencies < edges[1:])
    band_matrix = is_in_band[:, is_in_band.any(axis=0)]  # Low sample rates lack the upper bands.
    comb_bin_count = int((frequencies < config.pitch.high_cutoff).sum())
    comb = create_pitch_comb(
        config.pitch, comb_bin_count, sample_rate / frame_length, normalize=True
    )
    return _Analyzer(window.astype(np.float32), band_matrix.astype(np.float32), comb)
