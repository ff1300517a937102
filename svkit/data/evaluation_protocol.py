"""The data directories behind a trial list, against which the list is resolved and audited."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from svkit.config import AudioOptions
from svkit.data.audio_segments import list_referenced_files
from svkit.data.data_dir import DataDir
from svkit.data.enrollment_lists import (
    EnrollmentList,
    build_default_enrollment_list,
    read_enrollment_list,
)
from svkit.data.id_resolution import IdResolver, ResolvedTrials, resolve_trials
from svkit.data.leakage_audit import FingerprintIndex, find_leaks
from svkit.errors import raise_combined_errors
from svkit.io.tables import read_id_list
from svkit.io.trials import Trials
from svkit.runtime.parallel import Workers


@dataclass(frozen=True)
class EvaluationProtocol:
    """An experiment's directories, and optional lists of the ids that its trials may name."""

    enrollment_data: DataDir
    test_data: DataDir
    background_data: DataDir | None = None
    model_list_path: Path | None = None
    test_list_path: Path | None = None
    auxiliary_data: Sequence[DataDir] = ()  # For adaptation, a cohort or calibration.

    @property
    def data_dirs(self) -> list[DataDir]:
        candidates = (
            self.enrollment_data,
            self.test_data,
            self.background_data,
            *self.auxiliary_data,
        )
        return [data_dir for data_dir in candidates if data_dir is not None]

    def list_files(self) -> list[Path]:
        """Return the directories' tables and the id lists."""
        table_paths = [path for data_dir in self.data_dirs for path in data_dir.list_files()]
        return [*table_paths, *filter(None, (self.model_list_path, self.test_list_path))]

    def list_referenced_files(self, audio_options: AudioOptions) -> list[str]:
        """Return the audio files or archives that the audit reads."""
        return [
            path
            for data_dir in self.data_dirs
            for path in list_referenced_files(data_dir, audio_options)
        ]

    def resolve_trials(self, trials: Trials) -> tuple[ResolvedTrials, EnrollmentList]:
        """Return the trials with their names resolved, and the utterances of each model."""
        enrollment_data = self.enrollment_data
        if self.model_list_path:
            enrollment_list = read_enrollment_list(self.model_list_path, enrollment_data)
            model_resolver = IdResolver(enrollment_list, f"listed in {self.model_list_path}")
            resolved = resolve_trials(trials, model_resolver, self._create_test_resolver())
            return resolved, enrollment_list
        model_resolver = IdResolver(
            enrollment_data.spk2utt.keys() | enrollment_data.utt2spk.keys(),
            f"a speaker or an utterance of {enrollment_data.path}",
            enrollment_data,
        )
        resolved = resolve_trials(trials, model_resolver, self._create_test_resolver())
        return resolved, build_default_enrollment_list(enrollment_data, resolved.model_ids)

    def audit_leakage(
        self,
        resolved_trials: ResolvedTrials,
        enrollment_list: EnrollmentList,
        audio_options: AudioOptions,
        workers: Workers,
    ) -> None:
        """Raise one InputError that lists every leak, if there is any."""

        def build_index(data_dir: DataDir) -> FingerprintIndex:
            return FingerprintIndex.from_data_dir(data_dir, audio_options, workers)

        enrollment_index = build_index(self.enrollment_data)
        if self.test_data.path.resolve() == self.enrollment_data.path.resolve():
            test_index = enrollment_index
        else:
            test_index = build_index(self.test_data)
        training_data = filter(None, [self.background_data, *self.auxiliary_data])
        training_indexes = map(build_index, training_data)
        errors = find_leaks(
            resolved_trials, enrollment_list, enrollment_index, test_index, training_indexes
        )
        raise_combined_errors(errors, "These leaks would invalidate the metrics.")

    def _create_test_resolver(self) -> IdResolver:
        description = f"an utterance of {self.test_data.path}"
        if self.test_list_path is None:
            return IdResolver(self.test_data.utt2spk, description, self.test_data)
        test_ids = read_id_list(self.test_list_path, self.test_data.utt2spk, description)
        return IdResolver(set(test_ids), f"listed in {self.test_list_path}", self.test_data)
