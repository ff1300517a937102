"""The interface that every system implements."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Protocol, Self

import msgspec
import numpy as np

from svkit.arrays import Array, Arrays
from svkit.data.utterance import InputSpec, Utterance
from svkit.systems.records import RawEmbedding, RecordingRecord, SpeakerRecord
from svkit.systems.registry import SystemSpec
from svkit.systems.training_data import TrainingConfiguration, TrainingData


class TrialIndices(NamedTuple):
    """For each trial, the index of its speaker model and of its test utterance."""

    model_indices: Array
    test_indices: Array


@dataclass(frozen=True)
class Component:
    """The stored form of a system's extractor or scorer.

    Attributes:
        config: Every value besides the arrays that affects a score; JSON-compatible.
        parameters: The arrays, under their stored keys.
        files: Other files to store in the model directory, by file name.
    """

    config: Any
    parameters: Arrays = field(default_factory=dict)
    files: Mapping[str, Path] = field(default_factory=dict)

    def parse_config[ConfigType](self, config_type: type[ConfigType]) -> ConfigType:
        return msgspec.convert(msgspec.to_builtins(self.config), config_type)


class SystemComponents(NamedTuple):
    """Enrollments stay valid while `extractor` is unchanged; `scorer` may be replaced."""

    extractor: Component
    scorer: Component


class SpeakerSystem[Representation](Protocol):
    """A trained system, without calibration.

    A representation is what scoring needs of one utterance. A voiceprint is a float32 vector of
    fixed length, to which more speech can be added. Instances are pickled for worker processes.
    """

    @classmethod
    def prepare_training_data(
        cls, configuration: TrainingConfiguration, utterances: Iterable[Utterance]
    ) -> Arrays:
        """Convert one block of training utterances to a shard. This runs once for all folds."""

    @classmethod
    def train(cls, configuration: TrainingConfiguration, training_data: TrainingData) -> Self:
        """Train on the shards. This runs once for each fold, and once for the final model."""

    @classmethod
    def from_components(
        cls, spec: SystemSpec, input_spec: InputSpec, components: SystemComponents
    ) -> Self: ...

    def get_components(self) -> SystemComponents: ...

    def encode_utterances(self, utterances: Iterable[Utterance]) -> list[Representation]: ...

    def merge_representations(
        self, parts: Sequence[Representation], seconds: Array
    ) -> Representation:
        """Represent a long recording, from its parts and their seconds of speech."""

    def get_raw_embedding(self, representation: Representation) -> RawEmbedding | None:
        """Return the embedding to keep in the speaker store, if the system has embeddings."""

    def update_voiceprint(
        self,
        representations: Sequence[Representation],
        previous: Array | None,
        rng: np.random.Generator,
    ) -> Array:
        """Add utterances to the voiceprint `previous`, or start a new one if that is None."""

    def rebuild_voiceprint(
        self, speaker: SpeakerRecord, recordings: Sequence[RecordingRecord]
    ) -> Array:
        """Return the voiceprint of a speaker who was enrolled with another scorer."""

    def prepare_speaker_models(self, voiceprints: Array) -> Array:
        """Convert stacked voiceprints to speaker models, one row each, for `score_trials`."""

    def score_trials(
        self, speaker_models: Array, tests: Sequence[Representation], trials: TrialIndices
    ) -> Array:
        """Return one score for each trial."""


def score_all_pairs[Representation](
    system: SpeakerSystem[Representation], speaker_models: Array, tests: Sequence[Representation]
) -> Array:
    """Return the (speaker models, tests) matrix of uncalibrated scores."""
    shape = len(speaker_models), len(tests)
    trials = TrialIndices(*np.indices(shape).reshape(2, -1))
    return system.score_trials(speaker_models, tests, trials).reshape(shape)
