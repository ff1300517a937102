"""Adding unlabeled recordings of other people to a speaker store, as references."""

from collections.abc import Sequence

from svkit.arrays import iter_weighted_batches
from svkit.systems.speaker_store import StoreTransaction
from svkit.systems.trained_model import TrainedModel
from svkit.workflows.enrollment import EncodedRecording, add_recordings, select_new_recordings

# A shorter reference would score lower than an enrollment, and so lower the threshold.
REFERENCE_SECONDS = 6.0


def add_cohort_recordings(
    model: TrainedModel,
    store: StoreTransaction,
    recordings: Sequence[EncodedRecording],
    *,
    replace: bool,
) -> int:
    """Add the recordings that the cohort lacks, and return their number.

    Consecutive recordings are combined into references of at least REFERENCE_SECONDS.
    """
    cohort = store.get_cohort()
    if replace:
        for name in cohort.list_speaker_names():
            cohort.remove_speaker(name)
    known = (
        record for name in cohort.list_speaker_names() for record in cohort.list_recordings(name)
    )
    new_recordings = select_new_recordings(recordings, known)
    weighted = ((recording, recording.seconds) for recording in new_recordings)
    groups = list(iter_weighted_batches(weighted, REFERENCE_SECONDS))
    if len(groups) > 1 and sum(r.seconds for r in groups[-1]) < REFERENCE_SECONDS:
        remainder = groups.pop()
        groups[-1] += remainder
    for group in groups:
        cohort.put_speaker(*add_recordings(model, group[0].content_hash.hex(), group))
    return len(new_recordings)
