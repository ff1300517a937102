"""Resolving the names in a trial list, which may be speaker ids, utterance ids or file paths."""

import enum
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from svkit.data.data_dir import DataDir
from svkit.data.file_discovery import AUDIO_EXTENSIONS
from svkit.errors import InputError, format_id_list, quote_text
from svkit.io.columns import CategoricalColumn
from svkit.io.tables import read_table
from svkit.io.text import IdSpellings, normalize_unicode
from svkit.io.trials import COLUMNS_ADVICE, Trials

# The last group matches the rest of a command.
_EXTENSION_SUFFIX = re.compile(rf"\.({'|'.join(AUDIO_EXTENSIONS)})('? .*\|)?$", re.IGNORECASE)


class ResolutionFailure(enum.Enum):
    UNKNOWN = enum.auto()
    AMBIGUOUS = enum.auto()


type Resolution = str | ResolutionFailure  # The id that a name refers to, or why there is none.


@dataclass(frozen=True)
class IdResolver:
    """Maps the names in one column of a trial list to ids.

    Attributes:
        ids: The valid ids.
        description: Completes "the model is not ...", as in "enrolled in exp/speakers".
        data_dir: If given, the suffix of an audio file's path resolves to its utterance.
    """

    ids: Collection[str]
    description: str
    data_dir: DataDir | None = None

    def resolve_names(self, names: Sequence[str]) -> list[Resolution]:
        if not all(map(str.isascii, names)):
            names = list(map(IdSpellings(self.ids).unify, names))
        if self.data_dir is None or all(name in self.ids for name in names):
            return [name if name in self.ids else ResolutionFailure.UNKNOWN for name in names]
        paths = [_normalize_path(name) for name in names]
        component_counts = {path.count("/") + 1 for path in paths}
        suffix_index = self._index_path_suffixes(self.data_dir, component_counts)
        return [
            name if name in self.ids else self._resolve_path(path, suffix_index)
            for name, path in zip(names, paths)
        ]

    def _index_path_suffixes(
        self, data_dir: DataDir, component_counts: Collection[int]
    ) -> dict[str, Resolution]:
        """Map the last components of each path in wav.scp to the file's utterance."""
        wav_scp = data_dir.tables.get("wav.scp")
        if not wav_scp:
            return {}
        suffix_index: dict[str, Resolution] = {}
        for utterance_id in data_dir.tables.get("segments", wav_scp):
            path = _normalize_path(wav_scp.get(data_dir.get_recording_id(utterance_id), ""))
            components = path.split("/")
            for component_count in component_counts:
                suffix = "/".join(components[-component_count:])
                is_ambiguous = suffix in suffix_index
                suffix_index[suffix] = ResolutionFailure.AMBIGUOUS if is_ambiguous else utterance_id
        return {
            suffix: resolution
            for suffix, resolution in suffix_index.items()
            if resolution is ResolutionFailure.AMBIGUOUS or resolution in self.ids
        }

    def _resolve_path(self, path: str, suffix_index: Mapping[str, Resolution]) -> Resolution:
        """Look a path up in wav.scp, or else try the ids that Kaldi recipes derive from paths."""
        if path in suffix_index:
            return suffix_index[path]
        candidates = [
            path,
            path.replace("/", "-"),
            path.replace("/", "_"),
            path.removesuffix("-enroll"),
        ]
        if not suffix_index:
            candidates.append(path.rpartition("/")[2])
        known_ids = (candidate for candidate in candidates if candidate in self.ids)
        return next(known_ids, ResolutionFailure.UNKNOWN)


@dataclass(frozen=True)
class ResolvedTrials:
    """Trials with the model column first, and the id of each distinct name in either column."""

    trials: Trials
    model_ids: list[str]
    test_ids: list[str]

    def exclude_ids(
        self, model_ids: Collection[str], test_ids: Collection[str]
    ) -> tuple[ResolvedTrials, Trials]:
        """Return the trials that name none of these ids, and the excluded trials."""
        models, tests = self.trials.models, self.trials.tests
        is_excluded_model = np.array([model_id in model_ids for model_id in self.model_ids])
        is_excluded_test = np.array([test_id in test_ids for test_id in self.test_ids])
        is_excluded = is_excluded_model[models.codes] | is_excluded_test[tests.codes]
        if is_excluded.all():
            raise InputError("every trial names an unusable recording", self.trials.path)
        remaining_trials = self.trials.select_rows(~is_excluded)
        model_id_by_name = dict(zip(models.names, self.model_ids))
        test_id_by_name = dict(zip(tests.names, self.test_ids))
        remaining = ResolvedTrials(
            remaining_trials,
            [model_id_by_name[name] for name in remaining_trials.models.names],
            [test_id_by_name[name] for name in remaining_trials.tests.names],
        )
        return remaining, self.trials.select_rows(is_excluded)


