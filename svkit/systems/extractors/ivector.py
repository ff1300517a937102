"""The i-vector extractor, and its streaming training."""

import functools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from msgspec import field

from svkit.arrays import Array, Arrays, add_key_prefix, create_rng, select_key_prefix
from svkit.config import ConfigSection, FeatureTransformConfig, Settings
from svkit.data.utterance import InputSpec, Utterance, get_voiced_features
from svkit.models.gmm import Gmm
from svkit.models.gmm_statistics import compute_baum_welch_statistics
from svkit.models.total_variability import (
    TotalVariabilityModel,
    accumulate_subspace_statistics,
    compute_subspace_axes,
    generate_random_axes,
)
from svkit.runtime.shards import Shards
from svkit.systems.base import Component
from svkit.systems.extractors.base import Embeddings, TrainingEmbeddings
from svkit.systems.training_data import (
    LabeledFrames,
    TrainingConfiguration,
    TrainingData,
    pack_frames,
    unpack_frames,
)
from svkit.systems.ubm_training import estimate_scaled_posterior_gmm, get_or_train_ubm

_SUBSPACE_ITERATION_COUNT = 2


class IvectorExtractorConfig(ConfigSection, frozen=True):
    """A `posterior_scale` below 1 smooths the posteriors, which helps short utterances."""

    transform: FeatureTransformConfig = field(name="transform")
    posterior_scale: float = field(name="posterior_scale")
    frame_stride: int = field(name="frame_stride")


@dataclass(frozen=True)
class _StatisticsAccumulator:
    """`ubm` gives the posteriors, and `scaled_posterior_gmm` the means and variances."""

    config: IvectorExtractorConfig
    ubm: Gmm
    scaled_posterior_gmm: Gmm

    def compute_statistics(self, utterance_frames: Sequence[Array]) -> Array:
        """Return Baum-Welch statistics, weighting each frame for those that the stride skips."""
        return compute_baum_welch_statistics(
            self.ubm,
            utterance_frames,
            self.config.posterior_scale,
            self.ubm.compute_whitening(self.scaled_posterior_gmm),
            self.config.frame_stride,
        )

    def compute_shard_statistics(self, shard: Arrays) -> Arrays:
        statistics = self.compute_statistics([item.frames for item in unpack_frames(shard)])
        return {"statistics": statistics, "labels": shard["labels"]}


@dataclass(frozen=True)
class IvectorExtractor:
    """Features to Baum-Welch statistics to i-vectors."""

    accumulator: _StatisticsAccumulator
    model: TotalVariabilityModel

    @classmethod
    def prepare_training_data(
        cls, configuration: TrainingConfiguration, utterances: Iterable[Utterance]
    ) -> Arrays:
        config = _create_config(configuration.settings)
        return pack_frames(
            LabeledFrames(_select_frames(utterance, config), utterance.speaker_index)
            for utterance in utterances
        )

    @classmethod
    def train(
        cls, configuration: TrainingConfiguration, training_data: TrainingData
    ) -> tuple[Self, list[TrainingEmbeddings]]:
        config, run_name = _create_config(configuration.settings), training_data.run_name
        frames = training_data.select_shards()
        ubm = get_or_train_ubm(configuration, training_data)
        scaled_gmm = estimate_scaled_posterior_gmm(frames, ubm, config.posterior_scale, run_name)
        accumulator = _StatisticsAccumulator(config, ubm, scaled_gmm)
        statistics = frames.store_blocks(
            accumulator.compute_shard_statistics, f"{run_name} statistics"
        )
        model = _train_model(statistics, scaled_gmm, configuration.settings, f"{run_name} i-vector")
        job = functools.partial(_extract_shard_ivectors, model)
        ivectors = statistics.store_blocks(job, f"{run_name} i-vectors")
        return cls(accumulator, model), [TrainingEmbeddings(ivectors, training_data.speaker_count)]

    @classmethod
    def from_component(cls, input_spec: InputSpec, component: Component) -> Self:
        parameters = component.parameters
        accumulator = _StatisticsAccumulator(
            component.parse_config(IvectorExtractorConfig),
            Gmm.from_parameters(select_key_prefix("ubm", parameters)),
            Gmm.from_parameters(select_key_prefix("scaled_posterior_gmm", parameters)),
        )
        return cls(accumulator, TotalVariabilityModel.from_parameters(parameters))

    def get_component(self) -> Component:
        scaled_gmm = self.accumulator.scaled_posterior_gmm
        parameters = (
            self.model.get_parameters()
            | add_key_prefix("ubm", self.accumulator.ubm.get_parameters())
            | add_key_prefix("scaled_posterior_gmm", scaled_gmm.get_parameters())
        )
        return Component(self.accumulator.config, parameters)

    @property
    def stream_dimensions(self) -> list[int]:
        return [self.model.loadings.shape[2]]

    def extract_embeddings(self, utterances: Sequence[Utterance]) -> Embeddings:
        frames = [_select_frames(utterance, self.accumulator.config) for utterance in utterances]
        ivectors = self.model.extract_ivectors(self.accumulator.compute_statistics(frames))
        return Embeddings([ivectors], np.ones(len(ivectors)))


