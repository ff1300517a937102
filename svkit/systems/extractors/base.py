"""The interface of embedding extractors, and a base class for those that need no training."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Protocol, Self

from svkit.arrays import Array, Arrays, add_key_prefix
from svkit.data.utterance import InputSpec, Utterance
from svkit.runtime.shards import Shards
from svkit.systems.base import Component
from svkit.systems.training_data import (
    LabeledFrames,
    TrainingConfiguration,
    TrainingData,
    pack_frames,
)


class Embeddings(NamedTuple):
    """The embeddings of N utterances.

    Attributes:
        streams: One (N, dimension) float32 matrix for each stream. Most extractors have one.
        weights: (N,) weights of the utterances in an enrollment.
    """

    streams: Sequence[Array]
    weights: Array


class ScorerDefaults(NamedTuple):
    """The hyperparameters of the scorer that suit an extractor's embeddings.

    Attributes:
        max_pca_dimension: The number of principal axes, if the data supports them.
        whitening_exponent: Below 1, because full whitening amplifies poorly estimated axes.
        shrinkage: PLDA's, unless scorer.shrinkage is set.
        residual_weight: See `EmbeddingScorer`.
    """

    max_pca_dimension: int = 400
    whitening_exponent: float = 0.65
    shrinkage: float = 0.3
    residual_weight: float = 0.0


class TrainingEmbeddings(NamedTuple):
    """One stream's shards of "vectors" and "labels", which are below `class_count`."""

    shards: Shards[Arrays]
    class_count: int
    scorer_defaults: ScorerDefaults = ScorerDefaults()


class EmbeddingExtractor(Protocol):
    """Maps utterances to embeddings, with its own front end. Instances must be picklable."""

    @classmethod
    def prepare_training_data(
        cls, configuration: TrainingConfiguration, utterances: Iterable[Utterance]
    ) -> Arrays:
        """Convert one block of training utterances to a shard. This runs once for all folds."""

    @classmethod
    def train(
        cls, configuration: TrainingConfiguration, training_data: TrainingData
    ) -> tuple[Self, list[TrainingEmbeddings]]:
        """Return the extractor, and each stream's embeddings of the training data."""

    @classmethod
    def from_component(cls, input_spec: InputSpec, component: Component) -> Self: ...

    def get_component(self) -> Component:
        """Return every value that affects an embedding."""

    @property
    def stream_dimensions(self) -> Sequence[int]: ...

    def extract_embeddings(self, utterances: Sequence[Utterance]) -> Embeddings: ...


class FrozenExtractor(ABC):
    """An extractor that is not trained. It embeds the training data once, for all folds."""

    @classmethod
    @abstractmethod
    def create(cls, configuration: TrainingConfiguration) -> Self: ...

    @property
    @abstractmethod
    def stream_dimensions(self) -> Sequence[int]: ...

    @abstractmethod
    def extract_embeddings(self, utterances: Sequence[Utterance]) -> Embeddings: ...

    @classmethod
    def prepare_training_data(
        cls, configuration: TrainingConfiguration, utterances: Iterable[Utterance]
    ) -> Arrays:
        block = list(utterances)
        labels = [utterance.speaker_index for utterance in block]
        embeddings = cls.create(configuration).extract_embeddings(block)
        shard: Arrays = {}
        for index, vectors in enumerate(embeddings.streams):
            packed = pack_frames(map(LabeledFrames, vectors[:, None], labels))
            shard |= add_key_prefix(f"stream{index}", packed)
        return shard

    @classmethod
    def train(
        cls, configuration: TrainingConfiguration, training_data: TrainingData
    ) -> tuple[Self, list[TrainingEmbeddings]]:
        extractor = cls.create(configuration)
        streams = []
        for index in range(len(extractor.stream_dimensions)):
            packed = training_data.select_shards(f"stream{index}")
            shards = packed.select_blocks(range(len(packed.loaders)), _get_labeled_vectors)
            streams.append(TrainingEmbeddings(shards, training_data.speaker_count))
        return extractor, streams


def _get_labeled_vectors(shard: Arrays) -> Arrays:
    return {"vectors": shard["frames"], "labels": shard["labels"]}
