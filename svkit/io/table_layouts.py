"""The columns of each Kaldi table, and reading its lines as an id and a value."""

import logging
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from svkit.errors import InputError, quote_text
from svkit.io.headings import Role, find_columns, get_heading_role, normalize_heading
from svkit.io.spreadsheet import Sheet, iter_sheet_chunks, unquote_cell

logger = logging.getLogger("svkit")

_UTTERANCE: tuple[Role, ...] = ("utterance", "test", "id", "recording", "file", "path")
_SPEAKER: tuple[Role, ...] = ("speaker", "model", "id")
_RECORDING: tuple[Role, ...] = ("recording", "utterance", "id", "test", "file")
_PATH: tuple[Role, ...] = ("path", "file")
_KEY_ROLES_BY_PREFIX = {"utt": _UTTERANCE, "spk": _SPEAKER, "reco": _RECORDING}
# Unlike "file" or "test", these words are unlikely ids, so one of them can identify a header.
_SPECIFIC_ROLES = {"utterance", "speaker", "recording"}
_KALDI_LINE = re.compile(r"[ \t]*([^ \t]+)[ \t]*(.*)")

type Row = tuple[int, str, str]  # The line number, the id, and the value, which may be empty.


@dataclass(frozen=True)
class TableLayout:
    """What a table's columns hold.

    Attributes:
        key_roles: The headings that can name the id column, in order of preference.
        value_roles: The same for each column of the value. Empty if the value is unknown.
        value_kind: Whether the value is fields, a path or command, or text to keep verbatim.
        value_heading: A further heading of the value, such as "genre" for utt2genre.
    """

    key_roles: tuple[Role, ...] = ()
    value_roles: tuple[tuple[Role, ...], ...] = ()
    value_kind: Literal["fields", "path", "text"] = "fields"
    value_heading: str = ""

    def is_header(self, cells: list[str], delimiter: str | None, rows: list[list[str]]) -> bool:
        """Return whether `cells` names the columns of `rows`."""
        data_rows = [row for row in rows if row != cells]
        if len(cells) < 2 or (not data_rows and delimiter is None):
            return False
        if any(cell and cell == other for row in data_rows for cell, other in zip(cells, row)):
            return False
        roles = {role for role in map(get_heading_role, cells) if role}
        has_specific_role = not roles.isdisjoint(_SPECIFIC_ROLES)
        has_value_heading = bool(self._find_value_heading(cells))
        has_both_roles = len(roles) > 1 or (bool(roles) and has_value_heading)
        if delimiter in (",", ";"):
            return has_specific_role or has_both_roles
        if self.value_kind == "text" and delimiter is None:
            return False
        # Kaldi would read this line as data, so it must name both the id and the value.
        return has_both_roles and (has_specific_role or cells[0].lower() == "id")

    def find_column_indices(self, sheet: Sheet) -> list[int]:
        """Return the index of the id column and of each value column, according to the header."""
        header = sheet.header
        value_columns = [find_columns(header, *roles) for roles in self.value_roles]
        if not self.value_roles:
            value_columns = [self._find_value_heading(header)]
        used_indices = {index for columns in value_columns for index in columns}
        other_headings = ["" if i in used_indices else heading for i, heading in enumerate(header)]
        key_columns = find_columns(other_headings, *self.key_roles) if self.key_roles else []
        remaining_indices = [
            index
            for index, heading in enumerate(other_headings)
            if heading and index not in key_columns and get_heading_role(heading) != "index"
        ]
        columns = [key_columns, *value_columns]
        if all(len(candidates) <= 1 for candidates in columns):
            if columns.count([]) < len(remaining_indices):
                remaining_indices = [
                    i for i in remaining_indices if get_heading_role(header[i]) != "note"
                ]
            # The columns that no heading names take the remaining ones, in order.
            if columns.count([]) in (0, len(remaining_indices)) or not self.key_roles:
                unused_indices = iter(remaining_indices)
                indices = [found[0] if found else next(unused_indices, -1) for found in columns]
                if len(self.value_roles) > 1:  # The optional channel of segments.
                    indices += find_columns(header, "channel")[:1]
                if min(indices) >= 0:
                    return indices
        expected_headings: list[str] = [
            roles[0] for roles in (self.key_roles, *self.value_roles) if roles
        ]
        if not self.value_roles:
            expected_headings.append(self.value_heading or "one value")
        raise InputError(
            f"the header {quote_text(', '.join(header))} does not say which columns to read;"
            f" expected one each of: {', '.join(expected_headings)}",
            sheet.path,
            sheet.skipped_line_count,
        )

    def _find_value_heading(self, header: list[str]) -> list[int]:
        name = normalize_heading(self.value_heading)
        return [
            i for i, heading in enumerate(header) if name and normalize_heading(heading) == name
        ]


