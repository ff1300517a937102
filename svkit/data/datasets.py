"""A data directory as blocks of utterances: audio, features or embeddings."""

import functools
import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar, Self, override

from svkit.arrays import iter_weighted_batches
from svkit.config import AudioOptions, InputKind, VadConfig
from svkit.data.audio_cache import AudioCache, SpeechCache
from svkit.data.audio_scan import ScanResult, read_stored_scan
from svkit.data.audio_segments import (
    AudioSegment,
    SegmentDecoder,
    decode_segments,
    list_audio_files,
    locate_audio_segments,
)
from svkit.data.data_dir import (
    EMBEDDING_TABLES,
    FEATURE_TABLES,
    SKIPPED_TABLE,
    DataDir,
)
from svkit.data.data_dir_reading import read_data_dir
from svkit.data.feature_metadata import (
    FeatureMetadata,
    get_frame_shift_milliseconds,
    parse_feature_metadata,
)
from svkit.data.loaders import ArchivedUtterance, ArchiveLoader, AudioLoader, Loader
from svkit.data.unusable_utterances import (
    UnusableReason,
    check_unusable_utterances,
    create_low_sample_rate_reason,
    get_skipped_reasons,
)
from svkit.data.utterance import InputSpec
from svkit.errors import InputError
from svkit.io.ark import list_archive_files, make_entries_absolute
from svkit.io.tables import read_id_list

_ASSUMED_SECONDS = 4.0  # The duration of an utterance for which there is no estimate.
_ASSUMED_BYTES_PER_SECOND = 32_000  # 16-bit mono at 16 kHz.
_MIN_BLOCK_COUNT, _MIN_BLOCK_SECONDS = 16, 40


@dataclass(frozen=True)
class Dataset(ABC):
    """The utterances of a data directory, loaded as `input_spec` describes."""

    data_dir: DataDir
    input_spec: InputSpec
    audio_options: AudioOptions

    table_names: ClassVar[tuple[str, ...]]
    max_block_seconds: ClassVar[float]  # Bounds a worker's memory.

    @property
    @abstractmethod
    def seconds(self) -> dict[str, float]:
        """The duration, possibly estimated, of each utterance that is not in `unusable`."""

    @property
    @abstractmethod
    def unusable(self) -> dict[str, UnusableReason]:
        """The utterances known to be unusable before loading. Loaders may find more."""

    @abstractmethod
    def list_referenced_files(self) -> list[str]:
        """Return the audio files or archives that the tables point to."""

    @abstractmethod
    def create_loader(
        self, utterance_ids: Sequence[str], speaker_indices: Mapping[str, int] | None = None
    ) -> Loader:
        """Return a loader of these utterances. `speaker_indices` maps speaker ids to labels."""

    def select_utterances(self, utterance_ids: Iterable[str]) -> Self:
        return replace(self, data_dir=self.data_dir.select_utterances(utterance_ids))

    def create_part_loader(self, utterance_ids: Sequence[str]) -> Loader:
        """Return a loader that yields long audio in parts, as the verifier reads it."""
        loader = self.create_loader(utterance_ids)
        if isinstance(loader, AudioLoader):
            loader.split_long_audio = True
        return loader

    def split_into_blocks(self, utterance_ids: Iterable[str]) -> list[list[str]]:
        """Group utterances into jobs that depend on the data alone, never on the job count."""
        return self.split_groups_into_blocks({key: [key] for key in utterance_ids})

    def split_groups_into_blocks(self, groups: Mapping[str, Sequence[str]]) -> list[list[str]]:
        """Group the keys of `groups`, each with its list of utterance ids, into jobs."""
        seconds = self.seconds
        group_seconds = {
            key: sum(seconds[utterance_id] for utterance_id in ids) for key, ids in groups.items()
        }
        block_seconds = max(sum(group_seconds.values()) / _MIN_BLOCK_COUNT, _MIN_BLOCK_SECONDS)
        block_seconds = min(block_seconds, self.max_block_seconds)
        return list(iter_weighted_batches(group_seconds.items(), block_seconds))

    def _get_speaker_indices(
        self, utterance_ids: Sequence[str], speaker_indices: Mapping[str, int] | None
    ) -> list[int]:
        if speaker_indices is None:
            return [-1] * len(utterance_ids)
        return [speaker_indices[self.data_dir.utt2spk[key]] for key in utterance_ids]


