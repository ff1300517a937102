"""Loading stored embeddings as whole matrices, which is faster than utterance by utterance."""

from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from svkit.arrays import Array
from svkit.data.datasets import EmbeddingDataset
from svkit.data.loaders import ArchivedUtterance, ArchiveLoader
from svkit.data.utterance import InputSpec
from svkit.errors import InputError, quote_text
from svkit.io.ark_vectors import read_float_vectors


class EmbeddingBlock(NamedTuple):
    """Some entries of one table of embeddings. It is picklable, for a worker to read."""

    table_path: Path
    utterance_ids: list[str]
    entries: list[str]

    @classmethod
    def from_dataset(cls, dataset: EmbeddingDataset, utterance_ids: list[str]) -> Self:
        table_path = dataset.data_dir.path / dataset.data_dir.archive_table_name
        return cls(table_path, utterance_ids, [dataset.entries[key] for key in utterance_ids])

    def read_vectors(self, dimension: int) -> Array:
        """Return the (utterances, dimension) float32 matrix."""
        vectors, is_read = read_float_vectors(self.entries, dimension)
        other_rows = np.flatnonzero(~is_read).tolist()
        utterances = [
            ArchivedUtterance(self.utterance_ids[row], -1, 0, self.entries[row], None)
            for row in other_rows
        ]
        input_spec = InputSpec(kind="embeddings", dimension=dimension)
        loader = ArchiveLoader(utterances, input_spec, self.table_path, frame_shift_milliseconds=0)
        for row, utterance in zip(other_rows, loader(), strict=True):
            vectors[row] = utterance.values
        if len(zero_rows := np.flatnonzero(~vectors.any(axis=1))):
            utterance_id = quote_text(self.utterance_ids[zero_rows[0]])
            raise InputError(f"{utterance_id}: the embedding is all zeros", self.table_path)
        return vectors
