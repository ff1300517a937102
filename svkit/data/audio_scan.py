"""One pass over a directory's data: the unusable utterances, and durations and fingerprints."""

import dataclasses
import functools
import itertools
import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from svkit.arrays import Array, compute_hash64
from svkit.config import MAX_AUTO_SAMPLE_RATE, AudioOptions, FeatureConfig, VadConfig
from svkit.data.audio_segments import (
    AudioSegment,
    SegmentDecoder,
    Waveform,
    batch_by_recording,
    decode_segments,
    locate_audio_segments,
)
from svkit.data.data_dir import (
    EMBEDDING_TABLES,
    FEATURE_ARCHIVE_TABLES,
    SKIPPED_TABLE,
    DataDir,
    Seconds,
)
from svkit.data.feature_metadata import get_frame_shift_milliseconds
from svkit.data.unusable_utterances import (
    SILENT,
    TOO_SHORT,
    UnusableKind,
    UnusableReason,
    check_unusable_utterances,
    get_skipped_reasons,
)
from svkit.errors import InputError
from svkit.features.fingerprint import compute_fingerprints
from svkit.features.vad import compute_energy_vad_from_samples
from svkit.io.ark import ArchiveReader, make_entries_absolute
from svkit.io.tables import Table
from svkit.runtime.manifest import read_manifest
from svkit.runtime.parallel import Workers, run_jobs
from svkit.runtime.signatures import compute_file_signature

logger = logging.getLogger("svkit")

DEFAULT_FRAMES_PER_SECOND = 100

_SCAN_FILE = "scan.npz"
_SCANNED_TABLES = ("wav.scp", "segments", "utt2spk")
_ARCHIVE_ENTRIES_PER_JOB = 500
# Frames that do not overlap suffice to detect silence, at less than half the cost.
_SILENCE_CHECK_SHIFT_MILLISECONDS = 25


class UtteranceInfo(NamedTuple):
    """A usable utterance.

    Attributes:
        seconds: The duration. It is 0 for an embedding.
        sample_rate: In Hz; 0 for features and embeddings.
        fingerprints: 64-bit hashes. The first covers the whole utterance.
    """

    seconds: Seconds
    sample_rate: int
    fingerprints: Array


@dataclasses.dataclass(frozen=True)
class ScanResult:
    """The outcome of a scan, by utterance id."""

    usable: dict[str, UtteranceInfo] = dataclasses.field(default_factory=dict)
    unusable: dict[str, UnusableReason] = dataclasses.field(default_factory=dict)


def scan_utterances(
    data_dir: DataDir,
    audio_options: AudioOptions,
    workers: Workers,
    *,
    decode: SegmentDecoder = decode_segments,
) -> ScanResult:
    """Read every utterance: its audio with the picklable `decode`, or else its archive entry."""
    if "wav.scp" in data_dir.tables:
        batches = batch_by_recording(locate_audio_segments(data_dir, audio_options).values())
        job = functools.partial(_scan_audio_batch, decode)
        batch_results = run_jobs(workers, job, batches, "checking audio")
    else:
        entries = make_entries_absolute(data_dir.tables[data_dir.archive_table_name]).items()
        entry_batches = list(itertools.batched(entries, _ARCHIVE_ENTRIES_PER_JOB, strict=False))
        archive_job = functools.partial(_scan_archive_batch, get_frame_shift_milliseconds(data_dir))
        batch_results = run_jobs(workers, archive_job, entry_batches, "checking archives")
    scan = ScanResult()
    for batch_result in batch_results:
        scan.usable.update(batch_result.usable)
        scan.unusable.update(batch_result.unusable)
    return scan


def read_or_compute_scan(
    data_dir: DataDir,
    audio_options: AudioOptions,
    workers: Workers,
    *,
    decode: SegmentDecoder = decode_segments,
) -> ScanResult:
    """Return the directory's stored scan, or scan it if there is none."""
    stored_scan = read_stored_scan(data_dir)
    return stored_scan or scan_utterances(data_dir, audio_options, workers, decode=decode)


