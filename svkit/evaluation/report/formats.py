"""A report as console text, JSON and CSV."""

import csv
import io
import itertools
import textwrap
from collections.abc import Iterator

import msgspec

from svkit.errors import escape_control_characters
from svkit.evaluation.report.document import DisplayNumber, Report, Table

_CONSOLE_WIDTH = 100
_CSV_HEADER = ("table", "row", "column", "value", "low", "high", "data")
_FORMULA_PREFIXES = ("=", "+", "-", "@")


def format_text(report: Report) -> str:
    """Return the report's finding, definitions, notes, console tables and conclusions."""
    paragraphs = [report.title]
    if report.finding:
        paragraphs.append(_wrap_text(report.format_finding()))
    paragraphs.append(_wrap_text(report.format_definitions()))
    if report.notes:
        paragraphs.append("\n".join(map(_wrap_text, report.notes)))
    for block in report.blocks:
        if isinstance(block, str):
            paragraphs.append(_wrap_text(block))
        elif isinstance(block, Table) and block.show_in_console:
            lines = [report.format_caption(block), *format_table_lines(block)]
            if block.note:
                lines.append(_wrap_text(block.note))
            paragraphs.append("\n".join(lines))
    return "\n\n".join(paragraphs) + "\n"


def format_table_lines(table: Table) -> list[str]:
    """Return the table's header, a rule and its rows, with the columns aligned."""
    header = list(table.columns)
    rows = [[escape_control_characters(str(cell)) for cell in row] for row in table.rows]
    widths = [max(map(len, column)) for column in zip(header, *rows)]
    rule = ["-" * width for width in widths]
    return ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in (header, rule, *rows)]


def format_json(report: Report) -> str:
    """Return the results as one JSON object, in which an undefined metric is null."""
    metadata = {
        "finding": report.finding,
        "data": report.label,
        "notes": report.notes,
        "sources": report.sources,
    }
    return msgspec.json.format(msgspec.json.encode(report.results | metadata)).decode() + "\n"


def format_csv(report: Report) -> str:
    """Return one CSV row for each value of each table."""
    output = io.StringIO()
    writer = csv.writer(output, lineterminator="\n")
    writer.writerow(_CSV_HEADER)
    for block in report.blocks:
        if isinstance(block, Table):
            for fields in _iter_csv_rows(block, report.label):
                writer.writerow(map(_escape_formula, fields))
    return output.getvalue()


def _iter_csv_rows(table: Table, data_label: str) -> Iterator[list[object]]:
    for row in table.rows:
        row_labels = list(itertools.takewhile(lambda cell: isinstance(cell, str), row))
        row_name = " / ".join(str(label) for label in row_labels if label)
        value_start = len(row_labels)
        for column, cell in zip(table.columns[value_start:], row[value_start:]):
            value: object = cell
            low = high = None
            if isinstance(cell, DisplayNumber):
                value, low, high = cell.estimate.value, cell.estimate.low, cell.estimate.high
            yield [table.title, row_name, column, value, low, high, data_label]


def _escape_formula(value: object) -> object:
    """Prefix an apostrophe to text that a spreadsheet would evaluate as a formula."""
    if isinstance(value, str) and value.lstrip().startswith(_FORMULA_PREFIXES):
        return f"'{value}"
    return value


def _wrap_text(text: str) -> str:
    return textwrap.fill(
        escape_control_characters(text),
        _CONSOLE_WIDTH,
        break_long_words=False,
        break_on_hyphens=False,
    )
