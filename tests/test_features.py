"""Feature extraction, against closed forms and synthetic signals."""

import msgspec
import numpy as np
import pytest
from scipy.linalg import solve_toeplitz

from svkit.config import FeatureConfig, VadConfig
from svkit.features.cepstra import compute_cepstra, compute_lpc_cepstra
from svkit.features.pitch import PitchConfig, compute_pitch_features
from svkit.features.spectra import iter_power_spectra
from svkit.features.supervector_config import SupervectorConfig
from svkit.features.supervector_frontend import (
    apply_partial_cmvn,
    iter_stream_frames,
)
from svkit.features.synthesis import SAMPLE_RATE
from svkit.features.vad import compute_energy_vad, compute_energy_vad_from_samples

FEATURE_CONFIG = FeatureConfig(sample_frequency=SAMPLE_RATE)


def compute_log_energies(samples, config):
    ((frames,),) = iter_stream_frames(samples, SAMPLE_RATE, [config])
    return np.log(frames.energies)


def test_lpc_cepstra_match_the_all_pole_spectrum():
    signal = np.convolve(np.random.default_rng(0).normal(size=400), [1, 0.8, 0.3])
    autocorrelations = np.correlate(signal, signal, "full")[len(signal) - 1 :][:9]
    predictor = solve_toeplitz(autocorrelations[:-1], autocorrelations[1:])
    inverse_filter_spectrum = np.fft.rfft(np.append(1, -predictor), 4096)
    expected = np.fft.irfft(-np.log(np.abs(inverse_filter_spectrum) ** 2))
    (actual,) = compute_lpc_cepstra(autocorrelations[None])
    np.testing.assert_allclose(actual[1:], expected[1:9], atol=1e-6)


def test_vad_from_samples_matches_vad_from_features(speech_samples):
    expected = compute_energy_vad(compute_cepstra(speech_samples, FEATURE_CONFIG), VadConfig())
    actual = compute_energy_vad_from_samples(speech_samples, FEATURE_CONFIG, VadConfig())
    assert 0 < expected.sum() < len(expected)
    np.testing.assert_array_equal(actual, expected)


def test_vad_of_audio_shorter_than_a_frame_is_empty():
    features = compute_cepstra(np.ones(10, np.float32), FEATURE_CONFIG)
    assert compute_energy_vad(features, VadConfig()).shape == (0,)


@pytest.mark.parametrize("f0", [110, 160, 240])
def test_pitch_of_a_harmonic_signal_is_its_f0(f0):
    times = np.arange(SAMPLE_RATE // 4) / SAMPLE_RATE
    samples = 1000 * np.sin(2 * np.pi * f0 * np.outer(times, np.arange(1, 25))).sum(axis=1)
    config = FeatureConfig(sample_frequency=SAMPLE_RATE, frame_length=40)
    power_spectra = np.concatenate([block for _, block in iter_power_spectra(samples, config)])
    log_f0, _ = compute_pitch_features(power_spectra, SAMPLE_RATE, PitchConfig()).T
    np.testing.assert_allclose(np.exp(log_f0), f0, rtol=0.02)


def test_supervector_features_do_not_depend_on_gain(speech_samples):
    config = SupervectorConfig()
    np.testing.assert_allclose(
        compute_log_energies(speech_samples / 16, config),
        compute_log_energies(speech_samples, config),
        atol=1e-3,
    )


def test_shared_spectra_give_the_same_features_as_separate_ones(speech_samples):
    configs = [
        SupervectorConfig(),
        SupervectorConfig(filter_count=32, use_pitch=True),
        SupervectorConfig(window_milliseconds=25),
        SupervectorConfig(preemphasis_coefficient=0.9),
    ]
    streams = iter_stream_frames(speech_samples, SAMPLE_RATE, configs)
    for config, (frames,) in zip(configs, streams, strict=True):
        np.testing.assert_array_equal(
            np.log(frames.energies), compute_log_energies(speech_samples, config)
        )


def test_partial_cmvn_matches_its_definition():
    config = SupervectorConfig(cepstrum_count=2, delta_count=1, mean_removal=0.75)
    features = np.array([[1, 1, 1], [17, 17, 17]], np.float32)
    # After standardization each column is [0, 8]: its mean is 4, and 16 ** 0.25 is 2.
    actual = apply_partial_cmvn(features, config, np.ones(3, np.float32), np.full(3, 2, np.float32))
    np.testing.assert_allclose(actual, [[-2, -1.5, 0], [2, 2.5, 4]])


@pytest.mark.parametrize(
    "stored", ['{"unknown": 1}', '{"frame_selection": {"unknown": 1}}', '{"pitch": {"unknown": 1}}']
)
def test_supervector_config_rejects_unknown_fields(stored):
    with pytest.raises(msgspec.ValidationError, match="unknown field"):
        msgspec.json.decode(stored, type=SupervectorConfig)
