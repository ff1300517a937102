"""Finding the model, test, label and score columns of a trial list or a score file."""

import enum
import re
from collections.abc import Sequence
from pathlib import Path

from svkit.errors import InputError
from svkit.io.headings import IS_TARGET_BY_LABEL, find_columns, get_heading_role

IGNORED_COLUMN = "-"
_NUMBER = re.compile(r"[-+−]?(?:(?:\d+[.,]?\d*|[.,]\d+)(?:e[-+]?\d+)?|nan|inf(?:inity)?)", re.I)
_INTEGER = re.compile(r"[-+−]?\d+")
_BINARY_NUMBER = re.compile(r"-?[01](?:[.,]0*)?")
_SIDES = {"a", "b", "A", "B"}  # The channel column of NIST's lists.


class ColumnKind(enum.IntEnum):
    """What a column's values look like, from the most to the least likely to be ids."""

    TEXT = enum.auto()
    INTEGER = enum.auto()
    ROW_INDEX = enum.auto()
    SIDE = enum.auto()
    BINARY = enum.auto()
    DECIMAL = enum.auto()
    LABEL_WORD = enum.auto()


def is_list_header(cells: list[str], delimiter: str | None, rows: list[list[str]]) -> bool:
    """Return whether `cells` names the columns of `rows`, which are trials or scores."""
    if len(cells) < 2:
        return False
    if cells[0] == "" and cells[1:] == [str(index) for index in range(len(cells) - 1)]:
        return True  # pandas numbers the columns that have no names.
    if any(map(_NUMBER.fullmatch, cells)):
        return False
    data_rows = [row for row in rows if row != cells]
    roles = set()
    for index, cell in enumerate(cells):
        values = {row[index].lower() for row in data_rows if index < len(row)}
        if cell.lower() in IS_TARGET_BY_LABEL:
            # "target" is a heading above other labels, or beside headings of both id columns.
            if values and values <= {"0", "1", "-1", "0.0", "1.0", "true", "false", "yes", "no"}:
                roles.add(get_heading_role(cell))
            elif not find_id_columns(cells):
                return False
        elif cell and cell.lower() in values:
            return False
        else:
            roles.add(get_heading_role(cell))
    roles.discard(None)
    return len(roles) > 1 or (len(cells) > 2 and not roles.isdisjoint({"label", "score"}))


def find_id_columns(header: Sequence[str]) -> tuple[int, int] | None:
    """Return the indices of the model and test columns, if the header names one of each."""
    model_indices = find_columns(header, "model", "speaker")
    test_indices = find_columns(header, "test", "utterance", "file", "path", "recording")
    if len(model_indices) == len(test_indices) == 1 and model_indices != test_indices:
        return model_indices[0], test_indices[0]
    return None


def classify_columns(columns: Sequence[Sequence[str]]) -> list[ColumnKind]:
    """Return the kind of most values in each column, so that one invalid value is reported."""
    return [_classify_column(values, index, len(columns)) for index, values in enumerate(columns)]


def infer_id_columns(kinds: Sequence[ColumnKind], excluded_indices: Sequence[int]) -> list[int]:
    """Return the two columns that look most like ids, in the file's order."""
    indices = [index for index in range(len(kinds)) if index not in excluded_indices]
    ranked_indices = sorted(indices, key=lambda index: kinds[index])
    return sorted(ranked_indices[:2])


def parse_column_spec(
    column_spec: str, option: str, value_role: str, column_count: int, path: Path
) -> list[str]:
    """Return the role of each column from an option's value, such as "label,model,test"."""
    roles = column_spec.split(",")
    used_roles = sorted(role for role in roles if role != IGNORED_COLUMN)
    allowed_roles = [sorted(["model", "test", value_role])]
    if value_role == "label":
        allowed_roles.append(["model", "test"])
    if len(roles) != column_count or used_roles not in allowed_roles:
        raise InputError(
            f"{option} {column_spec} must name {column_count} columns:"
            f" model, test and {value_role} once each, and {IGNORED_COLUMN} for any other",
            path,
        )
    return roles


def _classify_column(values: Sequence[str], index: int, column_count: int) -> ColumnKind:
    numbers = list(filter(_NUMBER.fullmatch, values))
    if len(numbers) < len(values) / 2:
        labels = [value for value in values if value.lower() in IS_TARGET_BY_LABEL]
        if len(labels) > len(values) / 2:
            return ColumnKind.LABEL_WORD
        return ColumnKind.SIDE if index >= 2 and _SIDES.issuperset(values) else ColumnKind.TEXT
    if index == 0 and column_count > 3 and len(values) > 2 and values[0] in ("0", "1"):
        row_indices = range(int(values[0]), int(values[0]) + len(values))
        if list(values) == list(map(str, row_indices)):
            return ColumnKind.ROW_INDEX
    if all(map(_BINARY_NUMBER.fullmatch, numbers)):
        return ColumnKind.BINARY
    return ColumnKind.INTEGER if all(map(_INTEGER.fullmatch, numbers)) else ColumnKind.DECIMAL
