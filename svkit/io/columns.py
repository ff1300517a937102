"""Long tables with a fixed number of columns, parsed in chunks into arrays."""

import itertools
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from svkit.arrays import Array
from svkit.errors import InputError, quote_text
from svkit.io.list_layouts import is_list_header
from svkit.io.spreadsheet import Sheet, iter_sheet_chunks
from svkit.io.text import IdSpellings, normalize_unicode, parse_number

MAX_LINE_COUNT = 200_000_000
_SAMPLE_ROW_COUNT = 500
_UNAMBIGUOUS_DECIMAL_COMMA = re.compile(r"[-−]?(0,\d+|\d+,(\d\d?|\d{4,}))")


@dataclass(frozen=True)
class CategoricalColumn:
    """A column that stores each distinct string once: row i holds names[codes[i]]."""

    names: list[str]
    codes: Array

    @classmethod
    def concatenate(cls, columns: list[CategoricalColumn]) -> Self:
        """Return one column with the rows of all `columns`."""
        names = list(dict.fromkeys(name for column in columns for name in column.names))
        return cls(names, np.concatenate([column.find_indices(names) for column in columns]))

    def __getitem__(self, row: int) -> str:
        return self.names[int(self.codes[row])]

    def iter_strings(self, rows: slice = slice(None)) -> Iterator[str]:
        """Yield the string in each of `rows`."""
        return map(self.names.__getitem__, self.codes[rows].tolist())

    def select_rows(self, rows: Array) -> CategoricalColumn:
        """Return the column of `rows`, without the names that they do not use."""
        codes = self.codes[rows]
        is_used = np.bincount(codes, minlength=len(self.names)) > 0
        new_codes = (np.cumsum(is_used) - 1).astype(np.int32)
        return CategoricalColumn(list(itertools.compress(self.names, is_used)), new_codes[codes])

    def find_indices(self, names: list[str]) -> Array:
        """Return the index in `names` of each row's string, or -1 where it is absent."""
        index_by_name = {normalize_unicode(name): index for index, name in enumerate(names)}
        own_names = map(normalize_unicode, self.names)
        indices: Array = np.array([index_by_name.get(name, -1) for name in own_names], np.int32)
        return indices.take(self.codes)


class ColumnSample(NamedTuple):
    """The first rows of a file, from which the roles of its columns are inferred."""

    sheet: Sheet
    line_number: int
    columns: list[list[str]]


class ColumnSelection(NamedTuple):
    """The indices of the columns to read as strings, and as finite numbers."""

    string_indices: Collection[int]
    number_indices: Collection[int] = ()


@dataclass(frozen=True)
class ParsedTable:
    """The selected columns of a file, by their indices."""

    sample: ColumnSample
    strings: dict[int, CategoricalColumn]
    numbers: dict[int, Array]
    line_numbers: Array


class _Chunk(NamedTuple):
    sheet: Sheet
    line_numbers: Array
    columns: list[list[str]]


def read_columns(
    path: Path, select_columns: Callable[[ColumnSample], ColumnSelection]
) -> ParsedTable:
    """Read a list whose lines all have as many fields as its header or its first line."""
    chunks = _iter_chunks(path)
    first_chunk = next(chunks, None)
    if first_chunk is None:
        raise InputError("this list is empty", path)
    sample_columns = [column[:_SAMPLE_ROW_COUNT] for column in first_chunk.columns]
    sample = ColumnSample(first_chunk.sheet, int(first_chunk.line_numbers[0]), sample_columns)
    string_indices, number_indices = select_columns(sample)

    # Looking up a new string assigns it the next code.
    code_tables = {i: defaultdict[str, int](itertools.count().__next__) for i in string_indices}
    parts: dict[int, list[Array]] = {index: [] for index in (*string_indices, *number_indices)}
    line_number_parts = []
    for _, line_numbers, columns in itertools.chain([first_chunk], chunks):
        line_number_parts.append(line_numbers)
        for index in number_indices:
            parts[index].append(_parse_scores(columns[index], line_numbers, path))
        for index, code_table in code_tables.items():
            codes = map(code_table.__getitem__, columns[index])
            parts[index].append(np.fromiter(codes, np.int32, len(line_numbers)))
        if line_numbers[-1] > MAX_LINE_COUNT:
            raise InputError(f"longer than the limit of {MAX_LINE_COUNT:,} lines", path)

    # Popping the parts limits the peak memory to one duplicated column.
    numbers = {index: np.concatenate(parts.pop(index)) for index in number_indices}
    spellings = IdSpellings()
    strings = {
        index: _merge_spellings(list(code_table), np.concatenate(parts.pop(index)), spellings)
        for index, code_table in code_tables.items()
    }
    return ParsedTable(sample, strings, numbers, np.concatenate(line_number_parts))


