"""What the speaker store holds."""

from typing import NamedTuple

from svkit.arrays import Array


class RawEmbedding(NamedTuple):
    """An extractor's output for one recording, with its streams concatenated, and its weight."""

    vector: Array
    weight: float


class RecordingRecord(NamedTuple):
    """One enrolled recording. `embedding` is None for GMM systems and format 1 enrollments."""

    content_hash: bytes
    embedding: RawEmbedding | None


class SpeakerRecord(NamedTuple):
    """One enrolled speaker, or one member of the cohort.

    `scorer_id` identifies the scorer that `voiceprint` was built for. `condition` is the mean
    condition vector of the recordings, if the model has a condition profile.
    """

    name: str
    seconds: float
    recording_count: int
    voiceprint: Array
    scorer_id: str
    condition: Array | None = None
