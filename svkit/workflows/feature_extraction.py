"""Computing features into Kaldi archives, with one resumable archive per job."""

import functools
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, NamedTuple

import msgspec
from msgspec.structs import replace

from svkit.config import MAX_AUTO_SAMPLE_RATE, AudioOptions, FeatureConfig, Settings
from svkit.data.audio_input import compute_input_features
from svkit.data.audio_scan import check_voiced_frames
from svkit.data.audio_segments import (
    AudioSegment,
    Waveform,
    batch_by_recording,
    decode_segments,
    list_audio_files,
    locate_audio_segments,
)
from svkit.data.data_dir import (
    EMBEDDING_TABLES,
    FEATURE_METADATA_FILE,
    FEATURE_TABLES,
    SKIPPED_TABLE,
)
from svkit.data.data_dir_reading import read_data_dir
from svkit.data.feature_metadata import FeatureMetadata
from svkit.data.unusable_utterances import (
    UnusableReason,
    check_unusable_utterances,
    create_low_sample_rate_reason,
)
from svkit.io.ark import append_array
from svkit.io.audio import resample_audio
from svkit.io.tables import write_table
from svkit.io.text import write_lines
from svkit.runtime.atomic_write import write_bytes_atomically
from svkit.runtime.parallel import run_jobs
from svkit.runtime.signatures import compute_digest
from svkit.runtime.task import Task
from svkit.workflows.duration_measurement import write_utt2dur
from svkit.workflows.output_locations import OutputLocations, has_external_file
from svkit.workflows.settings import load_settings
from svkit.workflows.unused_settings import warn_about_unused_settings

logger = logging.getLogger("svkit")

_IGNORED_TABLES = (*FEATURE_TABLES, *EMBEDDING_TABLES, SKIPPED_TABLE, "utt2dur", "utt2lang")
_WRITE_BUFFER_BYTES = 1 << 20
_FILTER_BANK_DEFAULTS = Settings(features=FeatureConfig(kind="fbank", use_energy=False))


@dataclass(frozen=True, kw_only=True)
class FeatureRequest:
    """The options of make_mfcc.py and make_fbank.py.

    `keep_existing_vad` preserves a vad.scp that the directory already had. Kaldi's recipes give
    augmented speech the decisions of the clean speech in that way.
    """

    config_paths: Sequence[Path]
    audio_options: AudioOptions
    job_count: int | None
    locations: OutputLocations
    keep_existing_vad: bool
    write_frame_counts: bool
    write_durations: bool
    is_filter_bank: bool = False


class _FeatureJob(NamedTuple):
    number: int
    audio_segments: list[AudioSegment]


class _ArchivedUtterance(NamedTuple):
    feature_offset: int
    vad_offset: int
    frame_count: int


class _FeatureJobResult(msgspec.Struct):
    """What one job wrote to the scratch directory. It is stored there too, as a checkpoint.

    Attributes:
        file_stem: The name of the job's files, without the extension.
        sample_rate: The rate of the features; None if unconfigured and no audio was readable.
        lowest_sample_rate: The lowest rate of the job's audio, at most 16 kHz.
    """

    file_stem: str
    sample_rate: int | None
    lowest_sample_rate: int = MAX_AUTO_SAMPLE_RATE
    archived: dict[str, _ArchivedUtterance] = {}
    unusable: dict[str, UnusableReason] = {}


def extract_features(data_directories: Sequence[Path], request: FeatureRequest) -> None:
    """Write each directory's features. The first determines an unconfigured sample rate."""
    defaults = _FILTER_BANK_DEFAULTS if request.is_filter_bank else None
    settings = load_settings(request.config_paths, defaults=defaults)
    if request.is_filter_bank:
        settings = replace(settings, features=replace(settings.features, kind="fbank"))
    warn_about_unused_settings(request.config_paths, settings, ["features", "vad"])
    for directory in data_directories:
        _extract_directory(directory, settings, request)
        if request.write_durations:
            write_utt2dur(
                directory, audio_options=request.audio_options, job_count=request.job_count
            )
        metadata_json = (directory / FEATURE_METADATA_FILE).read_bytes()
        metadata = msgspec.json.decode(metadata_json, type=FeatureMetadata)
        settings = _replace_sample_rate(settings, metadata.features.sample_frequency)


