"""Writing a data directory of enrollments that mix two language varieties."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from svkit.arrays import Array, create_rng
from svkit.config import FeatureConfig, Settings
from svkit.data.data_dir import FEATURE_ARCHIVE_TABLES, FEATURE_TABLES, DataDir
from svkit.data.data_dir_operations import add_segments_table
from svkit.data.data_dir_reading import read_data_dir
from svkit.data.datasets import FeatureDataset, open_feature_dataset
from svkit.data.enrollment_mixing import (
    FrameCounts,
    MixingRatio,
    VarietyPair,
    WordFrameCounts,
    compute_max_total_frames,
    draw_enrollment,
    select_varieties,
)
from svkit.errors import InputError, quote_text, raise_combined_errors
from svkit.io.ark import ArchiveEntry
from svkit.io.tables import Table, join_groups, write_table
from svkit.io.text import write_lines
from svkit.workflows.dataset_tasks import create_dataset_task
from svkit.workflows.settings import load_settings

_MIN_AUTOMATIC_SECONDS = 2
_UTTERANCE_TABLES = ("utt2spk", "utt2lang", "segments", *FEATURE_TABLES)
# The automatic total is feasible at all of these, so that a ratio drawn alone matches a sweep.
_STANDARD_RATIOS = [MixingRatio(tenths, 10 - tenths) for tenths in range(11)]


@dataclass(frozen=True)
class _SpeechPool:
    """The speech that enrollments are drawn from."""

    data_dir: DataDir
    varieties: VarietyPair[str]
    voiced_indices: dict[str, Array]  # The indices of each utterance's voiced frames.
    speech_by_speaker: dict[str, VarietyPair[WordFrameCounts]]
    vocabulary_size: int | None  # The distinct words in each enrollment; None is unconstrained.
    feature_config: FeatureConfig


def write_mixed_enrollments(
    data_directory: Path,
    output_directory: Path,
    *,
    ratio_texts: Sequence[str],
    variety_names: Sequence[str],
    draw_count: int | None,
    speaker_list: Path | None,
    config_paths: Sequence[Path],
) -> None:
    """Write `draw_count` enrollments per speaker and ratio, all of the same voiced duration."""
    settings = load_settings(config_paths)
    ratios = list(dict.fromkeys(map(MixingRatio.parse, ratio_texts)))
    draws_per_ratio = max(1, draw_count or settings.protocol.draws)
    total_seconds = settings.protocol.mixed_seconds
    dataset = open_feature_dataset(data_directory, settings.vad, speaker_list)
    data_dir = read_data_dir(data_directory, include_extra_tables=True)
    task = create_dataset_task(
        "mix_enrollment",
        output_directory,
        dataset,
        inputs=[speaker_list, *data_dir.list_files()],
        config_paths=config_paths,
        settings=[
            ratios,
            variety_names,
            draws_per_ratio,
            total_seconds,
            settings.seed,
            settings.features,
            settings.vad,
        ],
        is_directory=True,
        job_count=1,
    )

    def write_enrollments() -> None:
        usable_data = data_dir.select_utterances(dataset.seconds)
        pool = _load_speech_pool(usable_data, dataset, variety_names, settings)
        total_frames = _select_total_frames(pool, ratios, total_seconds)
        _write_draws(task.staged_output, pool, ratios, draws_per_ratio, total_frames, settings.seed)
        write_lines(task.staged_output / "about", _describe_enrollments(pool, total_frames))

    task.run(write_enrollments)


def _load_speech_pool(
    data_dir: DataDir, dataset: FeatureDataset, variety_names: Sequence[str], settings: Settings
) -> _SpeechPool:
    varieties = select_varieties(data_dir, variety_names)
    load_utterances = dataset.create_loader(sorted(data_dir.utt2spk))
    voiced_indices = {
        utterance.utterance_id: np.flatnonzero(utterance.is_voiced)
        for utterance in load_utterances()
        if utterance.is_voiced is not None
    }
    utt2lang = data_dir.tables["utt2lang"]
    utt2word = data_dir.tables.get("utt2word", {})
    required_seconds = settings.protocol.mixed_seconds or _MIN_AUTOMATIC_SECONDS

    speech_by_speaker: dict[str, VarietyPair[WordFrameCounts]] = {}
    errors = []
    for speaker_id, utterance_ids in data_dir.spk2utt.items():
        words_by_variety: dict[str, dict[str, FrameCounts]] = {name: {} for name in varieties}
        for utterance_id in utterance_ids:
            word = utt2word.get(utterance_id, utterance_id)
            frame_counts = words_by_variety[utt2lang[utterance_id]].setdefault(word, {})
            frame_counts[utterance_id] = len(voiced_indices[utterance_id])
        speech_by_speaker[speaker_id] = VarietyPair(*words_by_variety.values())
        for variety, words in words_by_variety.items():
            if not words:
                message = (
                    f"{quote_text(speaker_id)} has no {quote_text(variety)} speech;"
                    f" mixing needs {required_seconds:g} s or more of each variety"
                )
                errors.append(data_dir.create_error("utt2lang", utterance_ids[0], message))
    raise_combined_errors(errors)

    min_word_count = min(len(words) for speech in speech_by_speaker.values() for words in speech)
    vocabulary_size = min_word_count if utt2word and min_word_count > 1 else None
    metadata = dataset.feature_metadata
    feature_config = metadata.features if metadata else settings.features
    return _SpeechPool(
        data_dir, varieties, voiced_indices, speech_by_speaker, vocabulary_size, feature_config
    )


def _select_total_frames(
    pool: _SpeechPool, ratios: Sequence[MixingRatio], requested_seconds: float | None
) -> int:
    """Return the voiced frames of each enrollment, which every speaker must be able to provide."""
    frame_seconds = pool.feature_config.frame_shift / 1000
    required_frames = round((requested_seconds or _MIN_AUTOMATIC_SECONDS) / frame_seconds)
    errors = []
    for speaker_id, speech in pool.speech_by_speaker.items():
        available_frames, limiting_ratio = min(
            (compute_max_total_frames(speech, ratio, pool.vocabulary_size), str(ratio))
            for ratio in ratios
        )
        if available_frames < required_frames:
            message = (
                f"{quote_text(speaker_id)} has {available_frames * frame_seconds:.2f} s of voiced"
                f" speech for the ratio {limiting_ratio} of"
                f" {pool.varieties.second}/{pool.varieties.first},"
                f" and {required_frames * frame_seconds:.2f} s are needed"
            )
            errors.append(InputError(message, pool.data_dir.path))
    advice = "Add speech, exclude the speaker, or lower protocol.mixed_seconds."
    raise_combined_errors(errors, advice)
    if requested_seconds:
        return required_frames
    max_total_frames = min(
        compute_max_total_frames(speech, ratio, pool.vocabulary_size)
        for speech in pool.speech_by_speaker.values()
        for ratio in (*ratios, *_STANDARD_RATIOS)
    )
    return max(max_total_frames, required_frames)


def _write_draws(
    output_directory: Path,
    pool: _SpeechPool,
    ratios: Sequence[MixingRatio],
    draw_count: int,
    total_frames: int,
    seed: int,
) -> None:
    """Write the drawn utterances' tables, and models, model2seed and shares."""
    source = add_segments_table(pool.data_dir)
    tables = {
        name: dict(source.tables[name]) for name in _UTTERANCE_TABLES if name in source.tables
    }
    has_one_model_per_speaker = len(ratios) * draw_count == 1
    enrollment_list, model_speakers, shares = {}, {}, {}
    for speaker_id, speech in pool.speech_by_speaker.items():
        for ratio, draw_index in itertools.product(ratios, range(draw_count)):
            rng = create_rng("mix", seed, speaker_id, draw_index)
            drawn = draw_enrollment(speech, ratio, total_frames, pool.vocabulary_size, rng)
            model_id = f"{speaker_id}@{ratio}@{draw_index + 1}"
            if has_one_model_per_speaker:
                model_id = speaker_id
            model_speakers[model_id] = speaker_id
            enrollment_list[model_id] = [
                _truncate_utterance(pool, source, tables, utterance_id, frame_count)
                for utterance_id, frame_count in (drawn.first | drawn.second).items()
            ]
            first_frames, second_frames = sum(drawn.first.values()), sum(drawn.second.values())
            second_percent = 100 * second_frames / (first_frames + second_frames)
            shares[model_id] = f"{first_frames} {second_frames} {second_percent:.2f}"

    if "wav.scp" in source.tables:
        tables["wav.scp"] = source.tables["wav.scp"]
    mixed_data = DataDir(output_directory, tables, source.feature_metadata_json)
    drawn_ids = itertools.chain.from_iterable(enrollment_list.values())
    mixed_data.select_utterances(drawn_ids).write_tables(output_directory)
    write_table(output_directory / "models", join_groups(enrollment_list))
    write_table(output_directory / "model2seed", model_speakers)
    write_table(output_directory / "shares", shares)


