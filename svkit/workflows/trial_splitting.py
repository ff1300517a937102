"""Splitting models and trials into folds that each have a separate cohort."""

from collections.abc import Container
from pathlib import Path
from typing import NamedTuple

import numpy as np

from svkit.arrays import Array
from svkit.errors import InputError, quote_text
from svkit.io.columns import CategoricalColumn
from svkit.io.tables import Table, join_groups, read_groups, read_table, write_table
from svkit.io.text import read_text, write_lines
from svkit.io.trials import build_all_pairs, read_trials, write_trials
from svkit.runtime.task import Task


class _Fold(NamedTuple):
    name: str
    claimed_speakers: set[str]
    cohort_speakers: set[str]


def write_fold_trials(
    folds_directory: Path,
    enrollment_directory: Path,
    test_directory: Path,
    output_directory: Path,
    checked_directory: Path | None,
) -> None:
    """Write each fold's models and trials: those of `checked_directory`, or else all pairs."""
    speaker_lists = sorted(folds_directory.glob("*/speakers"))
    inputs = [
        *speaker_lists,
        *sorted(folds_directory.glob("*/cohort")),
        enrollment_directory / "models",
        enrollment_directory / "utt2spk",
        test_directory / "utt2spk",
    ]
    if checked_directory:
        inputs += (checked_directory / name for name in ("trials", "utt2spk", "about"))
    task = Task("split_trials", output_directory, inputs=inputs, is_directory=True)

    def write_folds() -> None:
        enrollment_list = read_groups(enrollment_directory / "models")
        utt2spk = read_table(enrollment_directory / "utt2spk")
        model_speakers = {model: utt2spk[ids[0]] for model, ids in enrollment_list.items()}
        test_speakers = read_table((checked_directory or test_directory) / "utt2spk")
        if checked_directory:
            trials = read_trials(checked_directory / "trials")
        else:
            trials = build_all_pairs(output_directory, model_speakers, test_speakers)

        is_counted = np.zeros(len(trials), bool)
        for fold in map(_read_fold, speaker_lists):
            fold_models = {
                model_id: utterance_ids
                for model_id, utterance_ids in enrollment_list.items()
                if model_speakers[model_id] in fold.claimed_speakers
            }
            write_table(task.staged_output / fold.name / "models", join_groups(fold_models))
            is_in_fold = _match_speakers(trials.models, model_speakers, fold.claimed_speakers)
            is_cohort_test = _match_speakers(trials.tests, test_speakers, fold.cohort_speakers)
            is_counted_in_fold = is_in_fold & ~is_cohort_test
            is_counted |= is_counted_in_fold
            is_scored = is_in_fold if checked_directory else is_counted_in_fold
            if is_scored.any():
                write_trials(
                    task.staged_output / fold.name / "trials", trials.select_rows(is_scored)
                )

        if checked_directory:
            write_trials(task.staged_output / "trials", trials.select_rows(is_counted))
            write_table(task.staged_output / "utt2spk", test_speakers)
            label, *notes = read_text(checked_directory / "about").splitlines()
            if uncounted_count := np.count_nonzero(~is_counted):
                label += f"; {uncounted_count} pairs with a cohort speaker scored but not counted"
            write_lines(task.staged_output / "about", [label, *notes])

    task.run(write_folds)


def _read_fold(speaker_list: Path) -> _Fold:
    claimed_speakers = set(read_text(speaker_list).split())
    cohort_speakers = set(read_text(speaker_list.with_name("cohort")).split())
    if shared_speakers := claimed_speakers & cohort_speakers:
        message = f"{quote_text(min(shared_speakers))} is also in this fold's cohort"
        raise InputError(message, speaker_list)
    return _Fold(speaker_list.parent.name, claimed_speakers, cohort_speakers)


def _match_speakers(
    column: CategoricalColumn, speaker_by_id: Table, speaker_ids: Container[str]
) -> Array:
    """Return a mask of the rows whose model or test belongs to one of `speaker_ids`."""
    is_match = np.array([speaker_by_id.get(name) in speaker_ids for name in column.names])
    return np.asarray(is_match[column.codes])
