"""An utterance in the form that a system takes as input."""

from typing import NamedTuple

import numpy as np
from msgspec import field

from svkit.arrays import Array, compute_hash64
from svkit.config import ConfigSection, FeatureConfig, FeatureTransformConfig, InputKind, VadConfig
from svkit.features.speech_detection import SpeechDetectorConfig
from svkit.features.transforms import transform_features

_SAMPLE_HASH_STRIDE = 16


class InputSpec(ConfigSection, frozen=True, kw_only=True, omit_defaults=True):
    """The input of a model. Fields that do not apply to `kind` are None.

    Attributes:
        kind: Whether `Utterance.values` holds samples, features or one embedding.
        sample_rate: The rate at which audio is read; None if the model cannot read audio.
        min_sample_rate: Audio from this rate up is upsampled; None if the model never upsamples.
        dimension: The dimension of the features or embeddings.
        features: How to compute the features from audio; None for another toolkit's features.
        vad: The VAD for features that have no vad.scp.
        speech_detector: Selects the samples that an audio model gets. None in format 1, whose
            models get all of them.
        max_pause_seconds: Audio keeps the pauses up to this long; None to keep speech alone.
        seed: Seeds the initialization of speaker GMMs.
    """

    kind: InputKind = field(name="kind")
    sample_rate: int | None = field(default=None, name="sample_rate")
    min_sample_rate: int | None = field(default=None, name="min_sample_rate")
    dimension: int | None = field(default=None, name="dimension")
    features: FeatureConfig | None = field(default=None, name="features")
    vad: VadConfig | None = field(default=None, name="vad")
    speech_detector: SpeechDetectorConfig | None = field(default=None, name="speech_detector")
    max_pause_seconds: float | None = field(default=None, name="max_pause_seconds")
    seed: int | None = field(default=None, name="seed")

    def get_lowest_sample_rate(self) -> int:
        """Return the lowest sample rate of the audio that the model accepts."""
        return self.min_sample_rate or self.sample_rate or 0


class Utterance(NamedTuple):
    """One utterance.

    Attributes:
        values: Samples at the model's rate, (frames, dimension) features, or one embedding.
        is_voiced: For features, the VAD decision of each frame.
        utterance_id: The id in the data directory, or the name to show in messages.
        speaker_index: The training label; -1 outside training.
        seconds: The amount of speech that enrolling this utterance adds; 0 for audio in which
            the speech detector finds none.
        is_continuation: This is a further part of the preceding utterance, which is long.
    """

    values: Array
    is_voiced: Array | None = None
    utterance_id: str = ""
    speaker_index: int = -1
    seconds: float = 0.0
    is_continuation: bool = False


def get_voiced_features(
    utterance: Utterance, transform_config: FeatureTransformConfig, frame_stride: int = 1
) -> Array:
    """Return every `frame_stride`-th voiced frame, after deltas and normalization."""
    assert utterance.is_voiced is not None
    frame_indices = np.flatnonzero(utterance.is_voiced)[::frame_stride]
    return transform_features(utterance.values, frame_indices, transform_config)


def compute_content_hash(values: Array, input_kind: InputKind) -> bytes:
    """Return 8 bytes that identify a recording without revealing it."""
    hashed_values = values[::_SAMPLE_HASH_STRIDE] if input_kind == "audio" else values
    return compute_hash64(hashed_values.tobytes()).to_bytes(8)
