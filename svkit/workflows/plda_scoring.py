"""PLDA training and scoring on the files of Kaldi's i-vector recipes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from svkit.arrays import Array, iter_slices
from svkit.errors import InputError, format_id_list, quote_text
from svkit.io.ark import ArchiveReader, list_archive_files
from svkit.io.columns import CategoricalColumn
from svkit.io.kaldi_models import format_kaldi_array, format_kaldi_plda, read_kaldi_model
from svkit.io.scores import write_scores
from svkit.io.tables import Table, read_table
from svkit.io.trials import Trials, read_trials
from svkit.models.kaldi_plda import fit_plda_by_em, normalize_to_dimension
from svkit.models.plda import Plda, accumulate_scatter, merge_scatter
from svkit.runtime.signatures import compute_file_signature
from svkit.runtime.task import Task
from svkit.systems.base import TrialIndices
from svkit.systems.kaldi_plda import KaldiPldaSystem
from svkit.workflows.kaldi_import import assemble_kaldi_plda
from svkit.workflows.output_locations import has_external_file
from svkit.workflows.speaker_ivectors import SPEAKER_IVECTOR_TABLE, UTTERANCE_COUNT_TABLE

_STEP_NAME = "plda_scoring"
_VECTORS_PER_BLOCK = 4096


@dataclass(frozen=True)
class _VectorTable:
    """An scp table of vectors. Its directory need not be a data directory."""

    path: Path
    entries: Table

    def read_vectors(self, keys: Sequence[str], dimension: int | None = None) -> Array:
        with ArchiveReader() as reader:
            vectors = [reader.read_array(self.entries[key]) for key in keys]
        expected_shape = (dimension or len(vectors[0]),)
        for key, vector in zip(keys, vectors):
            if vector.shape != expected_shape:
                message = f"{quote_text(key)} has the shape {vector.shape}, not {expected_shape}"
                raise InputError(message, self.path)
        return np.array(vectors, np.float64)

    def iter_normalized_blocks(self, keys: Sequence[str]) -> Iterator[tuple[slice, Array]]:
        dimension = self.read_vectors(keys[:1]).shape[1]
        for rows in iter_slices(len(keys), _VECTORS_PER_BLOCK):
            yield rows, normalize_to_dimension(self.read_vectors(keys[rows], dimension))


def train_kaldi_plda(data_directory: Path, ivector_directory: Path) -> None:
    """Write plda and mean.vec beside the i-vectors. A mean.vec that the user wrote is kept."""
    table = _read_vector_table(ivector_directory / "ivector.scp")
    utt2spk_path = data_directory / "utt2spk"
    task = Task(
        _STEP_NAME,
        ivector_directory / "plda",
        inputs=[table.path, utt2spk_path],
        referenced_files=list_archive_files(table.entries.values()),
        updates_tables=True,
    )

    def build() -> None:
        task.staged_output.write_text(format_kaldi_plda(_fit_plda(table, utt2spk_path)))
        if not has_external_file(task.output_path, "mean.vec"):
            blocks = table.iter_normalized_blocks(list(table.entries))
            mean = np.sum([vectors.sum(axis=0) for _, vectors in blocks], 0) / len(table.entries)
            (task.staging_directory / "mean.vec").write_text(format_kaldi_array(mean))

    task.run(build)


def write_plda_scores(
    *,
    plda_directory: Path,
    enrollment_directory: Path,
    test_directory: Path,
    trials_path: Path,
    output_path: Path,
) -> None:
    """Score the speakers' mean i-vectors against the test i-vectors."""
    plda_path, mean_path = plda_directory / "plda", plda_directory / "mean.vec"
    plda = read_kaldi_model(plda_path)
    if not isinstance(plda, Plda):
        raise InputError("this is a GMM, not a PLDA", plda_path)
    system = KaldiPldaSystem(assemble_kaldi_plda(plda, mean_path, None), normalize_first=True)
    speakers = _read_vector_table(enrollment_directory / SPEAKER_IVECTOR_TABLE)
    tests = _read_vector_table(test_directory / "ivector.scp")
    counts_path = enrollment_directory / UTTERANCE_COUNT_TABLE
    task = Task(
        _STEP_NAME,
        output_path,
        inputs=[speakers.path, counts_path, tests.path, trials_path],
        referenced_files=list_archive_files([*speakers.entries.values(), *tests.entries.values()]),
        # Not inputs: the recipe trains several models in one directory, and keeps all the scores.
        settings=[compute_file_signature(plda_path), compute_file_signature(mean_path)],
    )

    def build() -> None:
        trials = read_trials(trials_path)
        _check_trial_ids(trials, trials.models, speakers.entries, speakers.path)
        _check_trial_ids(trials, trials.tests, tests.entries, tests.path)
        counts = _read_counts(counts_path, trials)
        means = speakers.read_vectors(trials.models.names, len(plda.mean))
        speaker_models = system.prepare_speaker_models(
            np.column_stack([counts, means * counts[:, None]])
        )
        test_vectors = tests.read_vectors(trials.tests.names, len(plda.mean))
        indices = TrialIndices(trials.models.codes, trials.tests.codes)
        normalized_tests = list(normalize_to_dimension(test_vectors))
        scores = system.score_trials(speaker_models, normalized_tests, indices)
        write_scores(task.staged_output, trials, scores)

    task.run(build)


def _read_vector_table(path: Path) -> _VectorTable:
    return _VectorTable(path, read_table(path))


def _fit_plda(table: _VectorTable, utt2spk_path: Path) -> Plda:
    utt2spk = read_table(utt2spk_path, field_count=1)
    if missing_ids := [key for key in utt2spk if key not in table.entries]:
        message = f"{len(missing_ids)} utterances are not in {table.path}"
        raise InputError(f"{message}: {format_id_list(missing_ids)}", utt2spk_path)
    utterance_ids = list(utt2spk)
    speaker_ids, labels = np.unique(list(utt2spk.values()), return_inverse=True)
    dimension = table.read_vectors(utterance_ids[:1]).shape[1]
    if len(utterance_ids) <= max(dimension, len(speaker_ids)):
        raise InputError(
            f"PLDA needs more utterances ({len(utterance_ids)}) than dimensions ({dimension})"
            f" and than speakers ({len(speaker_ids)})",
            utt2spk_path,
        )
    blocks = (
        accumulate_scatter(vectors, labels[rows])
        for rows, vectors in table.iter_normalized_blocks(utterance_ids)
    )
    return fit_plda_by_em(merge_scatter(blocks, len(speaker_ids), dimension))


def _read_counts(path: Path, trials: Trials) -> Array:
    """Return the number of enrollment utterances of each of the trials' models."""
    table = read_table(path, field_count=1)
    _check_trial_ids(trials, trials.models, table, path)
    for speaker_id, text in table.items():
        if not text.isdecimal() or int(text) < 1:
            message = f"the count of {quote_text(speaker_id)} is not a positive integer"
            raise InputError(message, path)
    return np.array([table[speaker_id] for speaker_id in trials.models.names], np.float64)


def _check_trial_ids(
    trials: Trials, column: CategoricalColumn, table: Mapping[str, str], table_path: Path
) -> None:
    if missing_ids := [name for name in column.names if name not in table]:
        row = int(np.argmax(column.codes == column.names.index(missing_ids[0])))
        message = f"{len(missing_ids)} ids are not in {table_path}: {format_id_list(missing_ids)}"
        raise trials.create_error(row, message)
