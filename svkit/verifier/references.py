"""Reading the speakers that a decision needs, and caching them until the store changes."""

import functools
from typing import NamedTuple

import numpy as np

from svkit.arrays import compute_hash64
from svkit.models.decision_rule import select_references
from svkit.systems.records import SpeakerRecord
from svkit.systems.speaker_store import StoreTransaction
from svkit.systems.trained_model import TrainedModel
from svkit.workflows.decisions import Gallery, compute_deviations, create_gallery
from svkit.workflows.enrollment import iter_current_speakers, refresh_voiceprint


class _SpeakerKey(NamedTuple):
    name: str
    is_enrolled: bool  # False for a member of the cohort.


class EnrolledSpeakers(NamedTuple):
    names: list[str]
    gallery: Gallery | None  # None if nobody is enrolled.


class StoreSnapshot:
    """The speakers of one revision of a store. Voiceprints are read when they are first needed.

    Every method takes a transaction at that revision. Threads may share an instance.
    """

    def __init__(self, model: TrainedModel, store: StoreTransaction) -> None:
        self.revision = store.revision
        self._model = model
        conditions = {
            _SpeakerKey(name, is_enrolled): condition
            for is_enrolled, tables in ((False, store.get_cohort()), (True, store))
            for name, condition in tables.iter_conditions()
        }
        # Where equally close references are too many, prefer the cohort, then a random sample.
        self._keys = sorted(
            conditions, key=lambda k: (k.is_enrolled, compute_hash64(k.name.encode()))
        )
        self._index_by_key = {key: index for index, key in enumerate(self._keys)}
        self._deviations = compute_deviations(model, [conditions[key] for key in self._keys])
        self._rows: dict[int, Gallery] = {}
        self._enrolled: EnrolledSpeakers | None = None

    def load_claim_gallery(self, store: StoreTransaction, name: str) -> Gallery:
        """Return the enrolled speaker `name` in the first row, followed by its references."""
        claimed_index = self._index_by_key[_SpeakerKey(name, is_enrolled=True)]
        reference_indices = select_references(self._deviations, claimed_index)
        indices = [claimed_index, *reference_indices.tolist()]
        if missing_indices := [index for index in indices if index not in self._rows]:
            read_speaker = functools.partial(self._read_speaker, store)
            gallery = create_gallery(self._model, list(map(read_speaker, missing_indices)))
            for row, index in enumerate(missing_indices):
                self._rows[index] = gallery.select_rows([row])
        return Gallery(*map(np.concatenate, zip(*(self._rows[index] for index in indices))))

    def load_enrolled_speakers(self, store: StoreTransaction) -> EnrolledSpeakers:
        if self._enrolled is None:
            records = list(iter_current_speakers(self._model, store))
            gallery = create_gallery(self._model, records) if records else None
            self._enrolled = EnrolledSpeakers([record.name for record in records], gallery)
        return self._enrolled

    def _read_speaker(self, store: StoreTransaction, index: int) -> SpeakerRecord:
        name, is_enrolled = self._keys[index]
        tables = store if is_enrolled else store.get_cohort()
        record = tables.get_speaker(name)
        assert record
        return refresh_voiceprint(self._model, tables, record)