def _merge_spellings(names: list[str], codes: Array, spellings: IdSpellings) -> CategoricalColumn:
    column = CategoricalColumn(names, codes)
    if all(map(str.isascii, names)):
        return column
    unique_names = list(dict.fromkeys(map(spellings.unify, names)))
    return CategoricalColumn(unique_names, column.find_indices(unique_names))


def _iter_chunks(path: Path) -> Iterator[_Chunk]:
    """Yield the chunks that have data rows."""
    column_count = 0
    for sheet, first_line_number, text in iter_sheet_chunks(path, is_list_header):
        if not column_count:
            _, first_cells = next(sheet.iter_rows(first_line_number, text), (0, []))
            if not first_cells:
                continue
            column_count = len(sheet.header or first_cells)
        if columns := _split_regular_text(sheet, text, column_count):
            stop_line_number = first_line_number + len(columns[0])
            line_numbers = np.arange(first_line_number, stop_line_number, dtype=np.int32)
            yield _Chunk(sheet, line_numbers, columns)
        elif rows := list(sheet.iter_rows(first_line_number, text)):
            _pad_rows(sheet, rows, column_count)
            line_numbers = np.array([line_number for line_number, _ in rows], np.int32)
            columns = [[cells[index] for _, cells in rows] for index in range(column_count)]
            yield _Chunk(sheet, line_numbers, columns)


def _split_regular_text(sheet: Sheet, text: str, column_count: int) -> list[list[str]] | None:
    """Return the columns of `text`, or None unless each line has `column_count` plain cells.

    This splits the whole text in one call, with a NUL token at the end of each line.
    """
    if '"' in text or sheet.skipped_column_count:
        return None
    line_count = text.count("\n")
    if sheet.delimiter:
        if " " in text or text.count(sheet.delimiter) != line_count * (column_count - 1):
            return None
        text = text.replace(sheet.delimiter, " ")
    tokens = text.replace("\n", " \0 ").split()
    stride = column_count + 1
    if not line_count or len(tokens) != line_count * stride:
        return None
    if tokens[column_count::stride].count("\0") != line_count:
        return None
    columns = [tokens[index::stride] for index in range(column_count)]
    if sheet.header and all(heading in cells for heading, cells in zip(sheet.header, columns)):
        return None  # A line may repeat the header.
    return columns


def _pad_rows(sheet: Sheet, rows: list[tuple[int, list[str]]], column_count: int) -> None:
    """Restore the empty cells at the end of a headed sheet's rows. Reject other column counts."""
    for line_number, cells in rows:
        if sheet.header and sheet.delimiter:
            cells += [""] * (column_count - len(cells))
        if len(cells) != column_count:
            message = (
                f"expected {column_count} columns like the first line,"
                f" found {len(cells)}: {quote_text(' '.join(cells))}"
            )
            raise InputError(message, sheet.path, line_number)


def _parse_scores(strings: list[str], line_numbers: Array, path: Path) -> Array:
    try:
        scores = np.fromiter(map(float, strings), np.float64, len(strings))
        if np.isfinite(scores).all():
            return scores
    except ValueError:
        # One value such as 0,25 shows that the file's commas do not separate thousands.
        if any(map(_UNAMBIGUOUS_DECIMAL_COMMA.fullmatch, strings)):
            strings = [text.replace(",", ".") for text in strings]
    return np.array(
        [
            parse_number(text, "the score", path, int(line_number))
            for text, line_number in zip(strings, line_numbers)
        ]
    )
