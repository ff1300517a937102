"""Choosing the columns of a score file: Kaldi, WeSpeaker, SpeechBrain, VoxSRC, NIST or pandas."""

from typing import NamedTuple

from svkit.errors import InputError
from svkit.io.columns import ColumnSample
from svkit.io.headings import find_columns, get_heading_role
from svkit.io.list_layouts import (
    ColumnKind,
    classify_columns,
    find_id_columns,
    infer_id_columns,
    parse_column_spec,
)

SCORE_COLUMNS_OPTION = "--score-columns"
_NUMERIC_KINDS = (ColumnKind.INTEGER, ColumnKind.BINARY, ColumnKind.DECIMAL)
_KALDI_SCORE_INDEX = 2
# WeSpeaker's normalized scores are followed by the label and four statistics.
_WESPEAKER_NORMALIZED_KINDS = [ColumnKind.DECIMAL, ColumnKind.LABEL_WORD] + 4 * [ColumnKind.DECIMAL]


class ScoreColumns(NamedTuple):
    """The id columns, and every column that could be the score."""

    model_index: int
    test_index: int
    score_indices: list[int]


def choose_score_columns(sample: ColumnSample, column_spec: str | None) -> ScoreColumns:
    """Return the columns that `column_spec`, or else the header, or else the values imply."""
    path, header, column_count = sample.sheet.path, sample.sheet.header, len(sample.columns)
    if column_spec:
        roles = parse_column_spec(column_spec, SCORE_COLUMNS_OPTION, "score", column_count, path)
        return ScoreColumns(roles.index("model"), roles.index("test"), [roles.index("score")])
    if column_count <= _KALDI_SCORE_INDEX:
        raise InputError("expected three columns: model, test, score", path, sample.line_number)
    kinds = classify_columns(sample.columns)
    score_indices = _find_headed_scores(header)
    if not header and _has_kaldi_layout(kinds):
        score_indices = [_KALDI_SCORE_INDEX]
    other_indices = [
        index
        for index, heading in enumerate(header)
        if not heading or get_heading_role(heading) in ("label", "index", "channel", "duration")
    ]
    id_indices = find_id_columns(header) or infer_id_columns(kinds, score_indices + other_indices)
    if not score_indices:
        unused_indices = set(range(column_count)) - {*id_indices, *other_indices}
        score_indices = [i for i in sorted(unused_indices) if kinds[i] in _NUMERIC_KINDS]
    if not score_indices and not header and column_count == 3:
        return ScoreColumns(0, 1, [_KALDI_SCORE_INDEX])  # Parsing reports the invalid score.
    if not score_indices or len(id_indices) < 2:
        message = "expected columns of models, tests and scores, and found no column of scores"
        raise InputError(message, path, sample.line_number)
    if not header and sample.sheet.delimiter == ",":
        _check_decimal_commas(sample, kinds, score_indices)
    return ScoreColumns(id_indices[0], id_indices[1], score_indices)


def format_score_columns_advice(columns: ScoreColumns, score_index: int, column_count: int) -> str:
    """Return the option that selects column `score_index`."""
    roles = {columns.model_index: "model", columns.test_index: "test", score_index: "score"}
    column_spec = ",".join(roles.get(index, "-") for index in range(column_count))
    return f"To read column {score_index + 1}, pass {SCORE_COLUMNS_OPTION}={column_spec}."


def _find_headed_scores(header: list[str]) -> list[int]:
    exact_indices = [index for index, heading in enumerate(header) if heading.lower() == "score"]
    return exact_indices or find_columns(header, "score")


def _has_kaldi_layout(kinds: list[ColumnKind]) -> bool:
    if len(kinds) == 3:
        return kinds[2] == ColumnKind.DECIMAL or (
            kinds[2] in _NUMERIC_KINDS and ColumnKind.DECIMAL not in kinds
        )
    return kinds[_KALDI_SCORE_INDEX:] == _WESPEAKER_NORMALIZED_KINDS


def _check_decimal_commas(
    sample: ColumnSample, kinds: list[ColumnKind], score_indices: list[int]
) -> None:
    for index in score_indices:
        is_integer_pair = kinds[index] == ColumnKind.INTEGER and index - 1 in score_indices
        if is_integer_pair and kinds[index - 1] != ColumnKind.DECIMAL:
            raise InputError(
                f"columns {index} and {index + 1} are both integers; was a decimal comma parsed as"
                f" a delimiter? If not, name the columns with {SCORE_COLUMNS_OPTION}",
                sample.sheet.path,
                sample.line_number,
            )