def _create_config(settings: Settings) -> IvectorExtractorConfig:
    ivector = settings.ivector
    return IvectorExtractorConfig(settings.pipeline, ivector.softness, ivector.subsample)


def _select_frames(utterance: Utterance, config: IvectorExtractorConfig) -> Array:
    return get_voiced_features(utterance, config.transform, config.frame_stride)


def _train_model(
    statistics: Shards[Arrays], gmm: Gmm, settings: Settings, checkpoint_key: str
) -> TotalVariabilityModel:
    counts = statistics.sum_blocks(_count_utterances, f"{checkpoint_key} utterance count")
    rank = settings.ivector.dimension or _choose_rank(int(counts["count"]))
    rank = min(rank, gmm.means.size)
    initialization_key = f"{checkpoint_key} initialization"
    initialize = functools.partial(
        _initialize_model, statistics, gmm, rank, settings.seed, initialization_key
    )
    parameters = statistics.load_or_compute(initialization_key, initialize)
    iteration_count = settings.ivector.iterations
    for iteration in range(1, iteration_count + 1):
        label = f"{checkpoint_key} iteration {iteration}/{iteration_count}"
        model = TotalVariabilityModel.from_parameters(parameters)
        run_iteration = functools.partial(_run_em_iteration, statistics, model, label)
        parameters = statistics.load_or_compute(f"{checkpoint_key} {iteration}", run_iteration)
    return TotalVariabilityModel.from_parameters(parameters)


def _choose_rank(utterance_count: int) -> int:
    max_rank = 400 if utterance_count > 20_000 else 200
    return int(np.clip(utterance_count // 12, 10, max_rank))


def _initialize_model(
    statistics: Shards[Arrays], gmm: Gmm, rank: int, seed: int, progress_label: str
) -> Arrays:
    axes = generate_random_axes(gmm.means.size, rank, create_rng("ivector", seed))
    for iteration in range(1, _SUBSPACE_ITERATION_COUNT + 1):
        job = functools.partial(_accumulate_subspace_statistics, axes, gmm.weights)
        sums = statistics.sum_blocks(job, f"{progress_label} {iteration}")
        axes, variances = compute_subspace_axes(sums)
    model = TotalVariabilityModel.from_principal_axes(axes, variances, gmm.weights, rank)
    return model.get_parameters()


def _run_em_iteration(
    statistics: Shards[Arrays], model: TotalVariabilityModel, progress_label: str
) -> Arrays:
    job = functools.partial(_accumulate_em_statistics, model)
    return model.reestimate(statistics.sum_blocks(job, progress_label)).get_parameters()


def _count_utterances(shard: Arrays) -> Arrays:
    return {"count": np.array(len(shard["labels"]))}


def _accumulate_subspace_statistics(axes: Array, weights: Array, shard: Arrays) -> Arrays:
    return accumulate_subspace_statistics(axes, weights, shard["statistics"])


def _accumulate_em_statistics(model: TotalVariabilityModel, shard: Arrays) -> Arrays:
    return model.accumulate_em_statistics(shard["statistics"])


def _extract_shard_ivectors(model: TotalVariabilityModel, shard: Arrays) -> Arrays:
    return {"vectors": model.extract_ivectors(shard["statistics"]), "labels": shard["labels"]}