@dataclass(frozen=True)
class AudioDataset(Dataset):
    """The audio of wav.scp. Without a scan, loaders check the audio while they decode it."""

    computed_scan: ScanResult | None = None
    cache: AudioCache | None = None
    speech_cache: SpeechCache | None = None

    table_names = ("wav.scp", "segments")
    max_block_seconds = 320

    @functools.cached_property
    def scan(self) -> ScanResult | None:
        """The result of checking all the audio, if this run or an earlier step has done so."""
        return self.computed_scan or read_stored_scan(self.data_dir)

    @functools.cached_property
    def segments(self) -> dict[str, AudioSegment]:
        return locate_audio_segments(self.data_dir, self.audio_options)

    @functools.cached_property
    @override
    def seconds(self) -> dict[str, float]:
        if self.scan is None:
            return {key: _estimate_seconds(segment) for key, segment in self.segments.items()}
        usable = self.scan.usable
        return {key: info.seconds for key, info in usable.items() if key not in self.unusable}

    @functools.cached_property
    @override
    def unusable(self) -> dict[str, UnusableReason]:
        if self.scan is None:
            return {}
        model_sample_rate = self.input_spec.get_lowest_sample_rate()
        return self.scan.unusable | {
            key: create_low_sample_rate_reason(info.sample_rate, model_sample_rate)
            for key, info in self.scan.usable.items()
            if info.sample_rate < model_sample_rate
        }

    @override
    def list_referenced_files(self) -> list[str]:
        return list_audio_files(self.segments.values())

    @override
    def create_loader(
        self, utterance_ids: Sequence[str], speaker_indices: Mapping[str, int] | None = None
    ) -> Loader:
        decode: SegmentDecoder = decode_segments
        if self.cache:
            decode = self.cache.decode_segments
        return AudioLoader(
            [self.segments[key] for key in utterance_ids],
            self._get_speaker_indices(utterance_ids, speaker_indices),
            self.input_spec,
            decode,
            is_scanned=self.scan is not None,
            speech_cache=self.speech_cache,
        )


@dataclass(frozen=True)
class ArchiveDataset(Dataset):
    """Arrays stored in Kaldi archives."""

    max_block_seconds = 1280

    @functools.cached_property
    def entries(self) -> dict[str, str]:
        return make_entries_absolute(self.data_dir.tables[self.data_dir.archive_table_name])

    @functools.cached_property
    def frame_shift_milliseconds(self) -> float:
        return get_frame_shift_milliseconds(self.data_dir)

    @functools.cached_property
    def vad_entries(self) -> dict[str, str]:
        return make_entries_absolute(self.data_dir.tables.get("vad.scp", {}))

    @functools.cached_property
    @override
    def seconds(self) -> dict[str, float]:
        if not self.entries:
            raise InputError("none of the requested utterances is usable", self.data_dir.path)
        frame_counts = self.data_dir.tables.get("utt2num_frames", {})
        seconds = dict.fromkeys(self.entries, _ASSUMED_SECONDS)
        for key in seconds:
            if (frame_count := frame_counts.get(key, "")).isdecimal():
                seconds[key] = int(frame_count) * self.frame_shift_milliseconds / 1000
        return seconds

    @functools.cached_property
    @override
    def unusable(self) -> dict[str, UnusableReason]:
        return get_skipped_reasons(self.data_dir)

    def skip_invalid_entries(self) -> Self:
        """Read every entry, and return a copy in which the invalid ones are `unusable`."""
        loader = replace(self.create_loader(list(self.entries)), skip_invalid=True)
        valid_ids = [utterance.utterance_id for utterance in loader()]
        if not loader.unusable:
            return self
        check_unusable_utterances(self.data_dir, loader.unusable, self.audio_options)
        table_name = self.data_dir.archive_table_name
        messages = {key: reason.message for key, reason in loader.unusable.items()}
        tables = {
            table_name: {key: self.data_dir.tables[table_name][key] for key in valid_ids},
            SKIPPED_TABLE: self.data_dir.tables.get(SKIPPED_TABLE, {}) | messages,
        }
        return replace(self, data_dir=self.data_dir.replace_tables(tables))

    def read_dimension(self) -> int:
        """Return the dimension of the first utterance."""
        first_utterance = next(self.create_loader([min(self.seconds)])())
        return int(first_utterance.values.shape[-1])

    @override
    def list_referenced_files(self) -> list[str]:
        return list_archive_files([*self.entries.values(), *self.vad_entries.values()])

    @override
    def create_loader(
        self, utterance_ids: Sequence[str], speaker_indices: Mapping[str, int] | None = None
    ) -> ArchiveLoader:
        labels = self._get_speaker_indices(utterance_ids, speaker_indices)
        utterances = [
            ArchivedUtterance(
                key, label, self.seconds[key], self.entries[key], self.vad_entries.get(key)
            )
            for key, label in zip(utterance_ids, labels)
        ]
        table_path = self.data_dir.path / self.data_dir.archive_table_name
        return ArchiveLoader(utterances, self.input_spec, table_path, self.frame_shift_milliseconds)


