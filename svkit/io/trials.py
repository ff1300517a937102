"""Trial lists, in the layouts that corpora and spreadsheets use."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from svkit.arrays import Array, iter_slices
from svkit.errors import InputError, quote_text
from svkit.io.columns import CategoricalColumn, ColumnSelection, ParsedTable, read_columns
from svkit.io.headings import IS_TARGET_BY_LABEL, find_columns, get_heading_role
from svkit.io.list_layouts import (
    ColumnKind,
    classify_columns,
    find_id_columns,
    parse_column_spec,
)
from svkit.io.text import write_lines

COLUMNS_ADVICE = "Specify the column order, as in --columns model,test,label."
ROWS_PER_WRITE = 100_000


@dataclass(frozen=True)
class Trials:
    """Pairs of a model id and a test id.

    Attributes:
        path: The file that error messages name.
        models: The model id of each trial.
        tests: The test id of each trial.
        targets: Whether each trial is a target trial; None if the list has no labels.
        line_numbers: The line of each trial in `path`.
        has_known_order: Whether a header or --columns identified the model column.
        duplicate_count: The number of lines omitted because they repeat an earlier line.
    """

    path: Path
    models: CategoricalColumn
    tests: CategoricalColumn
    targets: Array | None
    line_numbers: Array
    has_known_order: bool = False
    duplicate_count: int = 0

    def __len__(self) -> int:
        return len(self.line_numbers)

    def compute_pair_keys(self) -> Array:
        """Return an integer for each trial that identifies its (model, test) pair."""
        return self.models.codes.astype(np.int64) * len(self.tests.names) + self.tests.codes

    def require_labels(self) -> Array:
        """Return `targets`, which must include both classes for error rates to be defined."""
        if self.targets is None:
            raise InputError("this list has no labels, so it gives no error rates", self.path)
        if self.targets.all() or not self.targets.any():
            only_class = "targets" if self.targets.any() else "nontargets"
            message = f"all {len(self)} trials are {only_class}; error rates need both kinds"
            raise InputError(message, self.path)
        return self.targets

    def get_known_speakers(self, utt2spk: Mapping[str, str]) -> list[str | None]:
        """Return the speaker of each model id and then of each test id, or None if unknown.

        A `utt2spk` that maps each utterance to itself carries no speaker information.
        """
        if all(utterance_id == speaker_id for utterance_id, speaker_id in utt2spk.items()):
            return [None] * (len(self.models.names) + len(self.tests.names))
        speaker_ids = set(utt2spk.values())
        model_speakers = [
            model_id if model_id in speaker_ids else utt2spk.get(model_id)
            for model_id in self.models.names
        ]
        return model_speakers + [utt2spk.get(test_id) for test_id in self.tests.names]

    def find_label_conflicts(self, known_speakers: list[str | None]) -> list[InputError]:
        """Return one error if any label contradicts the result of `get_known_speakers`."""
        speaker_ids = list(dict.fromkeys([None, *known_speakers]))  # Index 0 means unknown.
        index_by_speaker = {speaker_id: index for index, speaker_id in enumerate(speaker_ids)}
        indices = np.array([index_by_speaker[speaker] for speaker in known_speakers], np.int32)
        if self.targets is None or not indices.any():
            return []
        model_speakers = indices[self.models.codes]
        test_speakers = indices[len(self.models.names) :][self.tests.codes]
        is_known = (model_speakers > 0) & (test_speakers > 0)
        is_same_speaker = model_speakers == test_speakers
        conflicting_rows = np.flatnonzero(is_known & (is_same_speaker != self.targets))
        if not len(conflicting_rows):
            return []
        row = int(conflicting_rows[0])
        label = "target" if self.targets[row] else "nontarget"
        model_speaker = quote_text(str(speaker_ids[model_speakers[row]]))
        test_speaker = quote_text(str(speaker_ids[test_speakers[row]]))
        message = (
            f"{self.format_pair(row)} is labeled {label}, but by utt2spk the model is"
            f" {model_speaker} and the test is {test_speaker};"
            f" {len(conflicting_rows)} labels contradict utt2spk"
        )
        return [self.create_error(row, message)]

    def swap_sides(self) -> Trials:
        """Return the trials with the model and test columns exchanged."""
        return replace(self, models=self.tests, tests=self.models)

    def select_rows(self, rows: Array) -> Trials:
        """Return the trials at `rows`, which are indices or a Boolean mask."""
        return replace(
            self,
            models=self.models.select_rows(rows),
            tests=self.tests.select_rows(rows),
            targets=None if self.targets is None else self.targets[rows],
            line_numbers=self.line_numbers[rows],
        )

    def format_pair(self, row: int) -> str:
        """Return a trial's two ids, quoted for an error message."""
        return quote_text(f"{self.models[row]} {self.tests[row]}")

    def create_error(self, row: int, message: str) -> InputError:
        """Return an error located at a trial's line."""
        return InputError(message, self.path, int(self.line_numbers[row]))


