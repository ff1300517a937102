"""Reading and writing data directories, archives, trial lists and score files."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from svkit.arrays import Array
from svkit.config import AudioOptions
from svkit.data import data_dir_reading
from svkit.data.audio_segments import Waveform, decode_segments, locate_audio_segments
from svkit.data.data_dir import DataDir, get_key_kind
from svkit.data.unusable_utterances import locate_errors
from svkit.errors import InputError, quote_text
from svkit.io import scores as score_files
from svkit.io import trials as trial_files
from svkit.io.ark import ArchiveReader
from svkit.io.columns import CategoricalColumn
from svkit.io.tables import read_table
from svkit.runtime.atomic_write import stage_file
from svkit.toolkit.signals import AudioSamples, convert_waveform
from svkit.workflows.data_dir_writing import publish_data_dir

type PathLike = str | os.PathLike[str]


class Trial(NamedTuple):
    """A model id and a test id. `is_target` is None in a list without labels."""

    model: str
    test: str
    is_target: bool | None = None


def read_data_dir(directory: PathLike) -> DataDir:
    """Read and validate every table of a data directory."""
    return data_dir_reading.read_data_dir(Path(directory), include_extra_tables=True)


def write_data_dir(
    directory: PathLike, tables: DataDir | Mapping[str, Mapping[str, object]]
) -> None:
    """Write tables, given by file name, in Kaldi's order. Replaced tables are kept in .backup."""
    data_dir = tables if isinstance(tables, DataDir) else _build_data_dir(Path(directory), tables)
    publish_data_dir("write_data_dir", data_dir, Path(directory), input_directories=[])


def iter_audio(
    data_dir: DataDir, audio_options: AudioOptions | None = None
) -> Iterator[tuple[str, AudioSamples]]:
    """Yield each utterance's id and audio, in order of id, applying the segments table."""
    audio_options = audio_options or AudioOptions()
    segments = locate_audio_segments(data_dir, audio_options).values()
    for segment, result in decode_segments(list(segments)):
        if isinstance(result, Waveform):
            yield segment.utterance_id, convert_waveform(result)
        elif not audio_options.skip_bad:
            raise locate_errors(data_dir, {segment.utterance_id: result})[0]


def iter_arrays(scp_path: PathLike) -> Iterator[tuple[str, Array]]:
    """Yield each key and array of a table such as feats.scp or xvector.scp."""
    with ArchiveReader() as archives:
        for key, entry in read_table(Path(scp_path)).items():
            yield key, archives.read_array(entry)


def read_trials(path: PathLike, columns: str | None = None) -> list[Trial]:
    """Read a trial list in any layout that the steps accept; `columns` is as for --columns."""
    trials = trial_files.read_trials(Path(path), columns)
    labels = [None] * len(trials) if trials.targets is None else trials.targets.tolist()
    return list(map(Trial, trials.models.iter_strings(), trials.tests.iter_strings(), labels))


def write_trials(
    path: PathLike, trials: Iterable[tuple[str, str] | tuple[str, str, bool | None]]
) -> None:
    """Write (model, test) or (model, test, is_target) tuples in Kaldi's layout."""
    converted = _convert_trials(Path(path), [Trial(*trial) for trial in trials])
    with stage_file(Path(path)) as temporary_path:
        trial_files.write_trials(temporary_path, converted)


def read_scores(path: PathLike, columns: str | None = None) -> dict[tuple[str, str], float]:
    """Return the score of each (model, test) pair; `columns` is as for --score-columns."""
    scores = score_files.read_scores(Path(path), columns)
    pairs = zip(scores.pairs.models.iter_strings(), scores.pairs.tests.iter_strings())
    return dict(zip(pairs, scores.values.tolist()))


def write_scores(path: PathLike, scores: Mapping[tuple[str, str], float]) -> None:
    """Write one "model test score" line for each (model, test) pair."""
    pairs = _convert_trials(Path(path), [Trial(*pair) for pair in scores])
    with stage_file(Path(path)) as temporary_path:
        score_files.write_scores(temporary_path, pairs, np.array(list(scores.values()), float))


def _build_data_dir(directory: Path, tables: Mapping[str, Mapping[str, object]]) -> DataDir:
    if "utt2spk" not in tables:
        raise InputError("a data directory needs the table utt2spk", directory)
    converted = {}
    for name, table in tables.items():
        if get_key_kind(name) is None:
            raise InputError(f"{quote_text(name)} is not a table of a data directory", directory)
        converted[name] = {key: str(value) for key, value in table.items()}
        _validate_ids(table, directory / name)
        if any("\n" in value for value in converted[name].values()):
            raise InputError("a value contains a line break", directory / name)
    _validate_ids(converted["utt2spk"].values(), directory / "utt2spk")
    return DataDir(directory, converted)


def _convert_trials(path: Path, trials: Sequence[Trial]) -> trial_files.Trials:
    if not trials:
        raise InputError("there are no trials to write", path)
    model_ids, test_ids, labels = zip(*trials)
    unlabeled_count = sum(label is None for label in labels)
    if 0 < unlabeled_count < len(labels):
        raise InputError(f"{unlabeled_count} of the {len(labels)} trials have no label", path)
    if any(isinstance(label, str) for label in labels):
        raise InputError("is_target must be a boolean, got a string", path)
    targets = None if unlabeled_count else np.array(labels, bool)
    models, tests = _encode_ids(model_ids, path), _encode_ids(test_ids, path)
    return trial_files.Trials(path, models, tests, targets, np.arange(1, len(trials) + 1))


def _encode_ids(ids: Sequence[str], path: Path) -> CategoricalColumn:
    code_by_id = {key: code for code, key in enumerate(dict.fromkeys(ids))}
    _validate_ids(code_by_id, path)
    return CategoricalColumn(list(code_by_id), np.array([code_by_id[key] for key in ids]))


def _validate_ids(ids: Iterable[str], path: Path) -> None:
    for key in ids:
        if key.split() != [key]:
            raise InputError(f"the id {quote_text(key)} is empty or contains white space", path)
