"""The extractor of `neural`: a pretrained ONNX network behind the front end of its training."""

import functools
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

import numpy as np
from msgspec import field

from svkit.arrays import Array, create_rng
from svkit.config import ConfigSection, FeatureConfig
from svkit.data.chunking import split_evenly
from svkit.data.utterance import InputSpec, Utterance
from svkit.features.fbank import compute_fbank
from svkit.features.speech_detection import DEFAULT_SPEECH_DETECTOR
from svkit.io.audio import FULL_SCALE
from svkit.io.onnx_network import OnnxNetwork
from svkit.systems.base import Component
from svkit.systems.records import RawEmbedding

_NETWORK_FILE_NAME = "extractor.onnx"
_TELEPHONE_SAMPLE_RATE = 8000
_MAX_PAUSE_SECONDS = 0.7  # Training included short pauses, and removing them adds errors.
_PROBE_SECONDS = 2.015  # 200 frames: whole pooling segments, on which all exports of CAM++ agree.


class FrontEndConfig(ConfigSection, frozen=True, kw_only=True):
    """How audio becomes the network's input.

    Attributes:
        sample_rate: The network's sample rate.
        mel_bin_count: The number of log mel energies in a frame.
        window_type: The window function of a frame.
        sample_scale: Multiplies samples on the 16-bit scale.
        max_window_seconds: A longer recording is embedded in equal windows, which are averaged.
        min_input_seconds: Shorter speech is repeated, so that the network has frames to pool.
    """

    sample_rate: int = field(name="sample_rate")
    mel_bin_count: int = field(name="mel_bins")
    window_type: Literal["povey", "hamming"] = field(name="window_type")
    sample_scale: float = field(name="sample_scale")
    max_window_seconds: float = field(default=20.0, name="max_window_seconds")
    min_input_seconds: float = field(default=0.3, name="min_input_seconds")


@dataclass(frozen=True)
class PretrainedExtractor:
    """Embeds utterances. An embedding's weight is its seconds of speech."""

    network: OnnxNetwork
    config: FrontEndConfig

    @classmethod
    def from_file(cls, path: Path, device: str | None = None) -> Self:
        """Open an ONNX file, with the front end of its family."""
        network = OnnxNetwork.open(path, device)
        description = network.read_description()
        config = FrontEndConfig(
            sample_rate=description.sample_rate,
            mel_bin_count=description.mel_bin_count,
            window_type="hamming" if description.family == "wespeaker" else "povey",
            sample_scale=1 / FULL_SCALE if description.normalize_samples else 1.0,
        )
        return cls(network, config)

    @classmethod
    def from_component(cls, component: Component) -> Self:
        network = OnnxNetwork.open(component.files[_NETWORK_FILE_NAME])
        return cls(network, component.parse_config(FrontEndConfig))

    def get_component(self) -> Component:
        return Component(self.config, files={_NETWORK_FILE_NAME: self.network.path})

    @property
    def input_spec(self) -> InputSpec:
        """The input of a new model. An existing model has stored its own."""
        return InputSpec(
            kind="audio",
            sample_rate=self.config.sample_rate,
            min_sample_rate=min(self.config.sample_rate, _TELEPHONE_SAMPLE_RATE),
            speech_detector=DEFAULT_SPEECH_DETECTOR,
            max_pause_seconds=_MAX_PAUSE_SECONDS,
        )

    @functools.cached_property
    def probe_embedding(self) -> Array:
        """The embedding of a fixed signal, which identifies the weights and the front end.

        An 8-bit copy has that of its source.
        """
        if source_probe := self.network.read_description().source_probe:
            return np.array(source_probe, np.float32)
        sample_count = round(_PROBE_SECONDS * self.config.sample_rate)
        times = np.arange(sample_count) / self.config.sample_rate
        harmonics = np.sin(2 * np.pi * np.outer(100 * times + 20 * times**2, np.arange(1, 20)))
        noise = create_rng("probe").random(sample_count) - 0.5
        envelope = 1.1 + np.sin(2 * np.pi * 3 * times)
        return self._embed_samples(500 * (envelope * harmonics.sum(axis=1) + noise))

    def extract_embedding(self, utterance: Utterance) -> RawEmbedding:
        """Average the embeddings of the utterance's equal windows."""
        samples = utterance.values
        total_seconds = len(samples) / self.config.sample_rate
        windows = split_evenly(
            len(samples), math.ceil(total_seconds / self.config.max_window_seconds)
        )
        mean = np.mean([self._embed_samples(samples[window]) for window in windows], axis=0)
        # A chunk has the `seconds` of its whole utterance, and audio without speech has 0.
        return RawEmbedding(mean, min(utterance.seconds or total_seconds, total_seconds))

    def compute_features(self, samples: Array) -> Array:
        """Return Kaldi's log mel energies of samples on the 16-bit scale."""
        fbank_config = FeatureConfig(
            sample_frequency=self.config.sample_rate,
            num_mel_bins=self.config.mel_bin_count,
            window_type=self.config.window_type,
        )
        return compute_fbank(samples * np.float32(self.config.sample_scale), fbank_config)

    def compute_network_input(self, samples: Array) -> Array:
        """Return the mean-normalized features of one window."""
        min_sample_count = round(self.config.min_input_seconds * self.config.sample_rate)
        if len(samples) < min_sample_count:
            samples = np.resize(samples, min_sample_count)
        features = self.compute_features(samples)
        return np.asarray(features - features.mean(axis=0))

    def _embed_samples(self, samples: Array) -> Array:
        return self.network.compute_embedding(self.compute_network_input(samples))
