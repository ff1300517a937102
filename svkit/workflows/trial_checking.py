"""Resolving a trial list against its data directories and auditing it, before any training."""

import dataclasses
import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from svkit.config import AudioOptions
from svkit.data.data_dir import DROPPED_FILE, DataDir
from svkit.data.data_dir_reading import read_dropped_utterances, read_source_data_dir
from svkit.data.enrollment_lists import EnrollmentList
from svkit.data.evaluation_protocol import EvaluationProtocol
from svkit.data.id_resolution import ResolvedTrials
from svkit.io.tables import Table, join_groups, read_id_list, write_table
from svkit.io.text import read_text, write_lines
from svkit.io.trials import Trials, read_trials, write_trials
from svkit.runtime.task import Task

logger = logging.getLogger("svkit")


class _UsableTrials(NamedTuple):
    """The trials that remain without the dropped utterances, and the counts of both omissions."""

    resolved_trials: ResolvedTrials
    enrollment_list: EnrollmentList
    dropped_utterance_count: int
    excluded_trial_count: int


def write_checked_trials(
    enrollment_directory: Path,
    test_directory: Path,
    trials_path: Path,
    output_directory: Path,
    *,
    background_directory: Path | None,
    background_speaker_list_path: Path | None,
    auxiliary_directories: Sequence[Path] = (),
    model_list_path: Path | None,
    test_list_path: Path | None,
    description_path: Path | None,
    column_spec: str | None,
    audio_options: AudioOptions,
    job_count: int | None,
) -> None:
    """Write the trials in Kaldi's format, with the tables that enrollment and evaluation need."""
    protocol = EvaluationProtocol(
        read_source_data_dir(enrollment_directory),
        read_source_data_dir(test_directory),
        _read_background(background_directory, background_speaker_list_path),
        model_list_path,
        test_list_path,
        [read_source_data_dir(path, allow_unlabeled=True) for path in auxiliary_directories],
    )
    directories = [data_dir.path for data_dir in protocol.data_dirs]
    task = Task(
        "check_trials",
        output_directory,
        inputs=[
            trials_path,
            *protocol.list_files(),
            *(directory / DROPPED_FILE for directory in directories),
            *filter(None, (description_path, background_speaker_list_path)),
        ],
        referenced_files=protocol.list_referenced_files(audio_options),
        settings=[column_spec, audio_options.channel, directories],
        is_directory=True,
        job_count=job_count,
    )

    def build() -> None:
        usable = _resolve_usable_trials(protocol, read_trials(trials_path, column_spec))
        description = _build_description(description_path, usable)
        resolved_trials, enrollment_list = usable.resolved_trials, usable.enrollment_list
        protocol.audit_leakage(resolved_trials, enrollment_list, audio_options, task.workers)
        trials = resolved_trials.trials
        if trials.targets is not None:
            trials.require_labels()  # Rejects a list with only one class before any training.
        if trials.duplicate_count:
            note = f"{trials.duplicate_count:,} repeated trials were counted once."
            logger.warning("%s: %s", trials_path, note)
            description.append(note)
        write_trials(task.staged_output / "trials", trials)
        for table_name, table in _build_tables(protocol, resolved_trials, enrollment_list).items():
            write_table(task.staged_output / table_name, table)
        write_lines(task.staged_output / "about", description)

    task.run(build)


def _read_background(directory: Path | None, speaker_list_path: Path | None) -> DataDir | None:
    if directory is None:
        return None
    data_dir = read_source_data_dir(directory)
    if speaker_list_path is None:
        return data_dir
    speaker_ids = read_id_list(speaker_list_path, data_dir.spk2utt, f"in {directory}")
    return data_dir.select_speakers(speaker_ids)


def _resolve_usable_trials(protocol: EvaluationProtocol, trials: Trials) -> _UsableTrials:
    """Resolve the trials, which may name dropped utterances, and then exclude those that do."""
    dropped_by_directory = {
        data_dir.path: read_dropped_utterances(data_dir.path) for data_dir in protocol.data_dirs
    }
    dropped_enrollment = dropped_by_directory[protocol.enrollment_data.path]
    dropped_tests = dropped_by_directory[protocol.test_data.path]
    original_protocol = dataclasses.replace(
        protocol,
        enrollment_data=_extend_utt2spk(protocol.enrollment_data, dropped_enrollment),
        test_data=_extend_utt2spk(protocol.test_data, dropped_tests),
    )
    resolved_trials, original_list = original_protocol.resolve_trials(trials)
    dropped_count = sum(map(len, dropped_by_directory.values()))
    if dropped_count == 0:
        return _UsableTrials(resolved_trials, original_list, 0, 0)
    enrollment_list = {
        model_id: [key for key in utterance_ids if key not in dropped_enrollment]
        for model_id, utterance_ids in original_list.items()
    }
    empty_model_ids = {model_id for model_id, ids in enrollment_list.items() if not ids}
    resolved_trials, excluded_trials = resolved_trials.exclude_ids(empty_model_ids, dropped_tests)
    return _UsableTrials(resolved_trials, enrollment_list, dropped_count, len(excluded_trials))


def _extend_utt2spk(data_dir: DataDir, entries: Table) -> DataDir:
    return data_dir.replace_tables({"utt2spk": data_dir.utt2spk | entries})


def _build_description(description_path: Path | None, usable: _UsableTrials) -> list[str]:
    """Return the lines of `about`: the label that accompanies every metric, and then notes."""
    lines = read_text(description_path).splitlines() if description_path else []
    label, *notes = lines or [""]
    if usable.dropped_utterance_count:
        omissions = (
            f"{usable.dropped_utterance_count} unusable utterances and"
            f" {usable.excluded_trial_count} trials left out"
        )
        label = f"{label}; {omissions}" if label else omissions
    return [label, *notes]


def _build_tables(
    protocol: EvaluationProtocol, resolved_trials: ResolvedTrials, enrollment_list: EnrollmentList
) -> Mapping[str, Table]:
    """Return `models`, utt2spk, and any utt2dur and utt2lang, keyed by the trial list's names."""
    trials, test_data = resolved_trials.trials, protocol.test_data
    utterances_by_model = {
        name: list(enrollment_list[model_id])
        for name, model_id in zip(trials.models.names, resolved_trials.model_ids)
    }
    test_id_by_name = dict(zip(trials.tests.names, resolved_trials.test_ids))
    utt2spk = {
        name: protocol.enrollment_data.utt2spk[utterance_ids[0]]
        for name, utterance_ids in utterances_by_model.items()
    }
    utt2spk |= {name: test_data.utt2spk[test_id] for name, test_id in test_id_by_name.items()}
    if all(utt2spk[name] == test_id for name, test_id in test_id_by_name.items()):
        utt2spk = {name: name for name in utt2spk}  # Kaldi's convention for unknown speakers.
    tables = {"models": join_groups(utterances_by_model), "utt2spk": utt2spk}
    for table_name in test_data.tables.keys() & {"utt2dur", "utt2lang"}:
        table = test_data.tables[table_name]
        tables[table_name] = {name: table[test_id] for name, test_id in test_id_by_name.items()}
    return tables