def read_trials(path: Path, column_spec: str | None = None) -> Trials:
    """Read a trial list. Duplicate lines count once. `column_spec` is like "label,model,test"."""
    table = read_columns(path, lambda sample: ColumnSelection(range(len(sample.columns))))
    if column_spec:
        roles = parse_column_spec(column_spec, "--columns", "label", len(table.strings), path)
        id_indices: tuple[int, int] | None = roles.index("model"), roles.index("test")
        label_index = roles.index("label") if "label" in roles else None
    else:
        id_indices = find_id_columns(table.sample.sheet.header)
        label_index = _find_label_column(table, id_indices)
    has_known_order = id_indices is not None
    models, tests = (table.strings[i] for i in id_indices or _infer_id_columns(table, label_index))
    for id_column in (models, tests):
        check_ids(id_column, table.line_numbers, path)
    targets = None
    if label_index is not None:
        targets = _parse_labels(table.strings[label_index], table.line_numbers, path)
    trials = Trials(path, models, tests, targets, table.line_numbers, has_known_order)
    unique_rows = find_unique_rows(trials, targets, "labels")
    if unique_rows is None:
        return trials
    return replace(trials.select_rows(unique_rows), duplicate_count=len(trials) - len(unique_rows))


def write_trials(path: Path, trials: Trials) -> None:
    """Write Kaldi's layout: model, test and, if there are labels, target or nontarget."""
    columns = [trials.models, trials.tests]
    if trials.targets is not None:
        columns.append(CategoricalColumn(["nontarget", "target"], trials.targets))

    def iter_lines() -> Iterator[str]:
        for rows in iter_slices(len(trials), ROWS_PER_WRITE):
            fields_by_column = [column.iter_strings(rows) for column in columns]
            yield from map(" ".join, zip(*fields_by_column))

    write_lines(path, iter_lines())


def find_unique_rows(pairs: Trials, values: Array | None, value_description: str) -> Array | None:
    """Return the first row of each distinct pair, or None if no pair is repeated.

    The rows of a repeated pair must have equal `values`.
    """
    keys = pairs.compute_pair_keys()
    if np.diff(np.sort(keys)).all():
        return None
    _, unique_rows, pair_indices = np.unique(keys, return_index=True, return_inverse=True)
    if values is not None:
        first_occurrences = unique_rows[pair_indices]
        is_conflicting = values != values[first_occurrences]
        if is_conflicting.any():
            row = int(is_conflicting.argmax())
            message = (
                f"{pairs.format_pair(row)} has different {value_description}"
                f" here and on line {pairs.line_numbers[first_occurrences[row]]}"
            )
            raise pairs.create_error(row, message)
    return np.sort(unique_rows)


def build_all_pairs(
    path: Path, model_speakers: dict[str, str], test_speakers: dict[str, str]
) -> Trials:
    """Pair every model with every test. Both tables map an id to its speaker."""
    model_count, test_count = len(model_speakers), len(test_speakers)
    model_codes, test_codes = np.indices((model_count, test_count), np.int32).reshape(2, -1)
    speaker_ids = [*model_speakers.values(), *test_speakers.values()]
    _, speaker_indices = np.unique(speaker_ids, return_inverse=True)
    return Trials(
        path,
        models=CategoricalColumn(list(model_speakers), model_codes),
        tests=CategoricalColumn(list(test_speakers), test_codes),
        targets=speaker_indices[model_codes] == speaker_indices[model_count + test_codes],
        line_numbers=np.arange(1, len(model_codes) + 1),
        has_known_order=True,
    )