def check_waveform(waveform: Waveform) -> UnusableReason | None:
    """Return the reason if the waveform is too short or silent, and None if it is usable."""
    feature_config = FeatureConfig(
        sample_frequency=waveform.sample_rate, frame_shift=_SILENCE_CHECK_SHIFT_MILLISECONDS
    )
    is_voiced = compute_energy_vad_from_samples(waveform.samples, feature_config, VadConfig())
    return check_voiced_frames(is_voiced)


def iter_checked_waveforms(
    audio_segments: Sequence[AudioSegment], decode: SegmentDecoder = decode_segments
) -> Iterator[tuple[str, Waveform | UnusableReason]]:
    """Yield each utterance id with its waveform, or why it is unreadable, too short or silent."""
    for segment, result in decode(audio_segments):
        if isinstance(result, Waveform):
            result = check_waveform(result) or result
        yield segment.utterance_id, result


def check_voiced_frames(is_voiced: Array) -> UnusableReason | None:
    """Return the reason if there is no frame or no voiced frame, and None otherwise."""
    if len(is_voiced) == 0:
        return TOO_SHORT
    if not is_voiced.any():
        return SILENT
    return None


def compute_default_vad(waveform: Waveform) -> Array:
    """Return whether Kaldi's default VAD keeps each 10 ms frame."""
    feature_config = FeatureConfig(sample_frequency=waveform.sample_rate)
    return compute_energy_vad_from_samples(waveform.samples, feature_config, VadConfig())


def select_training_sample_rate(sample_rates: Iterable[int], feature_config: FeatureConfig) -> int:
    """Return the configured sample rate, or else the lowest of `sample_rates` and 16 kHz."""
    return feature_config.sample_frequency or min([MAX_AUTO_SAMPLE_RATE, *sample_rates])


def filter_valid_utterances(
    data_dir: DataDir, audio_options: AudioOptions, workers: Workers
) -> tuple[DataDir, ScanResult]:
    """Return the usable utterances, as `build_working_copy` does, and the scan."""
    scan = read_or_compute_scan(data_dir, audio_options, workers)
    unusable = get_skipped_reasons(data_dir) | scan.unusable
    durations = {utterance_id: info.seconds for utterance_id, info in scan.usable.items()}
    working_copy = build_working_copy(data_dir, durations, unusable, audio_options)
    return working_copy, ScanResult(scan.usable, unusable)


def build_working_copy(
    data_dir: DataDir,
    durations: Mapping[str, Seconds],
    unusable: Mapping[str, UnusableReason],
    audio_options: AudioOptions,
) -> DataDir:
    """Return the usable utterances, with absolute paths and with the measured `durations`.

    Raises:
        InputError: An utterance is unusable, and `audio_options.skip_bad` is not set.
    """
    check_unusable_utterances(data_dir, unusable, audio_options)
    for utterance_id, reason in unusable.items():
        logger.warning("%s: skipped %s: %s", data_dir.path, utterance_id, reason.message)
    usable_data = data_dir.exclude_utterances(unusable)
    archive_table_names = usable_data.tables.keys() & {*FEATURE_ARCHIVE_TABLES, *EMBEDDING_TABLES}
    tables = {name: make_entries_absolute(usable_data.tables[name]) for name in archive_table_names}
    if "wav.scp" in usable_data.tables:
        tables |= _build_audio_tables(usable_data, durations, audio_options)
    return usable_data.replace_tables(tables).remove_tables([SKIPPED_TABLE])


def format_duration(seconds: Seconds) -> str:
    """Return a duration as the utt2dur of a working copy stores it."""
    return f"{seconds:.4f}"


