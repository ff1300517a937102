"""Generating trial lists. A pair is encoded as model_index * test_count + test_index."""

import functools
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from svkit.arrays import Array, create_rng, group_indices
from svkit.data.data_dir import DataDir
from svkit.data.enrollment_lists import EnrollmentList
from svkit.data.splitting import get_session_id
from svkit.errors import InputError
from svkit.io.columns import MAX_LINE_COUNT, CategoricalColumn
from svkit.io.trials import Trials

_OVERSAMPLING_FACTOR = 4  # Candidates drawn per requested trial, since filtering removes some.


class _GroupCodes(NamedTuple):
    """The group, such as the speaker, of each model and of each test, as an integer."""

    models: Array
    tests: Array

    def is_same_group(self, pairs: Array) -> Array:
        model_indices, test_indices = np.divmod(pairs, len(self.tests))
        return np.asarray(self.models[model_indices] == self.tests[test_indices])


def generate_trials(
    path: Path,
    enrollment_list: EnrollmentList,
    enrollment_data: DataDir,
    test_data: DataDir,
    *,
    same_sex: bool = False,
    across_recordings: bool = False,
    sample_size: int | None = None,
    seed: int = 0,
) -> Trials:
    """Pair models with tests, except with the tests that they are enrolled on.

    Args:
        path: The file that error messages about the trials name.
        enrollment_list: The utterances of each model.
        enrollment_data: The directory of those utterances.
        test_data: The directory of the tests.
        same_sex: Pair only speakers of the same sex.
        across_recordings: Also omit the tests from a session that the model is enrolled on.
        sample_size: Draw this many trials, up to half of them targets, without listing all pairs.
        seed: Determines the sample.
    """
    model_ids, test_ids = sorted(enrollment_list), sorted(test_data.utt2spk)
    model_utterances = [enrollment_list[model_id] for model_id in model_ids]
    model_speakers = [enrollment_data.utt2spk[utterances[0]] for utterances in model_utterances]
    test_speakers = [test_data.utt2spk[test_id] for test_id in test_ids]
    speaker_codes = _encode_groups(model_speakers, test_speakers)
    if same_sex:
        spk2gender = _get_spk2gender(enrollment_data) | _get_spk2gender(test_data)
        eligible_groups = _encode_groups(
            (spk2gender[speaker_id] for speaker_id in model_speakers),
            (spk2gender[speaker_id] for speaker_id in test_speakers),
        )
    else:
        eligible_groups = _GroupCodes(*map(np.zeros_like, speaker_codes))
    overlap_filter = _OverlapFilter(
        model_utterances, enrollment_data, test_ids, test_data, by_session=across_recordings
    )

    if sample_size is None:
        pairs = overlap_filter.filter_pairs(_list_pairs(eligible_groups))
    else:
        rng = create_rng("trials", seed)
        pairs = _sample_trials(speaker_codes, eligible_groups, overlap_filter, sample_size, rng)
    if len(pairs) == 0:
        raise InputError("no pair of a model and a test meets the conditions", test_data.path)
    pairs.sort()
    model_indices, test_indices = np.divmod(pairs, len(test_ids))
    return Trials(
        path,
        CategoricalColumn(model_ids, model_indices),
        CategoricalColumn(test_ids, test_indices),
        speaker_codes.models[model_indices] == speaker_codes.tests[test_indices],
        np.arange(1, len(pairs) + 1),
        has_known_order=True,
    )