def _extract_directory(directory: Path, settings: Settings, request: FeatureRequest) -> None:
    audio_options = request.audio_options
    data_dir = read_data_dir(directory, ignored_tables=_IGNORED_TABLES)
    audio_segments = locate_audio_segments(data_dir, audio_options).values()
    omitted_tables = [] if request.write_frame_counts else ["utt2num_frames"]
    if request.keep_existing_vad and has_external_file(directory / "feats.scp", "vad.scp"):
        logger.info("keeping %s", directory / "vad.scp")
        omitted_tables.append("vad.scp")
    task = Task(
        "make_fbank" if request.is_filter_bank else "make_mfcc",
        directory / "feats.scp",
        inputs=[directory / "wav.scp", directory / "segments"],
        referenced_files=list_audio_files(audio_segments),
        config_paths=request.config_paths,
        settings=[
            settings.features,
            settings.vad,
            audio_options.channel,
            audio_options.skip_bad,
            omitted_tables,
            request.locations.get_task_settings(),
        ],
        updates_tables=True,
        job_count=request.job_count,
    )

    def build() -> None:
        batches = batch_by_recording(audio_segments)
        jobs = [_FeatureJob(number, batch) for number, batch in enumerate(batches, start=1)]
        final_settings, results = _run_at_common_sample_rate(task, settings, jobs)
        unusable = {key: reason for result in results for key, reason in result.unusable.items()}
        check_unusable_utterances(data_dir, unusable, audio_options)
        _stage_features(task, final_settings, results)
        for table_name in omitted_tables:
            (task.staging_directory / table_name).unlink()
        if unusable:
            messages = {utterance_id: reason.message for utterance_id, reason in unusable.items()}
            write_table(task.staging_directory / SKIPPED_TABLE, messages)
            skipped_path = directory / SKIPPED_TABLE
            logger.warning("skipped %d unusable utterances; see %s", len(unusable), skipped_path)

    request.locations.run_task(task, build)


def _run_at_common_sample_rate(
    task: Task, settings: Settings, jobs: Sequence[_FeatureJob]
) -> tuple[Settings, list[_FeatureJobResult]]:
    """Return the settings with their sample rate determined, and the results at that rate.

    Without a configured rate, each job first uses the rate of its own audio. Only a corpus of
    mixed rates then has jobs to repeat.
    """
    results = _run_feature_jobs(task, settings, jobs)
    if settings.features.sample_frequency:
        return settings, list(results.values())
    sample_rate = min(result.lowest_sample_rate for result in results.values())
    settings = _replace_sample_rate(settings, sample_rate)
    repeated_jobs = [
        job for job in jobs if results[job.number].sample_rate not in (sample_rate, None)
    ]
    if repeated_jobs:
        results |= _run_feature_jobs(task, settings, repeated_jobs)
    return settings, list(results.values())


def _run_feature_jobs(
    task: Task, settings: Settings, jobs: Sequence[_FeatureJob]
) -> dict[int, _FeatureJobResult]:
    """Return the result of each job by its number."""
    run_job = functools.partial(_run_feature_job, task.scratch_directory, settings)
    results = run_jobs(task.workers, run_job, jobs, "features")
    return {job.number: result for result, job in zip(results, jobs)}