class _ColumnOrder(NamedTuple):
    """One assignment of the two id columns to models and tests, with the resulting resolutions."""

    trials: Trials
    models: list[Resolution]
    tests: list[Resolution]

    @property
    def resolved_fraction(self) -> float:
        """The fraction of names that resolve, averaged over the two columns."""
        columns = (self.models, self.tests)
        return sum(len(_list_resolved_ids(column)) / len(column) for column in columns) / 2


def resolve_trials(
    trials: Trials, model_resolver: IdResolver, test_resolver: IdResolver
) -> ResolvedTrials:
    """Resolve every name. If the column order is unknown, use the one that resolves more names."""
    orders = [
        _ColumnOrder(
            candidate,
            model_resolver.resolve_names(candidate.models.names),
            test_resolver.resolve_names(candidate.tests.names),
        )
        for candidate in ([trials] if trials.has_known_order else [trials, trials.swap_sides()])
    ]
    fractions = [order.resolved_fraction for order in orders]
    # If both columns name utterances, the two orders are equivalent.
    if fractions == [1, 1] and _includes_speaker(orders[0].models, model_resolver.data_dir):
        raise trials.create_error(0, f"either column could hold the models.\n  {COLUMNS_ADVICE}")
    best_order = orders[fractions.index(max(fractions))]
    trials = replace(best_order.trials, has_known_order=True)
    return ResolvedTrials(
        trials,
        _require_ids(trials, "model", trials.models, model_resolver, best_order.models),
        _require_ids(trials, "test", trials.tests, test_resolver, best_order.tests),
    )


def add_path_aliases[Value](
    table: dict[str, Value], table_path: Path, names: Sequence[str]
) -> dict[str, Value]:
    """Return `table` with an entry for each of a trial list's `names` that resolves to a key.

    Paths resolve as they do in scoring, through the wav.scp beside `table_path` if there is one.
    """
    unknown_names = [name for name in names if name not in table]
    if not unknown_names or not table:
        return table
    audio_tables = {}
    for table_name in ("wav.scp", "segments"):
        if table_path.with_name(table_name).is_file():
            audio_tables[table_name] = read_table(table_path.with_name(table_name), errors=[])
    resolver = IdResolver(table, "", DataDir(table_path.parent, audio_tables))
    resolutions = zip(unknown_names, resolver.resolve_names(unknown_names))
    return table | {name: table[key] for name, key in resolutions if isinstance(key, str)}


def _list_resolved_ids(resolutions: Sequence[Resolution]) -> list[str]:
    return [item for item in resolutions if not isinstance(item, ResolutionFailure)]


def _includes_speaker(resolutions: Sequence[Resolution], data_dir: DataDir | None) -> bool:
    """Return whether any id is a speaker, other than an utterance listed as its own speaker."""
    if data_dir is None:
        return False
    return any(
        resolved_id in data_dir.spk2utt and data_dir.spk2utt[resolved_id] != [resolved_id]
        for resolved_id in _list_resolved_ids(resolutions)
    )


def _require_ids(
    trials: Trials,
    role: str,
    column: CategoricalColumn,
    resolver: IdResolver,
    resolutions: Sequence[Resolution],
) -> list[str]:
    """Return the id of each name of `column`, or raise an error for the first unresolved row."""
    resolved_ids = _list_resolved_ids(resolutions)
    if len(resolved_ids) == len(resolutions):
        return resolved_ids
    is_unresolved = [isinstance(resolution, ResolutionFailure) for resolution in resolutions]
    rows = np.flatnonzero(np.array(is_unresolved)[column.codes])
    first_row = int(rows[0])
    quoted_name = quote_text(column[first_row])
    if resolutions[column.codes[first_row]] is ResolutionFailure.AMBIGUOUS:
        message = f"{quoted_name} matches several utterances; use an utterance id"
        raise trials.create_error(first_row, message)
    lines = [f"the {role} {quoted_name} is not {resolver.description}"]
    if len(rows) > 1:
        unknown_names = [name for name, failed in zip(column.names, is_unresolved) if failed]
        lines.append(
            f"{len(rows)} trials name {len(unknown_names)} unknown {role}s:"
            f" {format_id_list(unknown_names)}."
        )
    if not resolved_ids:
        lines.append(f"No {role} matches; the ids there look like {quote_text(min(resolver.ids))}.")
    raise trials.create_error(first_row, "\n  ".join(lines))


def _normalize_path(path: str) -> str:
    """Use forward slashes, and remove the extension and whatever follows it in a command."""
    return _EXTENSION_SUFFIX.sub("", normalize_unicode(path).replace("\\", "/")).removeprefix("./")