def check_ids(column: CategoricalColumn, line_numbers: Array, path: Path) -> None:
    """Raise InputError for an id that is empty or contains a space."""
    for code, name in enumerate(column.names):
        if len(name.split()) != 1:
            line_number = int(line_numbers[np.argmax(column.codes == code)])
            message = f"the id {quote_text(name)} contains a space" if name else "an id is empty"
            raise InputError(message, path, line_number)


def _parse_labels(column: CategoricalColumn, line_numbers: Array, path: Path) -> Array:
    is_label = _compute_label_mask(column)
    if not is_label.all():
        row = int(is_label.argmin())
        message = f"unknown label {quote_text(column[row])}; write target or nontarget, or 1 or 0"
        raise InputError(message, path, int(line_numbers[row]))
    is_target_by_code = np.array([IS_TARGET_BY_LABEL[name.lower()] for name in column.names])
    return is_target_by_code.take(column.codes)


def _compute_label_mask(column: CategoricalColumn) -> Array:
    """Return whether each row holds a recognized label."""
    is_label_by_code = np.array([name.lower() in IS_TARGET_BY_LABEL for name in column.names])
    return is_label_by_code.take(column.codes)


def _find_label_column(table: ParsedTable, id_indices: tuple[int, int] | None) -> int | None:
    """Return the column that the header names as the label, or else the one that holds labels."""
    header = table.sample.sheet.header
    indices = [index for index in table.strings if index not in (id_indices or ())]
    headed_indices = [index for index in find_columns(header, "label") if index in indices]
    if len(headed_indices) == 1:
        return headed_indices[0]
    if len(table.strings) <= 2:
        return None
    if header:  # A column with another known heading, or with one value, is not the label.
        indices = headed_indices or [
            index
            for index in indices
            if header[index]
            and not get_heading_role(header[index])
            and len(table.strings[index].names) > 1
        ]
    fractions = {index: _compute_label_mask(table.strings[index]).mean() for index in indices}
    max_fraction = max(fractions.values(), default=0)
    if header and max_fraction < 0.5 and not headed_indices:
        return None
    # The label is usually last, so that column wins a tie.
    candidates = [index for index in reversed(indices) if fractions[index] == max_fraction]
    nonnumeric_candidates = [
        index for index in candidates if not all(map(str.isdecimal, table.strings[index].names))
    ]
    if len(candidates) > 1 and max_fraction == 1 and len(nonnumeric_candidates) != 1:
        column_numbers = " and ".join(str(index + 1) for index in sorted(candidates))
        raise _create_layout_error(table, f"columns {column_numbers} could be the label")
    return (nonnumeric_candidates or candidates)[0]


def _infer_id_columns(table: ParsedTable, label_index: int | None) -> list[int]:
    """Return the two id columns, provided that no other column could hold ids."""
    header = table.sample.sheet.header
    indices = [index for index in table.strings if index != label_index]
    if header and len(indices) > 2:
        other_roles = ("index", "note", "channel", "gender", "language", "score", "label")
        indices = [
            i for i in indices if header[i] and get_heading_role(header[i]) not in other_roles
        ]
    if len(indices) > 2:
        kinds = classify_columns(table.sample.columns)
        indices = [index for index in indices if kinds[index] <= ColumnKind.INTEGER]
    if len(indices) != 2:
        message = f"expected model, test and label, found {len(table.strings)} columns"
        raise _create_layout_error(table, message)
    return indices


def _create_layout_error(table: ParsedTable, message: str) -> InputError:
    sample = table.sample
    return InputError(f"{message}.\n  {COLUMNS_ADVICE}", sample.sheet.path, sample.line_number)
