"""Kaldi's line filters. They keep the order of the lines, and allow repeated keys."""

import logging
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from svkit.errors import InputError, quote_text
from svkit.io.text import iter_text_chunks

logger = logging.getLogger("svkit")

_FIELD_RANGE = re.compile(r"(?P<first>[1-9]\d*)?(?:(?P<separator>[-:])(?P<last>[1-9]\d*)?)?")


def print_filtered_lines(
    id_list_path: Path, input_path: Path, *, field_number: int, exclude: bool
) -> None:
    """Print the lines whose field is, or with `exclude` is not, a first field of the id list."""
    if field_number < 1:
        raise InputError(f"-f must be 1 or more, got {field_number}")
    listed_ids = {line.split(None, 1)[0] for _, line in _iter_lines(id_list_path)}
    for line_number, line in _iter_lines(input_path):
        fields = line.split(None, field_number)
        if len(fields) < field_number:
            raise InputError(f"this line has no field {field_number}", input_path, line_number)
        is_listed = fields[field_number - 1] in listed_ids
        is_selected = not is_listed if exclude else is_listed
        if is_selected:
            sys.stdout.write(f"{line}\n")


def print_mapped_lines(
    map_path: Path, input_path: Path, *, field_range: str | None, permissive: bool
) -> None:
    """Print each line with the fields in `field_range` replaced by their values in the map."""
    selected_fields = _parse_field_range(field_range)
    values_by_key = {}
    for _, line in _iter_lines(map_path):
        key, *values = line.split()
        values_by_key[key] = " ".join(values)
    for line_number, line in _iter_lines(input_path):
        fields = line.split()
        for index in range(len(fields))[selected_fields]:
            if fields[index] in values_by_key:
                fields[index] = values_by_key[fields[index]]
                continue
            message = f"{quote_text(fields[index])} is not in {map_path}"
            if not permissive:
                raise InputError(message, input_path, line_number)
            logger.warning("%s", message)
        sys.stdout.write(" ".join(fields) + "\n")


def _iter_lines(path: Path) -> Iterator[tuple[int, str]]:
    """Yield the number and the text of each line that is not blank."""
    for first_line_number, text in iter_text_chunks(path):
        for line_number, line in enumerate(text.split("\n"), first_line_number):
            if line.strip():
                yield line_number, line


def _parse_field_range(text: str | None) -> slice:
    if text is None:
        return slice(None)
    match = _FIELD_RANGE.fullmatch(text)
    if not match or not (match["first"] or match["last"]):
        raise InputError(f"-f must be like 2, 2-4, 2- or -4, got {quote_text(text)}")
    first_number = int(match["first"] or 1)
    if not match["separator"]:
        return slice(first_number - 1, first_number)
    return slice(first_number - 1, int(match["last"]) if match["last"] else None)
