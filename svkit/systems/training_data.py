"""The input of a system's training: its configuration, and labeled shards on disk."""

import functools
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from svkit.arrays import Array, Arrays, select_key_prefix
from svkit.config import Settings
from svkit.data.utterance import InputSpec
from svkit.models.gmm import Gmm
from svkit.runtime.shards import Shards
from svkit.systems.registry import SystemSpec


@dataclass(frozen=True)
class TrainingConfiguration:
    """What to train. `pretrained_ubm`, if given, replaces UBM training."""

    spec: SystemSpec
    settings: Settings
    input_spec: InputSpec
    pretrained_ubm: Gmm | None = None


class LabeledFrames(NamedTuple):
    """The (frames, dimension) matrix of one utterance or chunk, and its class label."""

    frames: Array
    label: int


@dataclass(frozen=True)
class TrainingData:
    """The shards of a corpus, and the speakers to exclude from one training run.

    Attributes:
        shards: The results of `prepare_training_data`.
        shard_speakers: The speaker indices that occur in each shard.
        excluded_speakers: The held-out speakers; empty for the final model.
        run_name: The prefix of this run's checkpoint keys and progress labels.
    """

    shards: Shards[Arrays]
    shard_speakers: Sequence[Collection[int]]
    excluded_speakers: frozenset[int] = frozenset()
    run_name: str = "final"

    @property
    def speaker_count(self) -> int:
        """The number of speakers, including the excluded ones."""
        return 1 + max(map(max, self.shard_speakers))

    def include_all_speakers(self) -> TrainingData:
        """Return the final model's data, which shares its checkpoints."""
        return TrainingData(self.shards, self.shard_speakers)

    def select_shards(
        self, key_prefix: str | None = None, classes_per_speaker: int = 1
    ) -> Shards[Arrays]:
        """Return packed frames without the excluded speakers.

        Args:
            key_prefix: Selects one of several packs in each shard.
            classes_per_speaker: A label's speaker index is label // classes_per_speaker.
        """
        job = functools.partial(
            _exclude_speakers, key_prefix, classes_per_speaker, sorted(self.excluded_speakers)
        )
        return self.shards.select_blocks(self._list_included_blocks(), job)

    def exclude_speaker_vectors(
        self, shards: Shards[Arrays], classes_per_speaker: int
    ) -> Shards[Arrays]:
        """Filter "vectors" and "labels" that were computed from all the speakers' shards."""
        job = functools.partial(_exclude_rows, classes_per_speaker, sorted(self.excluded_speakers))
        return shards.select_blocks(self._list_included_blocks(), job)

    def _list_included_blocks(self) -> list[int]:
        return [
            index
            for index, speakers in enumerate(self.shard_speakers)
            if not self.excluded_speakers.issuperset(speakers)
        ]


def pack_frames(items: Iterable[LabeledFrames]) -> Arrays:
    """Concatenate matrices into one shard with the keys "frames", "ends" and "labels"."""
    matrices, labels = zip(*items)
    return {
        "frames": np.concatenate(matrices),
        "ends": np.cumsum([len(matrix) for matrix in matrices]),
        "labels": np.array(labels),
    }


def unpack_frames(shard: Arrays) -> Iterator[LabeledFrames]:
    matrices = np.split(shard["frames"], shard["ends"][:-1])
    return map(LabeledFrames, matrices, shard["labels"].tolist())


def _exclude_speakers(
    key_prefix: str | None, classes_per_speaker: int, excluded_speakers: list[int], shard: Arrays
) -> Arrays:
    if key_prefix is not None:
        shard = select_key_prefix(key_prefix, shard)
    is_excluded = np.isin(shard["labels"] // classes_per_speaker, excluded_speakers)
    if not is_excluded.any():
        return shard
    items = zip(unpack_frames(shard), is_excluded)
    return pack_frames(item for item, excluded in items if not excluded)


def _exclude_rows(classes_per_speaker: int, excluded_speakers: list[int], shard: Arrays) -> Arrays:
    is_excluded = np.isin(shard["labels"] // classes_per_speaker, excluded_speakers)
    if not is_excluded.any():
        return shard
    return {key: rows[~is_excluded] for key, rows in shard.items()}