class _OverlapFilter:
    """Removes the pairs whose model is enrolled on the test's utterance, or on its session."""

    def __init__(
        self,
        model_utterances: Sequence[Sequence[str]],
        enrollment_data: DataDir,
        test_ids: Sequence[str],
        test_data: DataDir,
        *,
        by_session: bool,
    ) -> None:
        enrolled_ids = [utterance_id for group in model_utterances for utterance_id in group]
        if by_session:
            source_codes = _encode_groups(
                map(functools.partial(get_session_id, enrollment_data), enrolled_ids),
                map(functools.partial(get_session_id, test_data), test_ids),
            )
        else:
            source_codes = _encode_groups(enrolled_ids, test_ids)
        self._test_codes = source_codes.tests
        self._key_stride = len(enrolled_ids) + len(test_ids)  # Exceeds every code.
        utterance_counts = [len(group) for group in model_utterances]
        model_indices = np.repeat(np.arange(len(model_utterances)), utterance_counts)
        self._enrolled_keys = np.sort(model_indices * self._key_stride + source_codes.models)

    def filter_pairs(self, pairs: Array) -> Array:
        model_indices, test_indices = np.divmod(pairs, len(self._test_codes))
        keys = model_indices * self._key_stride + self._test_codes[test_indices]
        nearest_keys = self._enrolled_keys.take(self._enrolled_keys.searchsorted(keys), mode="clip")
        return np.asarray(pairs[nearest_keys != keys])


def _sample_trials(
    speaker_codes: _GroupCodes,
    eligible_groups: _GroupCodes,
    overlap_filter: _OverlapFilter,
    sample_size: int,
    rng: np.random.Generator,
) -> Array:
    """Draw up to sample_size / 2 target pairs, and fill the sample with nontarget pairs."""

    def draw_candidates(groups: _GroupCodes) -> Array:
        pairs = _draw_pairs(groups, _OVERSAMPLING_FACTOR * sample_size, rng)
        return rng.permutation(overlap_filter.filter_pairs(pairs))

    target_pairs = draw_candidates(speaker_codes)[: sample_size // 2]
    candidates = draw_candidates(eligible_groups)
    nontarget_pairs = candidates[~speaker_codes.is_same_group(candidates)]
    return np.concatenate([target_pairs, nontarget_pairs[: sample_size - len(target_pairs)]])


def _list_pairs(groups: _GroupCodes) -> Array:
    """Return every pair of a model and a test of the same group."""
    pair_count = _count_pairs(groups)
    if pair_count > MAX_LINE_COUNT:
        message = f"{pair_count:,} pairs exceed the limit of {MAX_LINE_COUNT:,}; give --sample"
        raise InputError(message)
    return _select_pairs(groups, np.arange(pair_count))


def _draw_pairs(groups: _GroupCodes, max_count: int, rng: np.random.Generator) -> Array:
    """Return at most `max_count` random pairs of a model and a test of the same group."""
    pair_count = _count_pairs(groups)
    ranks = rng.choice(pair_count, min(max_count, pair_count), replace=False)
    ranks.sort()  # Binary searches for sorted values stay in the CPU cache.
    return _select_pairs(groups, ranks)


def _count_tests_per_group(groups: _GroupCodes) -> Array:
    return np.bincount(groups.tests, minlength=int(groups.models.max()) + 1)


def _count_pairs(groups: _GroupCodes) -> int:
    return int(_count_tests_per_group(groups)[groups.models].sum())


def _select_pairs(groups: _GroupCodes, ranks: Array) -> Array:
    """Return the pairs at positions `ranks` in the ascending sequence of same-group pairs."""
    group_sizes = _count_tests_per_group(groups)
    tests_by_group = np.concatenate(group_indices(groups.tests, len(group_sizes)))
    # Each model owns a range of ranks, which maps onto its group's range of `tests_by_group`.
    rank_ends = np.cumsum(group_sizes[groups.models])
    rank_offsets = np.cumsum(group_sizes)[groups.models] - rank_ends
    model_indices = np.searchsorted(rank_ends, ranks, side="right")
    test_indices = tests_by_group[ranks + rank_offsets[model_indices]]
    return np.asarray(model_indices * len(groups.tests) + test_indices)


def _encode_groups(model_labels: Iterable[str], test_labels: Iterable[str]) -> _GroupCodes:
    code_by_label: dict[str, int] = {}

    def encode_labels(labels: Iterable[str]) -> Array:
        return np.array([code_by_label.setdefault(label, len(code_by_label)) for label in labels])

    return _GroupCodes(encode_labels(model_labels), encode_labels(test_labels))


def _get_spk2gender(data_dir: DataDir) -> dict[str, str]:
    if "spk2gender" not in data_dir.tables:
        raise InputError("same-sex trials need a spk2gender", data_dir.path)
    return data_dir.tables["spk2gender"]
