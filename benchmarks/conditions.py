"""The conditions of the mismatch grid: simulated channels, noise and sounds before the speech.

Samples are float32 on the scale of 16-bit PCM. Every condition keeps the sample rate.
"""

import io
import subprocess
import zlib
from collections.abc import Callable

import numpy as np
import soundfile
import soxr
from numpy.typing import NDArray

type Samples = NDArray[np.float32]
type Condition = Callable[[Samples, int, np.random.Generator], Samples]

FULL_SCALE = 32768


def keep_unchanged(samples: Samples, rate: int, rng: np.random.Generator) -> Samples:
    return samples


def resample_through_8khz(samples: Samples, rate: int, rng: np.random.Generator) -> Samples:
    return _quantize(soxr.resample(soxr.resample(samples, rate, 8000), 8000, rate))


def apply_lowpass(samples: Samples, rate: int, rng: np.random.Generator) -> Samples:
    """Remove the top eighth of the band: above 7 kHz at a sample rate of 16 kHz."""
    return _quantize(_run_sox(samples, rate, "sinc", f"-{rate * 7 // 16}"))


def simulate_telephone(samples: Samples, rate: int, rng: np.random.Generator) -> Samples:
    """Keep 300-3400 Hz, and encode as 8 kHz mu-law."""
    narrowband = _run_sox(soxr.resample(samples, rate, 8000), 8000, "sinc", "300-3400")
    decoded = _transcode(narrowband, 8000, format="WAV", subtype="ULAW")
    return _quantize(soxr.resample(decoded, 8000, rate))


def add_white_noise(samples: Samples, rate: int, rng: np.random.Generator) -> Samples:
    """Add white noise at 20 dB SNR, measured over the whole recording."""
    return _quantize(samples + 0.1 * samples.std() * rng.standard_normal(len(samples)))


def add_reverberation(samples: Samples, rate: int, rng: np.random.Generator) -> Samples:
    return _quantize(_run_sox(samples, rate, "reverb", "70"))


def transcode_mp3(samples: Samples, rate: int, rng: np.random.Generator) -> Samples:
    """Encode as MP3 at 32 kbit/s, for a sample rate of 8 to 24 kHz."""
    # libsndfile maps compression levels 0 to 1 onto the MPEG version's range of bit rates.
    max_kbps = 160 if rate >= 16000 else 64
    level = (max_kbps - 32.5) / (max_kbps - 8)
    return _quantize(
        _transcode(samples, rate, format="MP3", bitrate_mode="CONSTANT", compression_level=level)
    )


def prepend_tone(samples: Samples, rate: int, rng: np.random.Generator) -> Samples:
    """Prepend 1 s of a 1 kHz tone at half the recording's peak."""
    tone = np.abs(samples).max() / 2 * np.sin(2 * np.pi * 1000 * np.arange(rate) / rate)
    return _quantize(np.concatenate([tone, samples]))


def prepend_noise(samples: Samples, rate: int, rng: np.random.Generator) -> Samples:
    """Prepend 10 s of noise with the spectrum and level of the recording's quietest 0.2 s."""
    window_length, noise_length = min(rate // 5, len(samples)), 10 * rate
    windows = np.lib.stride_tricks.sliding_window_view(samples, window_length)[:: rate // 100]
    quietest = windows[windows.var(axis=1).argmin()]
    tapered = (quietest - quietest.mean()) * np.hanning(window_length)
    magnitudes = np.abs(np.fft.rfft(tapered, noise_length))
    noise = np.fft.irfft(magnitudes * np.fft.rfft(rng.standard_normal(noise_length)))
    noise *= quietest.std() / (noise.std() + 1e-30)
    return _quantize(np.concatenate([noise + quietest.mean(), samples]))


def attenuate_40db(samples: Samples, rate: int, rng: np.random.Generator) -> Samples:
    return _quantize(samples / 100)


def clip_peaks(samples: Samples, rate: int, rng: np.random.Generator) -> Samples:
    """Amplify until the peak is 8 times full scale, and clip."""
    return _quantize(samples * (8 * FULL_SCALE / max(float(np.abs(samples).max()), 1)))


CONDITIONS: dict[str, Condition] = {
    "unchanged": keep_unchanged,
    "8khz": resample_through_8khz,
    "lowpass": apply_lowpass,
    "telephone": simulate_telephone,
    "white-noise": add_white_noise,
    "reverberation": add_reverberation,
    "mp3": transcode_mp3,
    "tone-first": prepend_tone,
    "noise-first": prepend_noise,
    "quiet": attenuate_40db,
    "clipping": clip_peaks,
}


def apply_condition(name: str, samples: Samples, rate: int, utterance_id: str) -> Samples:
    """Return an utterance in one of CONDITIONS, seeded by `name` and `utterance_id`."""
    rng = np.random.default_rng(zlib.crc32(f"{name} {utterance_id}".encode()))
    return CONDITIONS[name](samples, rate, rng)


def _quantize(samples: NDArray[np.floating]) -> Samples:
    """Round and clip as a 16-bit file does."""
    return np.asarray(np.rint(samples).clip(-FULL_SCALE, FULL_SCALE - 1), np.float32)


def _transcode(samples: Samples, rate: int, **options: str | float) -> Samples:
    encoded = io.BytesIO()
    soundfile.write(encoded, (samples / FULL_SCALE).clip(-1, 1), rate, **options)
    encoded.seek(0)
    return np.asarray(soundfile.read(encoded, dtype="float32")[0] * FULL_SCALE)


def _run_sox(samples: Samples, rate: int, *effect: str) -> Samples:
    stream = ["-t", "f32", "-r", str(rate), "-c", "1", "-"]
    output = subprocess.run(
        ["sox", "-R", "-V1", *stream, *stream, *effect],
        input=np.asarray(samples / FULL_SCALE, np.float32).tobytes(),
        stdout=subprocess.PIPE,
        check=True,
    ).stdout
    return np.frombuffer(output, np.float32) * FULL_SCALE
