"""UTF-8 text files, with or without a byte order mark and with any line ending."""

import itertools
import math
import re
import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path

from svkit.errors import InputError, quote_text

MAX_LINE_CHARACTERS = 1 << 26  # A spk2utt line can list a million utterances.
MAX_FILE_BYTES = 1 << 33
_CHUNK_CHARACTERS = 1 << 18
_LINES_PER_WRITE = 10_000
# NUL, or a surrogate that stands for a byte that is invalid in UTF-8.
_INVALID_CHARACTER = re.compile(r"[\x00\udc80-\udcff]")
# As 1,234.5 or 1 234,5: a different decimal mark shows which character separates thousands.
_GROUPED_DECIMAL_NUMBER = re.compile(
    r"[-+]?\d{1,3}(?P<separator>[,.'\s])\d{3}(?:(?P=separator)\d{3})*(?!(?P=separator))[.,]\d+"
)
_THOUSANDS_GROUPED_NUMBER = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")


def iter_text_chunks(path: Path) -> Iterator[tuple[int, str]]:
    """Yield (number of the first line, text) for chunks of complete, newline-terminated lines."""
    try:
        file = path.open(encoding="utf-8-sig", errors="surrogateescape")
    except OSError as error:
        raise InputError(f"cannot read this file: {error.strerror}", path) from None
    with file:
        if path.stat().st_size > MAX_FILE_BYTES:
            message = f"larger than the limit of {MAX_FILE_BYTES >> 30} GiB for a table"
            raise InputError(message, path)
        first_line_number = 1
        while text := file.read(_CHUNK_CHARACTERS):
            rest_of_line = file.readline(MAX_LINE_CHARACTERS)
            text += rest_of_line
            _check_encoding(text, path, first_line_number)
            next_line_number = first_line_number + text.count("\n")
            if len(rest_of_line) == MAX_LINE_CHARACTERS:
                message = f"line longer than the limit of {MAX_LINE_CHARACTERS} characters"
                raise InputError(message, path, next_line_number)
            if not text.endswith("\n"):
                text += "\n"
            yield first_line_number, text
            first_line_number = next_line_number


def _check_encoding(text: str, path: Path, first_line_number: int) -> None:
    if text.isascii() and "\0" not in text:
        return
    if match := _INVALID_CHARACTER.search(text):
        line_number = first_line_number + text.count("\n", 0, match.start())
        raise InputError("this is not UTF-8 text; save the file as UTF-8", path, line_number)


def read_text(path: Path) -> str:
    """Return the content of a UTF-8 file."""
    return "".join(text for _, text in iter_text_chunks(path))


def write_lines(path: Path, lines: Iterable[str]) -> None:
    """Write `lines` as UTF-8, creating the parent directory if it is missing."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8") as file:
        for batch in itertools.batched(lines, _LINES_PER_WRITE, strict=False):
            file.write("\n".join(batch) + "\n")


def normalize_unicode(text: str) -> str:
    """Compose accents, so that two encodings of one spelling compare equal."""
    return text if text.isascii() else unicodedata.normalize("NFC", text)


class IdSpellings:
    """Maps every Unicode form of an id to the form that occurred first, which keeps its bytes."""

    def __init__(self, ids: Iterable[str] = ()) -> None:
        self._spellings = {normalize_unicode(id_): id_ for id_ in ids if not id_.isascii()}

    def unify(self, text: str) -> str:
        """Return `text`, which is ids separated by spaces, with each id in its first form."""
        if text.isascii():
            return text
        ids = text.split(" ")
        return " ".join(self._spellings.setdefault(normalize_unicode(id_), id_) for id_ in ids)


def parse_number(text: str, description: str, path: Path, line_number: int | None) -> float:
    """Parse a finite number. A comma is a decimal point unless it could separate thousands.

    `description`, such as "the score", names the value in the error message.
    """
    normalized_text = text.replace("−", "-")
    if grouped := _GROUPED_DECIMAL_NUMBER.fullmatch(normalized_text):
        normalized_text = normalized_text.replace(grouped["separator"], "").replace(",", ".")
    elif not _THOUSANDS_GROUPED_NUMBER.fullmatch(normalized_text):
        normalized_text = normalized_text.replace(",", ".")
    try:
        value = float(normalized_text)
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        message = f"{description} {quote_text(text)} is not a finite number like 0.25"
        raise InputError(message, path, line_number)
    return value
