"""The condition of each trial, such as its gender or language, from an utt2X or spk2X table."""

import itertools
import math
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from svkit.arrays import Array
from svkit.data.id_resolution import add_path_aliases
from svkit.errors import InputError, quote_text
from svkit.evaluation.resampling import UNKNOWN_SPEAKER
from svkit.io.columns import CategoricalColumn
from svkit.io.tables import read_table

MAX_CONDITION_COUNT = 100
UNKNOWN_CONDITION = "(unknown)"

# A table with more distinct numbers than this is treated as continuous.
_MAX_CATEGORICAL_NUMBERS = 10


def read_trial_conditions(
    table_path: Path, ids: CategoricalColumn, speaker_indices: Array, speaker_names: Sequence[str]
) -> CategoricalColumn:
    """Return each trial's value in a table, looked up by its id or else by that id's speaker.

    An id that is itself a speaker takes the values of its utterances, according to the utt2spk
    in the table's directory. Continuous values, such as those of utt2dur, are binned by quartile.

    Args:
        table_path: An utt2X or spk2X table.
        ids: The model ids or the test ids of the trials.
        speaker_indices: The speaker of that id in each trial, or UNKNOWN_SPEAKER.
        speaker_names: The name of each speaker index.
    """
    table = read_table(table_path)
    utterance_values_by_speaker = _group_values_by_speaker(table, table_path)
    table = add_path_aliases(table, table_path, ids.names)
    utterance_values_by_speaker = add_path_aliases(
        utterance_values_by_speaker, table_path, ids.names
    )
    speaker_index_by_id = np.full(len(ids.names), UNKNOWN_SPEAKER)
    speaker_index_by_id[ids.codes] = speaker_indices

    values_by_id: list[list[str]] = []
    for trial_id, speaker_index in zip(ids.names, speaker_index_by_id):
        value = table.get(trial_id)
        if not value and speaker_index != UNKNOWN_SPEAKER:
            value = table.get(speaker_names[speaker_index])
        values_by_id.append([value] if value else utterance_values_by_speaker.get(trial_id, []))
    if not any(values_by_id):
        raise InputError(
            f"no id of the trials is in this table: it has {quote_text(next(iter(table)))},"
            f" the trials have {quote_text(ids.names[0])}",
            table_path,
        )

    numbers = _parse_continuous_values(values_by_id)
    if numbers is None:
        labels = ["+".join(sorted(set(values))) or UNKNOWN_CONDITION for values in values_by_id]
    else:
        labels = _label_quartiles(numbers, unit=" s" if table_path.name == "utt2dur" else "")
    condition_names, condition_by_id = np.unique(labels, return_inverse=True)
    if len(condition_names) > MAX_CONDITION_COUNT:
        raise InputError(
            f"a breakdown supports at most {MAX_CONDITION_COUNT} distinct values,"
            f" got {len(condition_names)}",
            table_path,
        )
    return CategoricalColumn(condition_names.tolist(), condition_by_id[ids.codes])


def _group_values_by_speaker(table: Mapping[str, str], table_path: Path) -> dict[str, list[str]]:
    """Return the values of each speaker's utterances, if the table is an utt2X with an utt2spk."""
    utt2spk_path = table_path.with_name("utt2spk")
    values_by_speaker: dict[str, list[str]] = {}
    if table_path.name.startswith("utt2") and utt2spk_path.is_file():
        for utterance_id, speaker_id in read_table(utt2spk_path).items():
            if utterance_id in table:
                values_by_speaker.setdefault(speaker_id, []).append(table[utterance_id])
    return values_by_speaker


def _parse_continuous_values(values_by_id: Sequence[Sequence[str]]) -> Array | None:
    """Return the sum of each id's values (NaN if it has none), or None if they are categorical."""
    try:
        numbers = np.array(
            [sum(map(float, values)) if values else math.nan for values in values_by_id]
        )
    except ValueError:
        return None
    distinct_count = len(np.unique(numbers[np.isfinite(numbers)]))
    return numbers if distinct_count > _MAX_CATEGORICAL_NUMBERS else None


def _label_quartiles(numbers: Array, unit: str) -> list[str]:
    """Label each number with the rank and range of its quartile."""
    is_finite = np.isfinite(numbers)
    bin_edges = np.unique(np.quantile(numbers[is_finite], np.linspace(0, 1, 5)))
    bin_labels = [
        f"{rank}: {low:.3g}–{high:.3g}{unit}"
        for rank, (low, high) in enumerate(itertools.pairwise(bin_edges), start=1)
    ]
    bin_indices = np.searchsorted(bin_edges[1:-1], numbers)
    return [
        bin_labels[bin_index] if has_number else UNKNOWN_CONDITION
        for bin_index, has_number in zip(bin_indices, is_finite)
    ]