def write_scanned_data_dir(
    data_dir: DataDir, utterance_infos: Mapping[str, UtteranceInfo], output_directory: Path
) -> None:
    """Write a data directory together with its scan, so that later steps need not repeat it."""
    data_dir.write_tables(output_directory)
    utterance_ids = sorted(data_dir.utt2spk)
    infos = [utterance_infos[utterance_id] for utterance_id in utterance_ids]
    np.savez(
        output_directory / _SCAN_FILE,
        utterance_ids=np.frombuffer("\n".join(utterance_ids).encode(), np.uint8),
        table_signatures=_compute_table_signatures(output_directory),
        seconds=[info.seconds for info in infos],
        sample_rates=[info.sample_rate for info in infos],
        fingerprints=np.concatenate([info.fingerprints for info in infos]),
        fingerprint_ends=np.cumsum([len(info.fingerprints) for info in infos]),
    )


def read_stored_scan(data_dir: DataDir) -> ScanResult | None:
    """Return the scan that `write_scanned_data_dir` stored, or None if there is no valid one."""
    directory = data_dir.path.resolve()
    # Only the manifest of the task that wrote the scan can detect a change in the audio.
    if not (directory / _SCAN_FILE).is_file() or not _is_task_output(directory):
        return None
    with np.load(directory / _SCAN_FILE) as stored:
        if stored["table_signatures"].tolist() != _compute_table_signatures(directory):
            return None
        utterance_ids = stored["utterance_ids"].tobytes().decode().split("\n")
        infos = map(
            UtteranceInfo,
            stored["seconds"].tolist(),
            stored["sample_rates"].tolist(),
            np.split(stored["fingerprints"], stored["fingerprint_ends"][:-1]),
        )
    info_by_id = dict(zip(utterance_ids, infos))
    return ScanResult({utterance_id: info_by_id[utterance_id] for utterance_id in data_dir.utt2spk})


def _is_task_output(directory: Path) -> bool:
    """Return whether a task wrote `directory`, or a nearby ancestor, at its current location."""
    manifests = map(read_manifest, (directory, *directory.parents[:2]))
    return any(directory.is_relative_to(manifest.output_path) for manifest in manifests if manifest)


def _compute_table_signatures(directory: Path) -> list[str]:
    return [compute_file_signature(directory / table_name) for table_name in _SCANNED_TABLES]


def _build_audio_tables(
    data_dir: DataDir, durations: Mapping[str, Seconds], audio_options: AudioOptions
) -> dict[str, Table]:
    # --channel applies to one run, and is not written into the segments.
    audio_segments = locate_audio_segments(
        data_dir, dataclasses.replace(audio_options, channel=None)
    ).values()
    tables = {
        "wav.scp": {segment.recording_id: str(source) for _, source, segment in audio_segments},
        "utt2dur": {
            utterance_id: format_duration(durations[utterance_id])
            for utterance_id, _, _ in audio_segments
        },
    }
    if "segments" in data_dir.tables:
        tables["segments"] = {
            utterance_id: str(segment._replace(end=segment.start + durations[utterance_id]))
            for utterance_id, _, segment in audio_segments
        }
    return tables


def _scan_audio_batch(decode: SegmentDecoder, audio_segments: Sequence[AudioSegment]) -> ScanResult:
    scan = ScanResult()
    for utterance_id, waveform in iter_checked_waveforms(audio_segments, decode):
        if isinstance(waveform, UnusableReason):
            scan.unusable[utterance_id] = waveform
        else:
            scan.usable[utterance_id] = UtteranceInfo(
                waveform.seconds, waveform.sample_rate, compute_fingerprints(waveform.samples)
            )
    return scan


def _scan_archive_batch(
    frame_shift_milliseconds: float, entries: Sequence[tuple[str, str]]
) -> ScanResult:
    scan = ScanResult()
    with ArchiveReader() as archive_reader:
        for utterance_id, entry in entries:
            try:
                values = archive_reader.read_array(entry)
            except InputError as error:
                scan.unusable[utterance_id] = UnusableReason(UnusableKind.UNREADABLE, error.message)
                continue
            seconds = len(values) * frame_shift_milliseconds / 1000 if values.ndim == 2 else 0
            fingerprints = np.array([compute_hash64(values.tobytes())], np.uint64)
            scan.usable[utterance_id] = UtteranceInfo(seconds, 0, fingerprints)
    return scan
