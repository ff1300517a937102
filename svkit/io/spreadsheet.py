"""Distinguishing a spreadsheet's export from a Kaldi table, and splitting its lines into cells.

A Kaldi table has whitespace after its first field. Only a file that has a comma or a semicolon
there, or a header, is a spreadsheet, so punctuation in a transcript, command or range is inert.
"""

import csv
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from svkit.errors import InputError
from svkit.io.text import iter_text_chunks

_MAX_TITLE_LINES = 10
_SAMPLE_LINE_COUNT = 200
_MAX_SAMPLE_LINE_CHARACTERS = 10_000
_DELIMITER_DECLARATION = re.compile(r'"?sep=(.)"?[,;]*')  # Excel writes and reads this line.
_QUOTED_CELL = re.compile(r'"((?:[^"]|"")*)"')
_FIRST_CELL_BY_DELIMITER = {
    ";": re.compile(r' *(?:"[^"]*"|[^\s;"]*)(?P<padding> *);'),
    # The lookahead excludes a number with a decimal comma at the start of a Kaldi line.
    ",": re.compile(r'(?! *[-+−]?\d+,[\d.eE+-]+\s+\S) *(?:"[^"]*"|[^\s,"]*)(?P<padding> *),'),
}

# Whether a row is a header, given the sheet's delimiter and some of the rows below.
type HeaderTest = Callable[[list[str], str | None, list[list[str]]], bool]


@dataclass(frozen=True)
class Sheet:
    """The format of a text table.

    Attributes:
        path: The file that error messages name.
        delimiter: None for any whitespace, as in Kaldi.
        header: The headings; empty if there is no header.
        skipped_line_count: The lines of titles and header that precede the data.
        skipped_column_count: The empty columns to the left of the data.
    """

    path: Path
    delimiter: str | None
    header: list[str] = field(default_factory=list)
    skipped_line_count: int = 0
    skipped_column_count: int = 0

    def split_line(self, line: str, line_number: int) -> list[str]:
        """Return a line's cells, without their quotes and without empty cells at the end."""
        if '"' not in line:
            if self.delimiter is None:
                return line.split()
            row = line.split(self.delimiter)
        else:
            row = self._split_quoted_line(line, line_number)
        cells = [cell.strip() for cell in row]
        while cells and not cells[-1]:
            cells.pop()
        if len(cells) == 1 and not self.header:  # A spreadsheet put the whole line in one cell.
            return cells[0].split()
        if any(cells[: self.skipped_column_count]):
            raise InputError("column 1 is empty in the lines above", self.path, line_number)
        return cells[self.skipped_column_count :]

    def iter_rows(self, first_line_number: int, text: str) -> Iterator[tuple[int, list[str]]]:
        """Yield (line number, cells) for each line that is not blank or a repeated header."""
        lines = enumerate(text.split("\n"), first_line_number)
        if self.header and self.delimiter and '"' in text:
            lines = enumerate(self._join_multiline_cells(text), first_line_number)
        for line_number, line in lines:
            cells = self.split_line(line, line_number)
            if cells and cells != self.header:
                yield line_number, cells

    def _join_multiline_cells(self, text: str) -> Iterator[str]:
        """Yield each row as one line, followed by a blank line for each line break in its cells."""
        delimiter = re.escape(self.delimiter or "")
        cell = rf'(?:"(?:[^"]|"")*+"(?=[{delimiter}\n])|[^{delimiter}\n]*+)'
        for match in re.finditer(rf"({cell}(?:{delimiter}{cell})*+)\n", text):
            yield match[1].replace("\n", " ")
            yield from [""] * match[1].count("\n")

    def _split_quoted_line(self, line: str, line_number: int) -> list[str]:
        delimiter = self.delimiter
        if delimiter is None:
            line = line.strip()
            delimiter = "\t" if "\t" in line else " "
        try:
            return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
        except csv.Error as error:
            raise InputError(str(error), self.path, line_number) from None


def unquote_cell(text: str) -> str:
    """Return the content of `text` if all of it is one quoted cell, and `text` otherwise."""
    match = _QUOTED_CELL.fullmatch(text)
    return match[1].replace('""', '"') if match else text


def iter_sheet_chunks(
    path: Path, is_header: HeaderTest, *, has_free_text: bool = False
) -> Iterator[tuple[Sheet, int, str]]:
    """Yield (format, number of the first line, text) for chunks of the lines below any header.

    With `has_free_text`, a value may start with punctuation, so a delimiter must touch the id.
    """
    sheet = None
    for first_line_number, text in iter_text_chunks(path):
        if sheet is None:
            sheet = _detect_format(path, text, is_header, has_free_text)
            first_line_number += sheet.skipped_line_count
            text = text.split("\n", sheet.skipped_line_count)[-1]
        yield sheet, first_line_number, text


def _detect_format(path: Path, text: str, is_header: HeaderTest, has_free_text: bool) -> Sheet:
    sample_lines = text.split("\n", _SAMPLE_LINE_COUNT)[:-1]
    lines = [line[:_MAX_SAMPLE_LINE_CHARACTERS] for line in sample_lines]
    if declaration := _DELIMITER_DECLARATION.fullmatch(lines[0].strip(" ")):
        lines[0] = ""
        sheet = Sheet(path, declaration[1], skipped_line_count=1)
    else:
        sheet = Sheet(path, _detect_delimiter(lines, has_free_text))
    for delimiter in dict.fromkeys([sheet.delimiter or "\t", ";", ",", sheet.delimiter]):
        if headed_sheet := _find_header(Sheet(path, delimiter), lines, is_header):
            return headed_sheet
    if sheet.delimiter is None:
        return sheet
    rows = [cells for _, cells in sheet.iter_rows(1, "\n".join(lines))]
    first_indices = (next(index for index, cell in enumerate(cells) if cell) for cells in rows)
    return replace(sheet, skipped_column_count=min(first_indices, default=0))


def _detect_delimiter(lines: list[str], has_free_text: bool) -> str | None:
    """Return the delimiter that ends the first cell of most lines, or None for whitespace."""
    data_lines = [line for line in lines if line.strip()]
    for delimiter, first_cell in _FIRST_CELL_BY_DELIMITER.items():
        matches = list(filter(None, map(first_cell.match, data_lines)))
        if has_free_text:
            matches = [match for match in matches if not match["padding"]]
        if len(matches) > len(data_lines) / 2:
            return delimiter
    return None


def _find_header(sheet: Sheet, lines: list[str], is_header: HeaderTest) -> Sheet | None:
    """Return `sheet` with the header that follows any blank, comment and title lines."""
    title_count = 0
    for line_number, line in enumerate(lines, start=1):
        if not line.strip(f" \t{sheet.delimiter or ''}"):
            continue
        if sheet.delimiter is None or sheet.delimiter in line:
            cells = sheet.split_line(line.lstrip("# ") if line[0] == "#" else line, line_number)
            rows_below = [row for _, row in sheet.iter_rows(1, "\n".join(lines[line_number:]))]
            is_one_cell = sheet.delimiter and sheet.delimiter not in line.rstrip(sheet.delimiter)
            if not is_one_cell and is_header(cells, sheet.delimiter, rows_below):
                # A delimiter that only the header has is not the file's.
                if rows_below and (sheet.delimiter or "") not in "".join(lines[line_number:]):
                    return None
                return replace(sheet, header=cells, skipped_line_count=line_number)
            is_title = is_one_cell or (sheet.delimiter and sum(map(bool, cells)) == 1)
            if not is_title and not line.startswith("#"):
                return None
        title_count += 1
        if title_count > _MAX_TITLE_LINES:
            return None
    return None
