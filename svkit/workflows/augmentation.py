"""Extending a data directory with speed-perturbed, distorted and chunked copies."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from svkit.arrays import Array, create_rng
from svkit.config import AudioOptions
from svkit.data.audio_scan import build_working_copy, format_duration, iter_checked_waveforms
from svkit.data.audio_segments import (
    AudioSegment,
    Waveform,
    batch_by_recording,
    list_audio_files,
    locate_audio_segments,
)
from svkit.data.chunking import get_fixed_chunk_starts
from svkit.data.data_dir import EMBEDDING_TABLES, FEATURE_TABLES, SKIPPED_TABLE, DataDir, Seconds
from svkit.data.data_dir_operations import add_segments_table, add_utt2uniq_table
from svkit.data.data_dir_reading import read_data_dir
from svkit.data.unusable_utterances import UnusableReason
from svkit.errors import InputError, quote_text
from svkit.features.augmentation import EFFECTS, MAX_SPEED, MIN_SPEED, SpeedChange, prevent_clipping
from svkit.io.audio import FULL_SCALE, write_audio
from svkit.runtime.parallel import run_jobs
from svkit.runtime.task import Task

_DEFAULT_SPEEDS = (0.9, 1.1)
_DEFAULT_CHUNK_SECONDS = 2.5
_MIN_CHUNK_SECONDS = 0.2
_OUTPUT_TABLES = ("wav.scp", "segments", "utt2spk", "utt2uniq", "spk2gender")


class _Augmentation(NamedTuple):
    """A speed perturbation, or, if `speed` is None, the effect called `name`."""

    name: str
    speed: float | None = None


class _AugmentationJob(NamedTuple):
    number: int
    audio_segments: list[AudioSegment]


class _AugmentedCopy(NamedTuple):
    original_id: str
    augmentation: _Augmentation
    relative_path: str
    seconds: Seconds


@dataclass
class _AugmentationResult:
    """The new audio files, and the duration of each original or why it is unusable."""

    copies: list[_AugmentedCopy] = field(default_factory=list)
    durations: dict[str, Seconds] = field(default_factory=dict)
    unusable: dict[str, UnusableReason] = field(default_factory=dict)


def write_augmented_data_dir(
    data_directory: Path,
    output_directory: Path,
    *,
    speeds: Sequence[float],
    effect_names: Sequence[str],
    chunk_seconds: Seconds | None,
    seed: int,
    audio_options: AudioOptions,
    job_count: int | None,
) -> None:
    """Write the original utterances, one copy per speed and per effect, and chunks of them all."""
    if not (speeds or effect_names or chunk_seconds):
        speeds, chunk_seconds = _DEFAULT_SPEEDS, _DEFAULT_CHUNK_SECONDS
    augmentations = _list_augmentations(speeds, effect_names)
    if chunk_seconds and not chunk_seconds >= _MIN_CHUNK_SECONDS:  # NaN fails too.
        raise InputError(f"--cut must be at least {_MIN_CHUNK_SECONDS} s, got {chunk_seconds:g}")
    source_data = read_data_dir(
        data_directory, ignored_tables=[*FEATURE_TABLES, *EMBEDDING_TABLES, SKIPPED_TABLE]
    )
    audio_segments = locate_audio_segments(source_data, audio_options).values()
    task = Task(
        "augment_data_dir",
        output_directory,
        inputs=source_data.list_files(),
        referenced_files=list_audio_files(audio_segments),
        settings=[
            augmentations,
            chunk_seconds,
            seed,
            audio_options.channel,
            audio_options.skip_bad,
        ],
        is_directory=True,
        job_count=job_count,
    )

    def build() -> None:
        batches = batch_by_recording(audio_segments)
        jobs = [_AugmentationJob(number, batch) for number, batch in enumerate(batches, start=1)]
        writer = _CopyWriter(
            task.staged_output, augmentations, seed, "segments" in source_data.tables
        )
        result = _AugmentationResult()
        for job_result in run_jobs(task.workers, writer.write_copies, jobs, "augmenting"):
            result.copies += job_result.copies
            result.durations |= job_result.durations
            result.unusable |= job_result.unusable
        builder = _TableBuilder(
            build_working_copy(source_data, result.durations, result.unusable, audio_options)
        )
        for copy in result.copies:
            builder.add_copy(copy, task.output_directory)
        if chunk_seconds:
            builder.add_chunks(chunk_seconds)
        builder.data_dir.write_tables(task.staged_output)

    task.run(build)


def _list_augmentations(
    speeds: Sequence[float], effect_names: Sequence[str]
) -> list[_Augmentation]:
    augmentations = []
    for speed in speeds:
        if not MIN_SPEED <= speed <= MAX_SPEED or speed == 1:
            limits = f"[{MIN_SPEED}, {MAX_SPEED}]"
            raise InputError(f"--speed must be in {limits} and not 1, got {speed:g}")
        speed_text = f"{speed:g}"  # The speed is rounded to the value that the ids show.
        augmentations.append(_Augmentation(f"sp{speed_text}", float(speed_text)))
    augmentations += map(_Augmentation, effect_names)
    return list(dict.fromkeys(augmentations))


@dataclass(frozen=True)
class _CopyWriter:
    """Decodes each original once, checks it, and writes its copies under `output_directory`."""

    output_directory: Path
    augmentations: Sequence[_Augmentation]
    seed: int
    has_segments: bool

    def write_copies(self, job: _AugmentationJob) -> _AugmentationResult:
        result = _AugmentationResult()
        for utterance_id, waveform in iter_checked_waveforms(job.audio_segments):
            if isinstance(waveform, UnusableReason):
                result.unusable[utterance_id] = waveform
                continue
            result.durations[utterance_id] = waveform.seconds
            if not self.has_segments:
                waveform = _trim_to_stored_duration(waveform)
            for augmentation in self.augmentations:
                samples = self._augment_waveform(utterance_id, waveform, augmentation)
                relative_path = f"audio/{job.number}/{len(result.copies) + 1}.wav"
                write_audio(self.output_directory / relative_path, samples, waveform.sample_rate)
                seconds = len(samples) / waveform.sample_rate
                result.copies.append(
                    _AugmentedCopy(utterance_id, augmentation, relative_path, seconds)
                )
        return result

    def _augment_waveform(
        self, utterance_id: str, waveform: Waveform, augmentation: _Augmentation
    ) -> Array:
        name, speed = augmentation
        effect = EFFECTS[name] if speed is None else SpeedChange(speed)
        rng = create_rng(self.seed, name, utterance_id)
        return prevent_clipping(effect(waveform.samples, waveform.sample_rate, rng), FULL_SCALE)


def _trim_to_stored_duration(waveform: Waveform) -> Waveform:
    """Keep the samples that the original's segment, with its rounded end time, will cover."""
    sample_count = round(float(format_duration(waveform.seconds)) * waveform.sample_rate)
    return Waveform(waveform.samples[:sample_count], waveform.sample_rate)