def _truncate_utterance(
    pool: _SpeechPool,
    source: DataDir,
    tables: dict[str, Table],
    utterance_id: str,
    voiced_frame_count: int,
) -> str:
    """Return the id of the utterance's prefix with this many voiced frames; add it to `tables`."""
    voiced_indices = pool.voiced_indices[utterance_id]
    if voiced_frame_count == len(voiced_indices):
        return utterance_id
    frame_count = int(voiced_indices[voiced_frame_count - 1]) + 1
    truncated_id = f"{utterance_id}-first{voiced_frame_count}"
    for table_name, table in tables.items():
        value = table[utterance_id]
        if table_name in FEATURE_ARCHIVE_TABLES:
            value = ArchiveEntry.parse(value).format_first_rows(frame_count)
        elif table_name == "utt2num_frames":
            value = str(frame_count)
        elif table_name == "segments":
            config = pool.feature_config
            milliseconds = (frame_count - 1) * config.frame_shift + config.frame_length
            segment = source.get_segment(utterance_id)
            value = str(segment._replace(end=segment.start + milliseconds / 1000))
        table[truncated_id] = value
    return truncated_id


def _describe_enrollments(pool: _SpeechPool, total_frames: int) -> list[str]:
    """Return the lines of `about`: a label, and a note on the amount of speech."""
    seconds = total_frames * pool.feature_config.frame_shift / 1000
    amount = f"{seconds:.2f} s of voiced speech"
    if pool.vocabulary_size:
        amount += f" of {pool.vocabulary_size} distinct words"
    label = f"enrollment on {pool.varieties.first} and {pool.varieties.second}"
    return [label, f"Every enrollment has {amount}."]