_LAYOUT_BY_NAME = {
    "utt2spk": TableLayout(_UTTERANCE, (("speaker", "model", "label"),)),
    "spk2utt": TableLayout(_SPEAKER, (("utterance", "file", "recording"),)),
    "wav.scp": TableLayout(_RECORDING, (_PATH,), "path"),
    "segments": TableLayout(_UTTERANCE, (("recording", "file"), ("start",), ("end",))),
    "spk2gender": TableLayout(_SPEAKER, (("gender",),)),
    "utt2lang": TableLayout(_UTTERANCE, (("language",),)),
    "utt2dur": TableLayout(_UTTERANCE, (("duration",),)),
    "utt2reco": TableLayout(_UTTERANCE, value_heading="recording"),
    "utt2uniq": TableLayout(_UTTERANCE),
    "utt2num_frames": TableLayout(_UTTERANCE, value_heading="num_frames"),
    "text": TableLayout(_UTTERANCE, (("text",),), "text"),
    "skipped": TableLayout(_UTTERANCE, value_kind="text"),
}


def get_table_layout(table_name: str, *, needs_values: bool = True) -> TableLayout:
    """Return the layout that a file's name implies.

    Without `needs_values`, a file of an unknown name is a list of ids in its first column.
    """
    table_name = re.sub(r"\.(?:csv|tsv|txt)$", "", table_name)
    if table_name in _LAYOUT_BY_NAME:
        return _LAYOUT_BY_NAME[table_name]
    if table_name.endswith(".scp"):
        return TableLayout((*_UTTERANCE[:-1], "speaker"), (_PATH,), "path")
    prefix, _, value_name = table_name.partition(".")[0].partition("2")
    if prefix in _KEY_ROLES_BY_PREFIX and value_name:
        return TableLayout(_KEY_ROLES_BY_PREFIX[prefix], (), "text", value_name)
    if not needs_values:
        return TableLayout()
    key_roles: tuple[Role, ...] = ("utterance", "test", "recording", "file", *_SPEAKER, "path")
    return TableLayout(key_roles, value_heading=table_name.partition(".")[0])


def iter_table_rows(path: Path, layout: TableLayout) -> Iterator[Row]:
    """Yield each line that is not blank, a title or a header."""
    column_indices: list[int] = []
    has_free_text = layout.value_kind == "text"
    chunks = iter_sheet_chunks(path, layout.is_header, has_free_text=has_free_text)
    for sheet, first_line_number, text in chunks:
        if sheet.header and not column_indices:
            column_indices = layout.find_column_indices(sheet)
            if sheet.delimiter is None:
                header_text = quote_text(" ".join(sheet.header))
                logger.warning("%s: warning: read %s as a header, not as data", path, header_text)
        if sheet.delimiter is None and not sheet.header:
            yield from _iter_kaldi_rows(sheet, layout, first_line_number, text)
            continue
        for line_number, cells in sheet.iter_rows(first_line_number, text):
            yield _convert_cells(sheet, layout, column_indices, line_number, cells)


def _iter_kaldi_rows(
    sheet: Sheet, layout: TableLayout, first_line_number: int, text: str
) -> Iterator[Row]:
    has_quotes = '"' in text
    for line_number, line in enumerate(text.split("\n"), first_line_number):
        if layout.value_kind == "text":
            if match := _KALDI_LINE.match(line):
                yield line_number, match[1], match[2]
        elif has_quotes and layout.value_kind == "fields":
            if cells := sheet.split_line(line, line_number):
                yield _convert_cells(sheet, layout, [], line_number, cells)
        elif has_quotes:  # Quotes around a whole line or a whole path cannot be a command's.
            if fields := unquote_cell(line.strip()).split(None, 1):
                yield line_number, unquote_cell(fields[0]), unquote_cell("".join(fields[1:]))
        elif fields := line.strip().split(None, 1):
            yield line_number, fields[0], fields[1] if len(fields) > 1 else ""


def _convert_cells(
    sheet: Sheet, layout: TableLayout, column_indices: list[int], line_number: int, cells: list[str]
) -> Row:
    # A delimiter that is not quoted splits a range, a path or a transcript into several cells.
    separator = " " if layout.value_kind == "fields" else sheet.delimiter or " "
    if column_indices:
        last_index = len(sheet.header) - 1
        if last_index not in column_indices and len(cells) > len(sheet.header) and sheet.delimiter:
            message = f"expected {len(sheet.header)} columns like the header, found {len(cells)}"
            raise InputError(message, sheet.path, line_number)
        padded_cells = [*cells, *[""] * (last_index - len(cells))]
        padded_cells[last_index:] = [separator.join(cells[last_index:])]
        cells = [padded_cells[index] for index in column_indices]
    key, *values = cells
    if not key or (layout.value_kind == "fields" and any(values) and not all(values)):
        raise InputError("a required column is empty", sheet.path, line_number)
    return line_number, key, separator.join(values) if any(values) else ""
