"""The durations of both sides of each trial, from utt2dur tables."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from svkit.arrays import Array
from svkit.data.id_resolution import add_path_aliases
from svkit.errors import InputError, format_id_list, quote_text
from svkit.io.columns import CategoricalColumn
from svkit.io.tables import group_by_value, read_id_lines, read_table
from svkit.io.text import parse_number
from svkit.io.trials import Trials


class DurationTables(NamedTuple):
    """The utt2dur of the enrollment data, and that of the test data."""

    enrollment_path: Path
    test_path: Path

    def list_files(self) -> list[Path]:
        return [*self, self.enrollment_path.with_name("utt2spk")]

    def read_trial_seconds(self, trials: Trials) -> Array:
        """Return the (trials, 2) seconds of enrollment and of test speech.

        A model that is a speaker has the total of its utterances in the utt2spk beside utt2dur.
        """
        model_seconds = _read_seconds(self.enrollment_path)
        utt2spk_path = self.enrollment_path.with_name("utt2spk")
        if utt2spk_path.is_file():
            for speaker_id, utterance_ids in group_by_value(read_table(utt2spk_path, 1)).items():
                if all(key in model_seconds for key in utterance_ids):
                    model_seconds[speaker_id] = sum(model_seconds[key] for key in utterance_ids)
        return np.column_stack(
            [
                _look_up_seconds(trials.models, model_seconds, self.enrollment_path),
                _look_up_seconds(trials.tests, _read_seconds(self.test_path), self.test_path),
            ]
        )


def _read_seconds(path: Path) -> dict[str, float]:
    seconds_by_id = {}
    for key, text in read_table(path, 1, table_name="utt2dur").items():
        try:
            seconds_by_id[key] = parse_number(text, "the duration", path, None)
            if seconds_by_id[key] <= 0:
                raise InputError(f"the duration {text} is not positive")
        except InputError as error:
            message = f"{quote_text(key)}: {error.message}"
            raise InputError(message, path, read_id_lines(path).get(key)) from None
    return seconds_by_id


def _look_up_seconds(
    column: CategoricalColumn, seconds_by_id: dict[str, float], path: Path
) -> Array:
    seconds_by_name = add_path_aliases(seconds_by_id, path, column.names)
    if missing_names := [name for name in column.names if name not in seconds_by_name]:
        raise InputError(
            f"{len(missing_names)} ids of the trials have no duration:"
            f" {format_id_list(missing_names)}",
            path,
        )
    return np.asarray(np.array([seconds_by_name[name] for name in column.names])[column.codes])