def _stage_features(task: Task, settings: Settings, results: Sequence[_FeatureJobResult]) -> None:
    """Move the archives into the staging directory, and write the tables that index them."""
    settings_digest = compute_digest(settings.features)
    archive_tag = f"{settings.features.kind}-{settings_digest[:8]}"
    staging_directory = task.staging_directory
    (staging_directory / "data").mkdir()
    feats_scp, vad_scp, utt2num_frames = {}, {}, {}
    for number, result in enumerate(results, start=1):
        # New content gets a new name, so that the stale offsets of a subset never resolve.
        name_suffix = f"{task.key[:8]}.{number}.ark"
        feature_name, vad_name = f"data/{archive_tag}-{name_suffix}", f"data/vad-{name_suffix}"
        scratch_stem = task.scratch_directory / result.file_stem
        scratch_stem.with_suffix(".feats").replace(staging_directory / feature_name)
        scratch_stem.with_suffix(".vad").replace(staging_directory / vad_name)
        feature_path = task.output_directory / feature_name
        vad_path = task.output_directory / vad_name
        for utterance_id, archived in result.archived.items():
            feats_scp[utterance_id] = f"{feature_path}:{archived.feature_offset}"
            vad_scp[utterance_id] = f"{vad_path}:{archived.vad_offset}"
            utt2num_frames[utterance_id] = archived.frame_count
    write_table(staging_directory / "feats.scp", feats_scp)
    write_table(staging_directory / "vad.scp", vad_scp)
    write_table(staging_directory / "utt2num_frames", utt2num_frames)
    metadata = FeatureMetadata(archive_tag, settings.features, settings.vad)
    write_lines(staging_directory / FEATURE_METADATA_FILE, [msgspec.json.encode(metadata).decode()])


def _run_feature_job(
    scratch_directory: Path, settings: Settings, job: _FeatureJob
) -> _FeatureJobResult:
    """Write one feature archive and one VAD archive, unless an interrupted run completed them."""
    configured_rate = settings.features.sample_frequency
    result = _FeatureJobResult(f"{job.number}-{configured_rate or 'auto'}", configured_rate)
    scratch_stem = scratch_directory / result.file_stem
    feature_path = scratch_stem.with_suffix(".feats")
    checkpoint_path = scratch_stem.with_suffix(".json")
    if checkpoint_path.exists() and feature_path.exists():
        return msgspec.json.decode(checkpoint_path.read_bytes(), type=_FeatureJobResult)
    with (
        feature_path.open("wb", buffering=_WRITE_BUFFER_BYTES) as feature_file,
        scratch_stem.with_suffix(".vad").open("wb") as vad_file,
    ):
        for (utterance_id, _, _), waveform in decode_segments(job.audio_segments):
            if isinstance(waveform, UnusableReason):
                result.unusable[utterance_id] = waveform
                continue
            result.lowest_sample_rate = min(result.lowest_sample_rate, waveform.sample_rate)
            if result.sample_rate is None:
                result.sample_rate = result.lowest_sample_rate
                settings = _replace_sample_rate(settings, result.sample_rate)
            outcome = _archive_utterance(utterance_id, waveform, settings, feature_file, vad_file)
            if isinstance(outcome, UnusableReason):
                result.unusable[utterance_id] = outcome
            else:
                result.archived[utterance_id] = outcome
    write_bytes_atomically(checkpoint_path, msgspec.json.encode(result))
    return result


def _archive_utterance(
    utterance_id: str,
    waveform: Waveform,
    settings: Settings,
    feature_file: BinaryIO,
    vad_file: BinaryIO,
) -> _ArchivedUtterance | UnusableReason:
    sample_rate = settings.features.sample_frequency
    assert sample_rate is not None
    if waveform.sample_rate < sample_rate:
        return create_low_sample_rate_reason(waveform.sample_rate, sample_rate)
    samples = resample_audio(waveform.samples, waveform.sample_rate, sample_rate)
    features, is_voiced = compute_input_features(samples, settings.features, settings.vad)
    if reason := check_voiced_frames(is_voiced):
        return reason
    return _ArchivedUtterance(
        feature_offset=append_array(feature_file, utterance_id, features),
        vad_offset=append_array(vad_file, utterance_id, is_voiced),
        frame_count=len(features),
    )


def _replace_sample_rate(settings: Settings, sample_rate: int | None) -> Settings:
    return replace(settings, features=replace(settings.features, sample_frequency=sample_rate))
