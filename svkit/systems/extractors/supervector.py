"""The extractors of the systems default and accurate: GMM supervectors of audio."""

import collections
import functools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from msgspec import field
from msgspec.structs import replace

from svkit.arrays import Array, Arrays, add_key_prefix, create_rng, select_key_prefix
from svkit.config import ConfigSection
from svkit.data.chunking import split_proportionally
from svkit.data.utterance import InputSpec, Utterance
from svkit.features.spectral_augmentation import corrupt_energies
from svkit.features.supervector_config import SupervectorConfig
from svkit.features.supervector_frontend import (
    FilterBankFrames,
    compute_stream_features,
    iter_stream_frames,
)
from svkit.systems.base import Component
from svkit.systems.extractors.base import Embeddings, ScorerDefaults, TrainingEmbeddings
from svkit.systems.extractors.supervector_stream import SupervectorStream
from svkit.systems.training_data import (
    LabeledFrames,
    TrainingConfiguration,
    TrainingData,
    pack_frames,
)

_DURATION_EXPONENT = 0.7
_MIN_WIDEBAND_SAMPLE_RATE = 12_000
_BAND_SAMPLE_STRIDE = 8
_MIN_SPEAKER_COUNT_TO_SHARE_GMMS = 60
_NARROWBAND_CONFIG = SupervectorConfig(
    window_milliseconds=12,
    filter_count=32,
    break_frequency=0.2,
    cepstrum_count=24,
    delta_count=24,
    delta_window=2,
)


class SupervectorExtractorConfig(ConfigSection, frozen=True):
    """An utterance's enrollment weight is (frame count / 100) ** `duration_exponent`."""

    streams: tuple[SupervectorConfig, ...] = field(name="streams")
    duration_exponent: float = field(name="duration_exponent")


