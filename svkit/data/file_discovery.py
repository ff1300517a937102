"""Building data directories from audio files that match a pattern like {speaker}/*.wav."""

import logging
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from svkit.data.data_dir import DataDir
from svkit.errors import InputError, InvalidAudioError, format_id_list, quote_text
from svkit.io.audio import Recording
from svkit.io.tables import Table
from svkit.io.text import normalize_unicode
from svkit.io.wav_scp import AudioSource

logger = logging.getLogger("svkit")

# A file with one of these extensions must decode. Any other file is audio if it does decode.
AUDIO_EXTENSIONS = (
    *("wav", "flac", "sph", "aif", "aiff", "aifc", "au", "caf", "w64", "rf64"),
    *("mp3", "mp2", "ogg", "oga", "opus", "m4a", "m4b", "aac", "amr", "wma", "mka", "wv"),
    *("mp4", "mov", "3gp", "webm", "mkv", "avi"),
)
UNSAFE_ID_CHARACTERS = re.compile(r"""[\s",;]+""")  # Table readers treat these as syntax.

_PATTERN_TOKEN = re.compile(r"(\{\w+\}|\*\*/|\*|\.audio$)")
_FIELD_TOKEN = re.compile(r"\{([A-Za-z]\w*)\}")
_WILDCARD_REGEXES = {
    "**/": "(?:.*/)?",
    "*": "[^/]*",
    ".audio": r"(?:\.[^./]+)?",
}
_OPERATING_SYSTEM_FILE = re.compile(r"\._.*|\.DS_Store|Thumbs\.db|desktop\.ini|__MACOSX")

type _SkippedPaths = dict[str, list[str]]  # By the reason.


def find_audio_files(root_directory: Path, pattern: str) -> Iterator[tuple[str, dict[str, str]]]:
    """Yield the absolute path and the field values of each matching file, in sorted order.

    `{name}` and `*` match part of one path component, `**/` any number of directories, and a
    final `.audio` any file that is audio, whatever its extension. Matching ignores case. Every
    other file, and every hidden one, is left out with a warning.
    """
    if not root_directory.is_dir():
        raise InputError("no such directory", root_directory)
    regex = _compile_pattern(pattern)
    root = str(root_directory.absolute())
    skipped_paths: _SkippedPaths = {}
    for path in _walk_visible_files(root, skipped_paths):
        match = regex.fullmatch(path.removeprefix(f"{root}/"))
        extension = os.path.splitext(path)[1].lower()  # noqa: PTH122
        file_kind = quote_text(f"*{extension}") if extension else "without an extension"
        if not match:
            reason = f"{file_kind}, not matching {quote_text(pattern)}"
            skipped_paths.setdefault(reason, []).append(path)
        elif pattern.endswith(".audio") and not _is_audio_file(path, extension):
            skipped_paths.setdefault(f"{file_kind}, not decodable as audio", []).append(path)
        else:
            yield path, match.groupdict()
    for reason, paths in skipped_paths.items():
        names = format_id_list([path.removeprefix(f"{root}/") for path in paths])
        logger.warning(
            "%s: warning: left out %d (%s): %s", root_directory, len(paths), reason, names
        )


def build_data_dir_from_files(
    root_directory: Path, files: Mapping[str, tuple[str, str]], **extra_tables: Table
) -> DataDir:
    """Build a directory in memory. `files` maps each utterance id to its path and speaker id."""
    tables = {
        "wav.scp": {utterance_id: path for utterance_id, (path, _) in files.items()},
        "utt2spk": {utterance_id: speaker_id for utterance_id, (_, speaker_id) in files.items()},
    }
    tables |= {table_name: table for table_name, table in extra_tables.items() if table}
    return DataDir(root_directory, tables)


