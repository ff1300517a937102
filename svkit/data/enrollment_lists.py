"""Enrollment lists: the utterances on which each speaker model is enrolled."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from svkit.data.data_dir import DataDir
from svkit.errors import InputError, quote_text
from svkit.io.table_layouts import get_table_layout, iter_table_rows
from svkit.io.text import IdSpellings

type EnrollmentList = Mapping[str, Sequence[str]]  # Utterance ids by model id.


def build_default_enrollment_list(
    data_dir: DataDir, model_ids: Iterable[str]
) -> dict[str, list[str]]:
    """Interpret each model id as a speaker with all its utterances, or else as one utterance."""
    return {model_id: data_dir.spk2utt.get(model_id, [model_id]) for model_id in model_ids}


def read_enrollment_list(path: Path | None, data_dir: DataDir) -> dict[str, list[str]]:
    """Read lines of `model [utterance ...]`. If `path` is None, each speaker is a model."""
    if path is None:
        return data_dir.spk2utt
    enrollment_list: dict[str, list[str]] = {}
    spellings = IdSpellings([*data_dir.utt2spk, *data_dir.spk2utt])
    for line_number, key, value in iter_table_rows(path, get_table_layout("spk2utt")):
        model_id, utterance_ids = spellings.unify(key), spellings.unify(value).split()
        if not utterance_ids:
            utterance_ids = build_default_enrollment_list(data_dir, [model_id])[model_id]
        for utterance_id in utterance_ids:
            if utterance_id not in data_dir.utt2spk:
                message = f"{quote_text(utterance_id)} is not in {data_dir.path / 'utt2spk'}"
                raise InputError(message, path, line_number)
        if enrollment_list.setdefault(model_id, utterance_ids) != utterance_ids:
            raise InputError(f"{quote_text(model_id)} is defined twice", path, line_number)
    if not enrollment_list:
        raise InputError("this list is empty", path)
    return enrollment_list
