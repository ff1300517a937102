"""Kaldi's two-column tables: an id, then the rest of the line."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path

from svkit.errors import InputError, format_id_list, quote_text, raise_combined_errors
from svkit.io.table_layouts import get_table_layout, iter_table_rows
from svkit.io.text import IdSpellings, write_lines

type Table = dict[str, str]

_MAX_REPORTED_ERRORS = 20


def read_table(
    path: Path,
    field_count: int | None = None,
    errors: list[InputError] | None = None,
    *,
    table_name: str | None = None,
    spellings: IdSpellings | None = None,
) -> Table:
    """Read a table in file order. Duplicate lines count once.

    Args:
        path: The file.
        field_count: The number of fields that must follow the id, if it is fixed.
        errors: If given, invalid lines are omitted and their errors appended here, not raised.
        table_name: Which table this is, such as "utt2spk". Default: the file's name.
        spellings: The Unicode forms of the ids in the tables that were read before.
    """
    line_errors = [] if errors is None else errors
    table: Table = {}
    layout = get_table_layout(table_name or path.name)
    spellings = spellings or IdSpellings()
    for line_number, key, value in iter_table_rows(path, layout):
        if not key.isascii():
            key = spellings.unify(key)
        if not value.isascii() and layout.value_kind == "fields":
            value = spellings.unify(value)
        if not value and layout.value_kind != "text":  # A transcript may be empty.
            message = f"{quote_text(key)} has no value"
        elif " " in key or (field_count and len(value.split()) != field_count):
            column_count = (field_count or 1) + 1
            line = quote_text(f"{key} {value}")
            message = f"expected {column_count} columns with no spaces in them, found {line}"
        elif table.setdefault(key, value) != value:
            values = f"{quote_text(table[key])} and {quote_text(value)}"
            message = f"{quote_text(key)} is both {values}; keep one line"
        else:
            continue
        line_errors.append(InputError(message, path, line_number))
    if not table and not line_errors:
        line_errors.append(InputError("this table is empty", path))
    if errors is None:
        raise_combined_errors(line_errors[:_MAX_REPORTED_ERRORS])
    return table


def read_groups(path: Path) -> dict[str, list[str]]:
    """Read a table whose values are lists of ids, such as spk2utt."""
    return {key: value.split() for key, value in read_table(path, table_name="spk2utt").items()}


def read_id_lines(path: Path) -> dict[str, int]:
    """Return the line number of each id in the first column of any table."""
    rows = iter_table_rows(path, get_table_layout(path.name, needs_values=False))
    return {key: line_number for line_number, key, _ in rows}


def read_id_list(path: Path, known_ids: Collection[str], description: str) -> list[str]:
    """Read ids that must all be in `known_ids`, which `description` names in the error message."""
    spellings = IdSpellings(known_ids)
    line_numbers = {spellings.unify(key): number for key, number in read_id_lines(path).items()}
    if not line_numbers:
        raise InputError("this list is empty", path)
    unknown_ids = [listed_id for listed_id in line_numbers if listed_id not in known_ids]
    if unknown_ids:
        message = (
            f"{len(unknown_ids)} of these ids are not {description}: {format_id_list(unknown_ids)}"
        )
        raise InputError(message, path, line_numbers[unknown_ids[0]])
    return list(line_numbers)


def write_table(path: Path, table: Mapping[str, object]) -> None:
    """Write a table sorted by key."""
    write_lines(path, format_table_lines(table))


def format_table_lines(table: Mapping[str, object]) -> Iterator[str]:
    """Yield a table's lines in Kaldi's order, which is the byte order of the keys."""
    return (key if value == "" else f"{key} {value}" for key, value in _iter_sorted_items(table))


def _iter_sorted_items[T](table: Mapping[str, T]) -> Iterable[tuple[str, T]]:
    sorted_keys = sorted(table)
    if sorted_keys == list(table):  # The common case, which needs no lookup per key.
        return table.items()
    return ((key, table[key]) for key in sorted_keys)


def have_same_ids(first: Mapping[str, object], second: Mapping[str, object]) -> bool:
    """Return whether two tables have the same keys, in any order."""
    if len(first) != len(second):
        return False
    # Comparing lists is faster than comparing sets, and suffices for tables in the same order.
    return list(first) == list(second) or first.keys() == second.keys()


def group_by_value(table: Mapping[str, str]) -> dict[str, list[str]]:
    """Return the sorted keys of each value, sorted by value: spk2utt from utt2spk."""
    groups: dict[str, list[str]] = {}
    for key, value in _iter_sorted_items(table):
        groups.setdefault(value, []).append(key)
    return dict(sorted(groups.items()))


def join_groups(groups: Mapping[str, list[str]]) -> Table:
    """Return the table whose values are the members of each group, joined by spaces."""
    return {key: " ".join(members) for key, members in groups.items()}


def invert_groups(spk2utt: Mapping[str, str], path: Path) -> Table:
    """Return the utt2spk table of `spk2utt`, which was read from `path`."""
    utt2spk: Table = {}
    for speaker_id, utterance_ids in spk2utt.items():
        for utterance_id in utterance_ids.split():
            if utt2spk.setdefault(utterance_id, speaker_id) != speaker_id:
                speakers = f"{quote_text(utt2spk[utterance_id])} and {quote_text(speaker_id)}"
                message = f"{quote_text(utterance_id)} is listed under {speakers}"
                line_number = read_id_lines(path).get(speaker_id) if path.is_file() else None
                raise InputError(message, path, line_number)
    return utt2spk
