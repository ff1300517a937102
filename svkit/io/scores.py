"""Score files: lines of `model test score`, joined to trials by their pair of ids."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from svkit.arrays import Array, iter_slices
from svkit.io.columns import ColumnSample, ColumnSelection, read_columns
from svkit.io.score_columns import choose_score_columns, format_score_columns_advice
from svkit.io.text import write_lines
from svkit.io.trials import ROWS_PER_WRITE, Trials, check_ids, find_unique_rows

_LINE_FORMAT = "%s %s %.8g"


@dataclass(frozen=True)
class Scores:
    """The (model, test) pairs of a score file, and the score of each."""

    pairs: Trials
    values: Array

    def find_rows(self, trials: Trials) -> Array:
        """Return the row that holds each trial's score, or -1 where there is none."""
        model_codes = trials.models.find_indices(self.pairs.models.names).astype(np.int64)
        test_codes = trials.tests.find_indices(self.pairs.tests.names)
        trial_keys = model_codes * len(self.pairs.tests.names) + test_codes
        trial_keys[(model_codes < 0) | (test_codes < 0)] = -1
        score_keys = self.pairs.compute_pair_keys()
        if np.array_equal(trial_keys, score_keys):
            return np.arange(len(score_keys))
        # Searching for the keys in sorted order keeps memory accesses in the CPU cache.
        score_order, trial_order = np.argsort(score_keys), np.argsort(trial_keys)
        sorted_positions = np.searchsorted(score_keys[score_order], trial_keys[trial_order])
        rows = np.empty(len(trial_keys), np.int64)
        rows[trial_order] = score_order.take(sorted_positions, mode="clip")
        return np.where(score_keys[rows] == trial_keys, rows, -1)

    def orient_trials(self, trials: Trials) -> Trials:
        """Swap the sides of `trials` if it lists the test first, as some Kaldi recipes do."""
        if trials.has_known_order:
            return trials
        swapped_trials = trials.swap_sides()
        if self._count_shared_ids(swapped_trials) > self._count_shared_ids(trials):
            return swapped_trials
        return trials

    def _count_shared_ids(self, trials: Trials) -> int:
        model_ids = set(self.pairs.models.names).intersection(trials.models.names)
        test_ids = set(self.pairs.tests.names).intersection(trials.tests.names)
        return len(model_ids) + len(test_ids)

    def get_trial_scores(self, trials: Trials) -> Array:
        """Return the score of every trial. Scores of other pairs are ignored."""
        rows = self.find_rows(trials)
        if (rows >= 0).all():
            return self.values.take(rows)
        swapped_rows = self.find_rows(trials.swap_sides())
        if (swapped_rows >= 0).all():
            return self.values.take(swapped_rows)

        missing_count = int((rows < 0).sum())
        row = int(rows.argmin())
        if missing_count == len(trials):
            message = (
                f"no trial has a score in {self.pairs.path}: this list has"
                f" {trials.format_pair(row)}, the scores have {self.pairs.format_pair(0)}"
            )
        else:
            message = (
                f"{trials.format_pair(row)} has no score in {self.pairs.path};"
                f" {missing_count} of {len(trials)} trials have none"
            )
        raise trials.create_error(row, message)


def read_scores(path: Path, column_spec: str | None = None, trials: Trials | None = None) -> Scores:
    """Read a score file. A repeated pair must have the same score each time.

    Args:
        path: The file.
        column_spec: The role of each column, such as "model,test,-,score". Default: inferred.
        trials: The trials to be scored. A column that equals their labels is not the score.
    """

    def select_columns(sample: ColumnSample) -> ColumnSelection:
        model_index, test_index, score_indices = choose_score_columns(sample, column_spec)
        return ColumnSelection((model_index, test_index), score_indices)

    table = read_columns(path, select_columns)
    models, tests = table.strings.values()
    for id_column in (models, tests):
        check_ids(id_column, table.line_numbers, path)
    pairs = Trials(path, models, tests, targets=None, line_numbers=table.line_numbers)
    candidates = table.numbers
    if not column_spec:
        candidates = _exclude_label_columns(pairs, candidates, trials)
    if len(candidates) != 1:
        indices = list(candidates or table.numbers)
        column_numbers = " and ".join(str(index + 1) for index in indices)
        cause = f"columns {column_numbers} could be the score"
        if not candidates:
            cause = f"column {column_numbers} equals the trials' labels, so it is not a score"
        columns = choose_score_columns(table.sample, column_spec)
        advice = format_score_columns_advice(columns, indices[-1], len(table.sample.columns))
        raise pairs.create_error(0, f"{cause}.\n  {advice}")
    (values,) = candidates.values()
    unique_rows = find_unique_rows(pairs, values, "scores")
    if unique_rows is None:
        return Scores(pairs, values)
    return Scores(pairs.select_rows(unique_rows), values[unique_rows])


def _exclude_label_columns(
    pairs: Trials, columns: dict[int, Array], trials: Trials | None
) -> dict[int, Array]:
    """Drop the columns of 0, 1 and -1 if another remains, or else those that equal the labels."""
    graded_columns = {index: values for index, values in columns.items() if not _is_binary(values)}
    if graded_columns or trials is None or trials.targets is None:
        return graded_columns or columns
    scores = Scores(pairs, np.empty(0))
    orders = (scores.find_rows(trials), scores.find_rows(trials.swap_sides()))
    rows = max(orders, key=lambda rows: np.count_nonzero(rows >= 0))
    targets, rows = trials.targets[rows >= 0], rows[rows >= 0]
    if targets.all() or not targets.any():
        return columns
    return {
        index: values
        for index, values in columns.items()
        if not np.array_equal(values[rows] > 0, targets)
    }


def _is_binary(values: Array) -> bool:
    if values[0] not in (-1, 0, 1):  # Avoids a pass over ordinary scores.
        return False
    return bool(np.isin(values, (0, 1)).all() or np.isin(values, (-1, 1)).all())


def write_scores(path: Path, pairs: Trials, values: Array) -> None:
    """Write one line per pair, with eight significant digits."""
    is_finite = np.isfinite(values)
    if not is_finite.all():
        row = int(is_finite.argmin())
        message = f"{pairs.format_pair(row)} has no finite score; check its features"
        raise pairs.create_error(row, message)

    def iter_lines() -> Iterator[str]:
        for rows in iter_slices(len(pairs), ROWS_PER_WRITE):
            model_ids, test_ids = pairs.models.iter_strings(rows), pairs.tests.iter_strings(rows)
            yield from map(_LINE_FORMAT.__mod__, zip(model_ids, test_ids, values[rows].tolist()))

    write_lines(path, iter_lines())


def get_skipped_path(scores_path: Path) -> Path:
    """Return the file in which a scoring step lists the pairs that --skip-bad excluded."""
    return scores_path.with_name(f"{scores_path.name}.skipped")
