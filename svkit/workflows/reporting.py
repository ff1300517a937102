"""The inputs of every report: the description of the data, and trials with their scores."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from svkit.arrays import Array
from svkit.errors import InputError
from svkit.evaluation.report.document import Report
from svkit.io.scores import Scores, get_skipped_path, read_scores
from svkit.io.text import read_text
from svkit.io.trials import Trials, read_trials


class ScoredTrials(NamedTuple):
    """Trials with the model id first, and each system's score for every trial.

    `skipped_count` is the number of trials that were excluded because a scoring step skipped
    them. It is None if no list of skipped trials was read.
    """

    trials: Trials
    system_scores: list[Array]
    skipped_count: int | None


def create_report(title: str, description_path: Path | None) -> Report:
    """Create a report; the description's first line is its label, and the other lines its notes."""
    lines = read_text(description_path).splitlines() if description_path else []
    if not lines:
        return Report(title)
    label, *notes = lines
    return Report(title, label, notes)


def choose_system_names(score_paths: Sequence[Path], given_names: Sequence[str]) -> list[str]:
    """Return the --name values, or else the file names, or else the paths: whichever are unique."""
    if given_names:
        if not len(given_names) == len(set(given_names)) == len(score_paths):
            raise InputError(f"pass one distinct --name per score file ({len(score_paths)})")
        return list(given_names)
    file_names = [path.name for path in score_paths]
    full_paths = [str(path) for path in score_paths]
    for names in (file_names, full_paths):
        if len(set(names)) == len(names):
            return names
    return [f"{path} ({number})" for number, path in enumerate(score_paths, start=1)]


def read_scored_trials(
    trials_path: Path,
    score_paths: Sequence[Path],
    column_spec: str | None = None,
    *,
    score_column_spec: str | None = None,
    skip_bad: bool = False,
) -> ScoredTrials:
    """Join a trial list with score files.

    With `skip_bad`, a trial that the scoring step skipped for any system is excluded for all.
    """
    first_path, *other_paths = score_paths
    trials = read_trials(trials_path, column_spec)
    first_scores = read_scores(first_path, score_column_spec, trials)
    trials = first_scores.orient_trials(trials)

    skipped_count = None
    skipped_paths = [path for path in map(get_skipped_path, score_paths) if path.exists()]
    if skip_bad and skipped_paths:
        is_skipped = np.zeros(len(trials), bool)
        for path in skipped_paths:
            is_skipped |= find_shared_trials(trials, read_trials(path))
        trials = trials.select_rows(~is_skipped)
        skipped_count = int(is_skipped.sum())

    system_scores = [first_scores.get_trial_scores(trials)]
    del first_scores  # Only one parsed score file is in memory at a time.
    system_scores += [
        read_scores(path, score_column_spec, trials).get_trial_scores(trials)
        for path in other_paths
    ]
    return ScoredTrials(trials, system_scores, skipped_count)


def find_shared_trials(trials: Trials, other_trials: Trials) -> Array:
    """Return a mask of the `trials` whose (model, test) pair is also in `other_trials`."""
    return Scores(other_trials, np.empty(0)).find_rows(trials) >= 0
