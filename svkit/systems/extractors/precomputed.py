"""The extractor of embeddings that another toolkit has already computed."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self, override

import numpy as np

from svkit.data.utterance import InputSpec, Utterance
from svkit.systems.base import Component
from svkit.systems.extractors.base import Embeddings, FrozenExtractor
from svkit.systems.training_data import TrainingConfiguration


@dataclass(frozen=True)
class PrecomputedExtractor(FrozenExtractor):
    """Returns its input unchanged."""

    input_spec: InputSpec

    @classmethod
    @override
    def create(cls, configuration: TrainingConfiguration) -> Self:
        return cls(configuration.input_spec)

    @classmethod
    def from_component(cls, input_spec: InputSpec, component: Component) -> Self:
        return cls(input_spec)

    def get_component(self) -> Component:
        return Component(config=None)

    @property
    @override
    def stream_dimensions(self) -> list[int]:
        assert self.input_spec.dimension
        return [self.input_spec.dimension]

    @override
    def extract_embeddings(self, utterances: Sequence[Utterance]) -> Embeddings:
        vectors = np.array([utterance.values for utterance in utterances])
        return Embeddings([vectors], np.ones(len(vectors)))
