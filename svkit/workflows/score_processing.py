"""Normalization, calibration and fusion of any system's score files."""

from collections.abc import Sequence
from pathlib import Path

import msgspec
import numpy as np

from svkit.arrays import Array, group_indices
from svkit.data.trial_durations import DurationTables
from svkit.errors import InputError, format_id_list
from svkit.io.calibration_file import (
    FORMAT_VERSION,
    SCORES_ONLY_FORMAT_VERSION,
    CalibrationFile,
    read_calibration_file,
    write_calibration_file,
)
from svkit.io.columns import CategoricalColumn
from svkit.io.scores import Scores, read_scores, write_scores
from svkit.io.trials import Trials, read_trials
from svkit.models.calibration import Calibration, fit_calibration
from svkit.models.duration_calibration import fit_duration_calibration
from svkit.models.score_normalization import (
    CohortStatistics,
    compute_cohort_statistics,
    normalize_scores,
)
from svkit.runtime.task import Task

_MIN_COHORT_SCORES = 2  # The fewest that have a standard deviation.


def write_normalized_scores(
    scores_path: Path,
    output_path: Path,
    *,
    z_cohort_path: Path | None,
    t_cohort_path: Path | None,
    top_count: int | None,
    score_column_spec: str | None,
    job_count: int | None,
) -> None:
    """Write Z-normalized or T-normalized scores, or their mean (S-norm) with both cohorts."""
    cohort_paths = [path for path in (z_cohort_path, t_cohort_path) if path is not None]
    if not cohort_paths:
        raise InputError("pass --z, --t or both")
    if top_count is not None and top_count < _MIN_COHORT_SCORES:
        raise InputError(f"--top must be at least {_MIN_COHORT_SCORES}, got {top_count}")
    task = Task(
        "normalize_scores",
        output_path,
        inputs=[scores_path, *cohort_paths],
        settings=[z_cohort_path, t_cohort_path, top_count, score_column_spec],
        job_count=job_count,
    )

    def build() -> None:
        scores = read_scores(scores_path, score_column_spec)
        statistics = []
        if z_cohort_path:
            cohort = read_scores(z_cohort_path, score_column_spec)
            statistics.append(_compute_model_statistics(scores.pairs, cohort, top_count))
        if t_cohort_path:
            # T-norm is Z-norm with the roles of models and tests exchanged.
            cohort = read_scores(t_cohort_path, score_column_spec)
            swapped_cohort = Scores(cohort.pairs.swap_sides(), cohort.values)
            statistics.append(
                _compute_model_statistics(scores.pairs.swap_sides(), swapped_cohort, top_count)
            )
        write_scores(task.staged_output, scores.pairs, normalize_scores(scores.values, *statistics))

    task.run(build)


def write_trained_calibration(
    trials_path: Path,
    score_paths: Sequence[Path],
    output_path: Path,
    *,
    duration_paths: tuple[Path, Path] | None,
    column_spec: str | None,
    score_column_spec: str | None,
    job_count: int | None,
) -> None:
    """Fit a calibration, which fuses the systems if there are several, and write it."""
    durations = DurationTables(*duration_paths) if duration_paths else None
    task = Task(
        "train_calibration",
        output_path,
        inputs=[trials_path, *score_paths, *(durations.list_files() if durations else ())],
        settings=[score_paths, duration_paths, column_spec, score_column_spec],
        job_count=job_count,
    )

    def build() -> None:
        trials = read_trials(trials_path, column_spec)
        system_scores = [read_scores(path, score_column_spec, trials) for path in score_paths]
        trials = system_scores[0].orient_trials(trials)
        scores, is_target = _stack_scores(system_scores, trials), trials.require_labels()
        if durations:
            seconds = durations.read_trial_seconds(trials)
            calibration, duration_terms = fit_duration_calibration(scores, seconds, is_target)
        else:
            calibration, duration_terms = fit_calibration(scores, is_target), None
        calibration_file = CalibrationFile(
            weights=list(calibration.weights),
            offset=calibration.offset,
            model_ids=trials.models.names,
            test_ids=trials.tests.names,
            format_version=FORMAT_VERSION if duration_terms else SCORES_ONLY_FORMAT_VERSION,
            duration_terms=duration_terms or msgspec.UNSET,
        )
        write_calibration_file(task.staged_output, calibration_file)

    task.run(build)