@dataclass(frozen=True)
class FeatureDataset(ArchiveDataset):
    """The features of feats.scp."""

    table_names = (*FEATURE_TABLES, SKIPPED_TABLE)

    def __post_init__(self) -> None:
        if "feats.scp" not in self.data_dir.tables:
            path = self.data_dir.path
            advice = f"run make_mfcc.py {path}, which is stage 1 of the recipes"
            raise InputError(f"there is no feats.scp; {advice}", path)

    @functools.cached_property
    def feature_metadata(self) -> FeatureMetadata | None:
        """The settings of the features, if make_mfcc.py computed them."""
        return parse_feature_metadata(self.data_dir)


@dataclass(frozen=True)
class EmbeddingDataset(ArchiveDataset):
    """The vectors of xvector.scp, ivector.scp or embedding.scp."""

    table_names = EMBEDDING_TABLES

    def __post_init__(self) -> None:
        if not self.data_dir.embedding_table_name:
            message = f"there is no table of embeddings: {', '.join(EMBEDDING_TABLES)}"
            raise InputError(message, self.data_dir.path)


_DATASET_TYPES: dict[InputKind, type[Dataset]] = {
    "audio": AudioDataset,
    "features": FeatureDataset,
    "embeddings": EmbeddingDataset,
}


def open_dataset(
    data_directory: Path,
    input_spec: InputSpec,
    audio_options: AudioOptions,
    speaker_list: Path | None = None,
    *,
    allow_unlabeled: bool = False,
) -> Dataset:
    """Read the tables that `input_spec.kind` needs, keeping the speakers of `speaker_list`."""
    dataset_type = _DATASET_TYPES[input_spec.kind]
    ignored_tables = ["utt2dur", "utt2lang"]
    for other_type in _DATASET_TYPES.values():
        if other_type is not dataset_type:
            ignored_tables += other_type.table_names
    data_dir = read_data_dir(
        data_directory, ignored_tables=ignored_tables, allow_unlabeled=allow_unlabeled
    )
    if speaker_list:
        description = f"a speaker of {data_directory}"
        data_dir = data_dir.select_speakers(
            read_id_list(speaker_list, data_dir.spk2utt, description)
        )
    dataset = dataset_type(data_dir, input_spec, audio_options)
    if audio_options.skip_bad and isinstance(dataset, ArchiveDataset):
        return dataset.skip_invalid_entries()
    return dataset


def open_feature_dataset(
    data_directory: Path, vad_config: VadConfig, speaker_list: Path | None = None
) -> FeatureDataset:
    """Open feats.scp without a model. `vad_config` applies if there is no vad.scp."""
    input_spec = InputSpec(kind="features", vad=vad_config)
    dataset = open_dataset(data_directory, input_spec, AudioOptions(), speaker_list)
    assert isinstance(dataset, FeatureDataset)
    return dataset


def _estimate_seconds(audio_segment: AudioSegment) -> float:
    """Estimate a duration without decoding, to size the jobs."""
    segment, path = audio_segment.segment, audio_segment.source.path
    if segment.end >= 0:
        return segment.end - segment.start
    if path and not audio_segment.source.offset and os.path.isfile(path):  # noqa: PTH113
        return os.path.getsize(path) / _ASSUMED_BYTES_PER_SECOND  # noqa: PTH202
    return _ASSUMED_SECONDS