class _TableBuilder:
    """Adds utterances to a copy of the originals' tables."""

    def __init__(self, originals: DataDir) -> None:
        source_tables = add_utt2uniq_table(add_segments_table(originals)).tables
        tables = {name: dict(source_tables.get(name, {})) for name in _OUTPUT_TABLES}
        self.data_dir = DataDir(originals.path, tables)

    def add_copy(self, copy: _AugmentedCopy, output_directory: Path) -> None:
        """Add an effect's copy as the same speaker, and a speed's copy as a new speaker."""
        name = copy.augmentation.name
        original_speaker_id = self.data_dir.utt2spk[copy.original_id]
        if copy.augmentation.speed is None:
            utterance_id, speaker_id = f"{copy.original_id}-{name}", original_speaker_id
        else:
            utterance_id, speaker_id = f"{name}-{copy.original_id}", f"{name}-{original_speaker_id}"
        segment_text = f"{utterance_id} 0 {copy.seconds:.6f}"
        self._add_utterance(utterance_id, speaker_id, segment_text, copy.original_id)
        self.data_dir.tables["wav.scp"][utterance_id] = str(output_directory / copy.relative_path)
        if spk2gender := self.data_dir.tables["spk2gender"]:
            spk2gender[speaker_id] = spk2gender[original_speaker_id]

    def add_chunks(self, chunk_seconds: Seconds) -> None:
        """Add the chunks of every utterance that the tables contain so far."""
        for utterance_id, speaker_id in list(self.data_dir.utt2spk.items()):
            segment = self.data_dir.get_segment(utterance_id)
            offsets = get_fixed_chunk_starts(segment.end - segment.start, chunk_seconds)
            for chunk_index, offset in enumerate(offsets):
                start = segment.start + offset
                chunk = segment._replace(start=start, end=start + chunk_seconds)
                chunk_id = f"{utterance_id}-cut{chunk_index:02d}"
                self._add_utterance(chunk_id, speaker_id, str(chunk), utterance_id)

    def _add_utterance(
        self, utterance_id: str, speaker_id: str, segment_text: str, source_id: str
    ) -> None:
        tables = self.data_dir.tables
        if utterance_id in tables["utt2spk"]:
            message = f"a copy would get the id {quote_text(utterance_id)}, which already exists"
            raise InputError(message, self.data_dir.path)
        tables["utt2spk"][utterance_id] = speaker_id
        tables["segments"][utterance_id] = segment_text
        tables["utt2uniq"][utterance_id] = tables["utt2uniq"][source_id]