def write_calibrated_scores(
    calibration_path: Path,
    score_paths: Sequence[Path],
    output_path: Path,
    *,
    duration_paths: tuple[Path, Path] | None,
    allow_training_ids: bool,
    score_column_spec: str | None,
    job_count: int | None,
) -> None:
    """Write a log-likelihood ratio for each pair of the first score file."""
    durations = DurationTables(*duration_paths) if duration_paths else None
    task = Task(
        "apply_calibration",
        output_path,
        inputs=[calibration_path, *score_paths, *(durations.list_files() if durations else ())],
        settings=[score_paths, duration_paths, allow_training_ids, score_column_spec],
        job_count=job_count,
    )

    def build() -> None:
        calibration_file = read_calibration_file(calibration_path)
        if len(calibration_file.weights) != len(score_paths):
            raise InputError(
                f"this calibration expects {len(calibration_file.weights)} score files,"
                f" got {len(score_paths)}",
                calibration_path,
            )
        duration_terms = calibration_file.duration_terms
        if duration_terms and not durations:
            message = "this calibration uses durations; pass --durations with two utt2dur tables"
            raise InputError(message, calibration_path)
        if durations and not duration_terms:
            raise InputError("this calibration was trained without --durations", calibration_path)
        system_scores = [read_scores(path, score_column_spec) for path in score_paths]
        pairs = system_scores[0].pairs
        if not allow_training_ids:
            _check_no_training_ids(pairs, calibration_file, calibration_path)
        calibration = Calibration(tuple(calibration_file.weights), calibration_file.offset)
        llrs = calibration.compute_llrs(_stack_scores(system_scores, pairs))
        if duration_terms and durations:
            llrs += duration_terms.compute_offsets(durations.read_trial_seconds(pairs))
        write_scores(task.staged_output, pairs, llrs)

    task.run(build)


def _compute_model_statistics(
    pairs: Trials, cohort: Scores, top_count: int | None
) -> CohortStatistics:
    """Return, for each of `pairs`, the statistics of its model's scores against cohort tests."""
    cohort_path = cohort.pairs.path
    shared_ids = sorted(_find_shared_ids(cohort.pairs.tests.names, pairs.tests))
    if shared_ids:
        raise InputError(
            f"the cohort contains {len(shared_ids)} ids of the trials:"
            f" {format_id_list(shared_ids)}",
            cohort_path,
        )
    model_ids = pairs.models.names
    # The shift by one puts the rows of other models, whose index is -1, in a group of their own.
    shifted_indices = cohort.pairs.models.find_indices(model_ids) + 1
    _, *rows_by_model = group_indices(shifted_indices, len(model_ids) + 1)
    incomplete_ids = [
        model_id
        for model_id, rows in zip(model_ids, rows_by_model)
        if len(rows) < _MIN_COHORT_SCORES
    ]
    if incomplete_ids:
        raise InputError(
            f"{len(incomplete_ids)} ids have fewer than {_MIN_COHORT_SCORES} cohort scores:"
            f" {format_id_list(incomplete_ids)}",
            cohort_path,
        )
    statistics = [
        compute_cohort_statistics(cohort.values[rows], top_count) for rows in rows_by_model
    ]
    means, stds = np.array(statistics).T
    return CohortStatistics(means[pairs.models.codes], stds[pairs.models.codes])


def _check_no_training_ids(
    pairs: Trials, calibration_file: CalibrationFile, calibration_path: Path
) -> None:
    shared_model_ids = _find_shared_ids(calibration_file.model_ids, pairs.models)
    shared_test_ids = _find_shared_ids(calibration_file.test_ids, pairs.tests)
    shared_ids = sorted(shared_model_ids | shared_test_ids)
    if shared_ids:
        raise InputError(
            f"{calibration_path} was trained on {len(shared_ids)} of these ids:"
            f" {format_id_list(shared_ids)}\n  Train it on other speakers, or pass --same-ids.",
            pairs.path,
        )


def _find_shared_ids(ids: Sequence[str], column: CategoricalColumn) -> set[str]:
    return set(ids) & set(column.names)


def _stack_scores(system_scores: Sequence[Scores], trials: Trials) -> Array:
    """Return the (trials, systems) matrix of scores."""
    return np.column_stack([scores.get_trial_scores(trials) for scores in system_scores])
