"""The per-speaker files that Kaldi's extract_ivectors.sh writes beside ivector.scp."""

from collections.abc import Mapping

import numpy as np

from svkit.io.ark import ArchiveReader, append_array
from svkit.io.tables import group_by_value, write_table
from svkit.models.kaldi_plda import normalize_to_dimension
from svkit.runtime.task import Task

SPEAKER_IVECTOR_TABLE = "spk_ivector.scp"
UTTERANCE_COUNT_TABLE = "num_utts.ark"


def stage_speaker_ivectors(
    task: Task, entries: Mapping[str, str], utt2spk: Mapping[str, str]
) -> None:
    """Write each speaker's length-normalized mean of length-normalized vectors, and their count.

    `entries` is the task's scp table, whose archives are still in the staging directory.
    """
    spk2utt = group_by_value({key: utt2spk[key] for key in entries})
    archive_name = f"data/spk_ivector-{task.key[:8]}.1.ark"

    def get_staged_entry(key: str) -> str:
        return f"{task.staging_directory}{entries[key].removeprefix(str(task.output_directory))}"

    table = {}
    with ArchiveReader() as reader, (task.staging_directory / archive_name).open("wb") as file:
        for speaker_id, utterance_ids in spk2utt.items():
            vectors = np.array([reader.read_array(get_staged_entry(key)) for key in utterance_ids])
            mean = normalize_to_dimension(normalize_to_dimension(vectors).mean(axis=0))
            offset = append_array(file, speaker_id, mean)
            table[speaker_id] = f"{task.output_directory / archive_name}:{offset}"
    write_table(task.staging_directory / SPEAKER_IVECTOR_TABLE, table)
    counts = {speaker_id: len(utterance_ids) for speaker_id, utterance_ids in spk2utt.items()}
    write_table(task.staging_directory / UTTERANCE_COUNT_TABLE, counts)