@dataclass(frozen=True)
class SupervectorExtractor:
    """One supervector for each stream. The class variables configure training."""

    streams: tuple[SupervectorStream, ...]
    sample_rate: int
    duration_exponent: float

    stream_configs: ClassVar[tuple[SupervectorConfig, ...]] = (SupervectorConfig(),)
    narrowband_stream_configs: ClassVar[tuple[SupervectorConfig, ...]] = (_NARROWBAND_CONFIG,)
    # Vocal tract length perturbation: each warped copy of a speaker is a new class.
    # The first factor must be 1.
    warp_factors: ClassVar[tuple[float, ...]] = (1, 0.9, 1.1)
    # Training speech is cut to about the length of a test.
    chunk_frame_count: ClassVar[int] = 250
    # This fraction of the chunks gets noise or reverberation, as within-speaker variation.
    corruption_probability: ClassVar[float] = 0.02
    scorer_defaults: ClassVar[ScorerDefaults] = ScorerDefaults(
        max_pca_dimension=300, whitening_exponent=0.5, shrinkage=0.15, residual_weight=100.0
    )

    @classmethod
    def prepare_training_data(
        cls, configuration: TrainingConfiguration, utterances: Iterable[Utterance]
    ) -> Arrays:
        sample_rate = configuration.input_spec.sample_rate
        assert sample_rate
        configs = cls._get_stream_configs(sample_rate)
        packs: dict[str, list[LabeledFrames]] = collections.defaultdict(list)
        for utterance in utterances:
            label = utterance.speaker_index
            rng = create_rng("corruption", configuration.settings.seed, utterance.utterance_id)
            streams = iter_stream_frames(utterance.values, sample_rate, configs, cls.warp_factors)
            for index, (config, copies) in enumerate(zip(configs, streams)):
                sampled_log_energies = np.log(copies[0].energies[::_BAND_SAMPLE_STRIDE])
                packs[f"bands{index}"].append(LabeledFrames(sampled_log_energies, label))
                for copy_label, frames in enumerate(copies, label * len(copies)):
                    chunks = cls._create_training_chunks(frames, config, rng)
                    packs[f"stream{index}"] += (LabeledFrames(c, copy_label) for c in chunks)
        shard: Arrays = {}
        for prefix, items in packs.items():
            shard |= add_key_prefix(prefix, pack_frames(items))
        return shard

    @classmethod
    def train(
        cls, configuration: TrainingConfiguration, training_data: TrainingData
    ) -> tuple[Self, list[TrainingEmbeddings]]:
        """Among many speakers, one hardly affects a small GMM, so the folds share the final one."""
        extractor_data = training_data
        if training_data.speaker_count >= _MIN_SPEAKER_COUNT_TO_SHARE_GMMS:
            extractor_data = training_data.include_all_speakers()
        copy_count = len(cls.warp_factors)
        class_count = training_data.speaker_count * copy_count
        sample_rate = configuration.input_spec.sample_rate
        assert sample_rate
        streams, embeddings = [], []
        for index, config in enumerate(cls._get_stream_configs(sample_rate)):
            checkpoint_key = f"{extractor_data.run_name} stream {index + 1}"
            chunks = extractor_data.select_shards(f"stream{index}", copy_count)
            log_energies = extractor_data.select_shards(f"bands{index}")
            estimate_parameters = functools.partial(
                SupervectorStream.estimate_parameters,
                config,
                chunks,
                log_energies,
                copy_count,
                configuration.settings.seed,
                checkpoint_key,
            )
            parameters = chunks.load_or_compute(f"{checkpoint_key} parameters", estimate_parameters)
            stream = SupervectorStream.from_parameters(config, parameters)
            supervectors = chunks.store_blocks(
                stream.extract_shard_supervectors, f"{checkpoint_key} supervectors"
            )
            if extractor_data is not training_data:
                supervectors = training_data.exclude_speaker_vectors(supervectors, copy_count)
            streams.append(stream)
            embeddings.append(TrainingEmbeddings(supervectors, class_count, cls.scorer_defaults))
        return cls(tuple(streams), sample_rate, _DURATION_EXPONENT), embeddings

    @classmethod
    def from_component(cls, input_spec: InputSpec, component: Component) -> Self:
        config = component.parse_config(SupervectorExtractorConfig)
        streams = tuple(
            SupervectorStream.from_parameters(
                stream_config, select_key_prefix(f"stream{index}", component.parameters)
            )
            for index, stream_config in enumerate(config.streams)
        )
        assert input_spec.sample_rate
        return cls(streams, input_spec.sample_rate, config.duration_exponent)

    def get_component(self) -> Component:
        parameters: Arrays = {}
        for index, stream in enumerate(self.streams):
            parameters |= add_key_prefix(f"stream{index}", stream.get_parameters())
        configs = tuple(stream.config for stream in self.streams)
        return Component(SupervectorExtractorConfig(configs, self.duration_exponent), parameters)

    @property
    def stream_dimensions(self) -> list[int]:
        return [stream.dimension for stream in self.streams]

    def extract_embeddings(self, utterances: Sequence[Utterance]) -> Embeddings:
        configs = [stream.config for stream in self.streams]
        stream_frames: list[list[Array]] = [[] for _ in self.streams]
        for utterance in utterances:
            filter_banks = iter_stream_frames(utterance.values, self.sample_rate, configs)
            for stream, features, (frames,) in zip(self.streams, stream_frames, filter_banks):
                features.append(stream.compute_features(frames))
        frame_counts = np.array([len(frames) for frames in stream_frames[0]])
        supervectors = [
            stream.extract_supervectors(utterance_frames)
            for stream, utterance_frames in zip(self.streams, stream_frames)
        ]
        return Embeddings(supervectors, (frame_counts / 100) ** self.duration_exponent)

    @classmethod
    def _get_stream_configs(cls, sample_rate: int) -> tuple[SupervectorConfig, ...]:
        if sample_rate < _MIN_WIDEBAND_SAMPLE_RATE:
            return cls.narrowband_stream_configs
        return cls.stream_configs

    @classmethod
    def _create_training_chunks(
        cls, frames: FilterBankFrames, config: SupervectorConfig, rng: np.random.Generator
    ) -> list[Array]:
        """Return the features of each chunk. Corruption overwrites `frames.energies`."""
        energies = frames.energies
        chunk_count = max(1, round(len(energies) / cls.chunk_frame_count))
        chunk_slices = split_proportionally(len(energies), chunk_count)
        for rows in chunk_slices:
            if rng.random() < cls.corruption_probability:
                energies[rows] = corrupt_energies(energies[rows], config, rng)
        features = compute_stream_features(np.log(energies), frames.pitch_features, config)
        return [features[rows] for rows in chunk_slices]


class MultiStreamSupervectorExtractor(SupervectorExtractor):
    """Four front ends that differ in window length, frequency band and normalization."""

    stream_configs = (
        SupervectorConfig(),
        # Too short to resolve the harmonics, so it measures the spectral envelope alone.
        SupervectorConfig(window_milliseconds=8, filter_count=40, cepstrum_count=30),
        SupervectorConfig(
            window_milliseconds=25,
            low_frequency=0.25,
            filter_count=30,
            cepstrum_count=22,
            delta_count=14,
            delta_window=2,
            use_pitch=True,
            mean_removal=0.75,
        ),
        SupervectorConfig(
            window_milliseconds=8, filter_count=30, cepstrum_count=24, delta_count=0, mean_removal=1
        ),
    )
    narrowband_stream_configs = (
        _NARROWBAND_CONFIG,
        replace(_NARROWBAND_CONFIG, window_milliseconds=8, break_frequency=0.7, delta_window=1),
        replace(_NARROWBAND_CONFIG, window_milliseconds=25, use_pitch=True, mean_removal=0.75),
        replace(_NARROWBAND_CONFIG, delta_count=0, mean_removal=1),
    )
