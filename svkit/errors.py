"""Errors in the user's input, and helpers that format their messages."""

import difflib
import itertools
import os
from collections.abc import Collection, Iterable, Sequence

_MAX_QUOTED_CHARACTERS = 200
_MAX_LISTED_IDS = 5


class InputError(Exception):
    """An error in the input. Commands print it and exit with status 2, without a traceback."""

    def __init__(
        self, message: str, path: os.PathLike[str] | str | None = None, line: int | None = None
    ) -> None:
        super().__init__(message)
        self.message = message
        self.path = path
        self.line = line

    def __str__(self) -> str:
        location = ":".join(str(part) for part in (self.path, self.line) if part)
        if location:
            return f"{location}: error: {self.message}"
        return f"error: {self.message}"


class NoDecision(InputError):
    """The audio contains too little speech to enroll or to verify."""

    def __bool__(self) -> bool:
        """Return False, so that a batch result never evaluates as an acceptance."""
        return False


class UnknownSpeakerError(InputError):
    """The named speaker is not enrolled."""


class InvalidAudioError(InputError):
    """The audio cannot be decoded, or has an unsupported sample rate, length or channel layout."""


class ModelFormatError(InputError):
    """A model is missing, corrupt, or in a format that this release cannot read."""


class StoreError(InputError):
    """A speaker store is missing, corrupt, or belongs to another extractor."""


def raise_combined_errors(errors: Sequence[InputError], advice: str = "") -> None:
    """Raise one InputError that lists all `errors` and then `advice`, unless `errors` is empty."""
    if not errors:
        return
    first_error, *other_errors = errors
    lines = [first_error.message, *map(str, other_errors)]
    if advice:
        lines.append(f"  {advice}")
    raise InputError("\n".join(lines), first_error.path, first_error.line)


def escape_control_characters(text: str) -> str:
    """Escape unprintable characters, so that the user's text cannot control a terminal."""
    return "".join(
        character if character.isprintable() else ascii(character)[1:-1] for character in text
    )


def quote_text(text: str) -> str:
    """Return the user's text escaped, truncated and in double quotes."""
    ellipsis = "..." if len(text) > _MAX_QUOTED_CHARACTERS else ""
    return f'"{escape_control_characters(text[:_MAX_QUOTED_CHARACTERS])}{ellipsis}"'


def format_id_list(ids: Collection[str]) -> str:
    """Return the first five ids in quotes, followed by the count of the rest."""
    text = ", ".join(map(quote_text, itertools.islice(ids, _MAX_LISTED_IDS)))
    if len(ids) > _MAX_LISTED_IDS:
        text += f" and {len(ids) - _MAX_LISTED_IDS} more"
    return text


def find_closest_match(word: str, choices: Iterable[str]) -> str:
    """Return the choice whose spelling is most similar to `word`."""
    return difflib.get_close_matches(word, list(choices), n=1, cutoff=0)[0]
