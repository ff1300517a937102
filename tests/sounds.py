"""Synthetic non-speech sounds, with samples in [-1, 1]."""

import numpy as np


def generate_non_speech_sounds(sample_rate=16000, seconds=3, seed=0):
    """Return {name: samples} for noises, hums, tones and clicks, with and without a noise floor."""
    rng = np.random.default_rng(seed)
    sample_indices = np.arange(int(sample_rate * seconds))
    sample_count = len(sample_indices)
    times = sample_indices / sample_rate
    white_noise = rng.standard_normal(sample_count)

    def generate_colored_noise(exponent):
        spectrum = np.fft.rfft(white_noise)
        return np.fft.irfft(spectrum / np.arange(1, len(spectrum) + 1) ** exponent, sample_count)

    def generate_tone(frequency):
        """`frequency` is in Hz: a constant, or one value per sample."""
        frequencies = np.broadcast_to(frequency, sample_count)
        return np.sin(2 * np.pi * np.cumsum(frequencies) / sample_rate)

    def generate_hum(f0):
        return sum(
            np.sin(2 * np.pi * f0 * harmonic * times + rng.uniform(0, 6)) / harmonic
            for harmonic in range(1, 30)
        )

    def generate_clicks(clicks_per_second):
        return np.where(sample_indices % (sample_rate // clicks_per_second) == 5, 1.0, 0.0)

    def apply_gate(is_on, samples):
        return np.where(is_on, samples, 0.0)

    is_burst = (times * rng.uniform(1.5, 4)) % 1 < 0.5
    note_indices = (times * 5).astype(int)
    is_key_pressed = (times * 5) % 1 < 0.6
    dtmf_row_tone = generate_tone(697 + 80 * (note_indices % 4))
    dtmf_column_tone = generate_tone(1209 + 130 * (note_indices % 3))
    sounds = {
        "white noise": white_noise,
        "pink noise": generate_colored_noise(0.5),
        "brown noise": generate_colored_noise(1),
        "white noise bursts": apply_gate(is_burst, white_noise),
        "brown noise bursts": apply_gate(is_burst, generate_colored_noise(1)),
        "modulated noise": generate_colored_noise(0.5) * np.sin(2 * np.pi * 2 * times) ** 2,
        "50 Hz hum": generate_hum(50),
        "60 Hz hum": generate_hum(60),
        "hum with an onset": apply_gate(times > seconds / 2, generate_hum(120)),
        "tone": generate_tone(rng.uniform(100, 3000)),
        "low beeps": apply_gate(is_burst, generate_tone(rng.uniform(100, 300))),
        "beeps": apply_gate(is_burst, generate_tone(1000)),
        "chord": generate_tone(262) + generate_tone(330) + generate_tone(392),
        "buzzer": apply_gate(is_burst, np.sign(generate_tone(rng.uniform(100, 400)))),
        "sweep": generate_tone(100 + 3000 * times / seconds),
        "siren": generate_tone(600 + 300 * np.sin(2 * np.pi * times)),
        "melody": generate_tone(rng.uniform(150, 900, note_indices[-1] + 1)[note_indices]),
        "DTMF": apply_gate(is_key_pressed, dtmf_row_tone + dtmf_column_tone),
        "clicks": generate_clicks(8),
        "fast clicks": generate_clicks(100),
        "crackle": apply_gate(rng.random(sample_count) < 30 / sample_rate, white_noise),
        "knocks": generate_colored_noise(0.7) * np.exp(-((times * 4) % 1) * 12),
    }
    clean_sounds = {name: 0.5 * samples / np.abs(samples).max() for name, samples in sounds.items()}
    noise_floor = 0.003 * white_noise[::-1]
    noisy_sounds = {
        f"{name} with a noise floor": samples + noise_floor
        for name, samples in clean_sounds.items()
    }
    silent_sounds = {
        "silence": np.zeros(sample_count),
        "DC offset": np.full(sample_count, 0.2),
        "faint noise": 1e-4 * white_noise,
    }
    return clean_sounds | noisy_sounds | silent_sounds
