"""Kaldi's augmentation scripts, each of which writes a directory of perturbed copies."""

import functools
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from svkit.arrays import create_rng
from svkit.config import AudioOptions
from svkit.data.audio_scan import iter_checked_waveforms
from svkit.data.audio_segments import (
    AudioSegment,
    batch_by_recording,
    list_audio_files,
    locate_audio_segments,
)
from svkit.data.data_dir import EMBEDDING_TABLES, SKIPPED_TABLE, DataDir, get_key_kind
from svkit.data.data_dir_operations import (
    IdAffixes,
    add_id_affixes,
    add_utt2uniq_table,
    combine_data_dirs,
)
from svkit.data.data_dir_reading import read_data_dir
from svkit.data.unusable_utterances import UnusableReason, check_unusable_utterances
from svkit.features.augmentation import Effect, prevent_clipping
from svkit.io.audio import FULL_SCALE, write_audio
from svkit.io.tables import read_table, write_table
from svkit.runtime.parallel import run_jobs
from svkit.runtime.publication import create_input_overwrite_error
from svkit.runtime.task import Task
from svkit.workflows.data_dir_writing import publish_data_dir

_OUTDATED_TABLES = ("feats.scp", "cmvn.scp", "utt2dur", SKIPPED_TABLE, *EMBEDDING_TABLES)
_FRAME_TABLES = ("vad.scp", "utt2num_frames")


class Variant(NamedTuple):
    """One copy of every utterance. Without an effect, it has the original samples."""

    affixes: IdAffixes
    effect: Effect | None


class PerturbationRequest(NamedTuple):
    """The arguments that the augmentation scripts share."""

    data_directory: Path
    output_directory: Path
    audio_options: AudioOptions
    job_count: int | None
    seed: int = 0


class _JobResult(NamedTuple):
    files: dict[tuple[int, str], tuple[str, float]]  # (variant, utterance): (path, seconds).
    unusable: dict[str, UnusableReason]


def write_perturbed_data_dir(
    step_name: str,
    request: PerturbationRequest,
    variants: Sequence[Variant],
    *,
    effect_files: Iterable[str] = (),
    keeps_duration: bool = True,
) -> None:
    """Write the variants' audio to OUT_audio, one file per utterance, and their tables to OUT.

    The audio is outside OUT because Kaldi's recipes copy that directory and then remove it.
    If `keeps_duration`, the copies inherit the VAD decisions of the clean speech.
    """
    output_path = request.output_directory.resolve()
    if output_path == request.data_directory.resolve():
        raise create_input_overwrite_error(step_name, request.output_directory)
    for variant in variants:
        variant.affixes.check_characters()
    ignored_tables = _OUTDATED_TABLES if keeps_duration else (*_OUTDATED_TABLES, *_FRAME_TABLES)
    source_data = read_data_dir(
        request.data_directory, include_extra_tables=True, ignored_tables=ignored_tables
    )
    audio_options = request.audio_options
    audio_segments = locate_audio_segments(source_data, audio_options).values()
    task = Task(
        step_name,
        output_path.with_name(f"{output_path.name}_audio"),
        inputs=[request.data_directory / name for name in ("wav.scp", "segments", "utt2spk")],
        referenced_files=[*list_audio_files(audio_segments), *effect_files],
        settings=[variants, request.seed, audio_options.channel, audio_options.skip_bad],
        is_directory=True,
        job_count=request.job_count,
    )

    def build() -> None:
        jobs = list(enumerate(batch_by_recording(audio_segments), start=1))
        # New content gets new file names, so that a stale copy of wav.scp never resolves.
        run_job = functools.partial(
            _write_copies, task.staged_output, task.key[:8], variants, request.seed
        )
        indexes: list[dict[str, str]] = [{} for _ in variants]
        unusable: dict[str, UnusableReason] = {}
        for result in run_jobs(task.workers, run_job, jobs, "augmenting"):
            unusable |= result.unusable
            for (variant_index, utterance_id), (path, seconds) in result.files.items():
                indexes[variant_index][utterance_id] = f"{path} {seconds:.7g}"
        check_unusable_utterances(source_data, unusable, audio_options)
        for variant_index, index in enumerate(indexes):
            write_table(task.staged_output / f"index.{variant_index}", index)

    task.run(build)
    copies = [
        _describe_copies(source_data, variant.affixes, task.output_path / f"index.{variant_index}")
        for variant_index, variant in enumerate(variants)
    ]
    combined_data, _ = combine_data_dirs(copies)
    publish_data_dir(step_name, combined_data, request.output_directory, [])


def _write_copies(
    directory: Path,
    name_prefix: str,
    variants: Sequence[Variant],
    seed: int,
    job: tuple[int, list[AudioSegment]],
) -> _JobResult:
    job_number, audio_segments = job
    result = _JobResult({}, {})
    for utterance_id, waveform in iter_checked_waveforms(audio_segments):
        if isinstance(waveform, UnusableReason):
            result.unusable[utterance_id] = waveform
            continue
        for variant_index, (affixes, effect) in enumerate(variants):
            samples, sample_rate = waveform
            if effect:
                rng = create_rng(seed, affixes.rename_utterance(utterance_id))
                samples = prevent_clipping(effect(samples, sample_rate, rng), FULL_SCALE)
            path = f"{job_number}/{name_prefix}-{len(result.files) + 1}.wav"
            write_audio(directory / path, samples, sample_rate)
            result.files[variant_index, utterance_id] = path, len(samples) / sample_rate
    return result


def _describe_copies(source_data: DataDir, affixes: IdAffixes, index_path: Path) -> DataDir:
    """Return one variant's tables. Its index has lines of: original id, file, seconds."""
    index = {key: value.split() for key, value in read_table(index_path).items()}
    originals = add_utt2uniq_table(source_data.select_utterances(index))
    recording_tables = [name for name in originals.tables if get_key_kind(name) == "recording"]
    audio_tables = {
        "wav.scp": {key: str(index_path.parent / path) for key, (path, _) in index.items()},
        "utt2dur": {key: seconds for key, (_, seconds) in index.items()},
    }
    copies = originals.remove_tables(["segments", "utt2reco", *recording_tables])
    return add_id_affixes(copies.replace_tables(audio_tables), affixes, rename_originals=False)