def build_data_dir_from_pattern(root_directory: Path, pattern: str) -> DataDir:
    """Build a directory whose utterance ids consist of the speaker and the file's other fields.

    {recording} is written to utt2reco, {gender} to spk2gender, and any other field X to utt2X.
    """
    if "{speaker}" not in pattern:
        raise InputError(f"the pattern {quote_text(pattern)} has no {{speaker}}")
    root_prefix = f"{root_directory.absolute()}/"
    files: dict[str, tuple[str, str]] = {}
    tables: dict[str, Table] = {}
    raw_speaker_names: dict[str, str] = {}
    for path, raw_fields in find_audio_files(root_directory, pattern):
        fields = {name: _sanitize_id(value) for name, value in raw_fields.items()}
        speaker_id = fields.pop("speaker")
        raw_speaker_name = raw_speaker_names.setdefault(speaker_id, raw_fields["speaker"])
        if normalize_unicode(raw_speaker_name) != normalize_unicode(raw_fields["speaker"]):
            raise InputError(
                f"the speakers {quote_text(raw_speaker_name)} and"
                f" {quote_text(raw_fields['speaker'])} both get the id {quote_text(speaker_id)};"
                " rename one of them",
                root_directory,
            )
        if not path.isprintable():
            message = f"the path {quote_text(path)} has unprintable characters; rename it"
            raise InputError(message, root_directory)
        if gender := fields.pop("gender", None):
            tables.setdefault("spk2gender", {})[speaker_id] = gender[0].lower()

        id_parts = list(fields.values())
        if "utterance" not in fields:
            id_parts.append(_build_file_id(path.removeprefix(root_prefix), pattern, raw_fields))
        utterance_id = "-".join(id_parts)
        if not utterance_id.startswith(f"{speaker_id}-"):
            utterance_id = f"{speaker_id}-{utterance_id}"
        if utterance_id in files:
            other_path, _ = files[utterance_id]
            message = f"{other_path} and {path} both get the id {quote_text(utterance_id)}"
            raise InputError(f"{message}; rename one, or change the pattern", root_directory)

        files[utterance_id] = path, speaker_id
        for field_name, value in fields.items():
            if field_name == "recording":
                tables.setdefault("utt2reco", {})[utterance_id] = f"{speaker_id}-{value}"
            elif field_name != "utterance":
                tables.setdefault(f"utt2{field_name}", {})[utterance_id] = value
    if not files:
        raise InputError(f"no file matches the pattern {quote_text(pattern)}", root_directory)
    return build_data_dir_from_files(root_directory, files, **tables)


def _compile_pattern(pattern: str) -> re.Pattern[str]:
    field_names: set[str] = set()
    regex_parts = []
    for token in _PATTERN_TOKEN.split(pattern):
        field_match = _FIELD_TOKEN.fullmatch(token)
        if not field_match:
            regex_parts.append(_WILDCARD_REGEXES.get(token) or re.escape(token))
            continue
        field_name = field_match[1]
        if field_name in field_names:  # A repeated field must repeat its value.
            regex_parts.append(f"(?P={field_name})")
        else:
            regex_parts.append(f"(?P<{field_name}>[^/]+?)")
            field_names.add(field_name)
    return re.compile("".join(regex_parts), re.IGNORECASE)


def _is_audio_file(path: str, extension: str) -> bool:
    if extension.removeprefix(".") in AUDIO_EXTENSIONS:
        return True
    if not Path(path).is_file():
        return False
    try:
        with Recording(AudioSource(path)):
            return True
    except InvalidAudioError:
        return False


def _walk_visible_files(root: str, skipped_paths: _SkippedPaths) -> Iterator[str]:
    """Yield file paths in sorted order, following symbolic links to each directory once."""

    def select_visible_paths(directory: str, names: list[str]) -> Iterator[str]:
        for name in sorted(names):
            if _OPERATING_SYSTEM_FILE.fullmatch(name):
                continue
            if name.startswith("."):
                skipped_paths.setdefault("hidden", []).append(f"{directory}/{name}")
            else:
                yield f"{directory}/{name}"

    def raise_error(error: OSError) -> None:
        raise InputError(f"cannot list this directory: {error.strerror}", error.filename)

    visited_directories = {os.path.realpath(root)}
    for directory, directory_names, file_names in os.walk(
        root, onerror=raise_error, followlinks=True
    ):
        subdirectories = list(select_visible_paths(directory, directory_names))
        directory_names.clear()
        # A directory takes precedence over a link to it.
        for path in sorted(subdirectories, key=os.path.islink):
            real_path = os.path.realpath(path)
            if real_path in visited_directories:
                skipped_paths.setdefault("a second path to a directory", []).append(path)
            else:
                visited_directories.add(real_path)
                directory_names.append(path.rpartition("/")[2])
        directory_names.sort()
        yield from select_visible_paths(directory, file_names)


def _build_file_id(relative_path: str, pattern: str, raw_fields: Mapping[str, str]) -> str:
    """Return the file's stem, preceded by the directories that only `**/` matched."""
    *directory_names, stem = os.path.splitext(relative_path)[0].split("/")  # noqa: PTH122
    if "**/" not in pattern:
        return _sanitize_id(stem)
    unmatched_names = [name for name in directory_names if name not in raw_fields.values()]
    return _sanitize_id("-".join([*unmatched_names, stem]))


def _sanitize_id(text: str) -> str:
    return UNSAFE_ID_CHARACTERS.sub("_", normalize_unicode(text))
