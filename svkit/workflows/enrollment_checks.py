"""Warnings about an enrollment: too little speech, or recordings of different people."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from svkit.arrays import Array, create_rng
from svkit.data.audio_input import create_utterance
from svkit.data.chunking import split_evenly
from svkit.errors import InputError, format_id_list, quote_text
from svkit.features.speech_detection import concatenate_segments, detect_speech
from svkit.systems.trained_model import TrainedModel
from svkit.workflows.enrollment import EncodedRecording

_RECOMMENDED_SPEECH_SECONDS = 4
_DIFFERENT_SPEAKER_LLR = -4.0  # A mean log-likelihood ratio below this suggests two people.
_MAX_COMPARED_RECORDINGS = 40
_CHUNK_SECONDS = 4
_MIN_CHUNK_COUNT, _MAX_CHUNK_COUNT = 3, 12


def check_speech_duration(seconds: float) -> list[str]:
    if seconds >= _RECOMMENDED_SPEECH_SECONDS:
        return []
    return [
        f"only {seconds:.1f} s of speech is enrolled; expect more false rejections until there is"
        f" {_RECOMMENDED_SPEECH_SECONDS} s or more"
    ]


def check_against_voiceprint(
    model: TrainedModel, recordings: Sequence[EncodedRecording], voiceprint: Array
) -> list[str]:
    """Warn of new recordings that do not match the speaker's previous voiceprint."""
    speaker_models = model.system.prepare_speaker_models(voiceprint[None])
    representations = [recording.representation for recording in recordings]
    scores = model.score_all_pairs(speaker_models, representations)[0]
    mismatched_ids = _select_ids(recordings, scores < _DIFFERENT_SPEAKER_LLR)
    if not mismatched_ids:
        return []
    return [f"{format_id_list(mismatched_ids)} may be another person than the one enrolled before"]


def check_consistency(model: TrainedModel, recordings: Sequence[EncodedRecording]) -> list[str]:
    """Warn if the recordings split into two groups that do not match each other."""
    if len(recordings) < 2:
        return []
    recordings = recordings[:: math.ceil(len(recordings) / _MAX_COMPARED_RECORDINGS)]
    is_in_group = _find_other_speaker(model, [recording.representation for recording in recordings])
    if is_in_group is None:
        return []
    group_ids = _select_ids(recordings, is_in_group)
    return [f"{format_id_list(group_ids)} and the other recordings may be of different people"]


def check_single_speaker(model: TrainedModel, samples: Array, display_name: str) -> list[str]:
    """Warn if parts of one long recording, at the model's sample rate, do not match each other."""
    input_spec = model.input_spec
    assert input_spec.sample_rate
    chunk_length = _CHUNK_SECONDS * input_spec.sample_rate
    if len(samples) < _MIN_CHUNK_COUNT * chunk_length:
        return []
    speech = concatenate_segments(samples, detect_speech(samples, input_spec.sample_rate))
    chunk_count = len(speech) // chunk_length
    if chunk_count < _MIN_CHUNK_COUNT:
        return []
    chunks = split_evenly(len(speech), chunk_count)[:: math.ceil(chunk_count / _MAX_CHUNK_COUNT)]
    utterances = [create_utterance(speech[chunk], input_spec, display_name) for chunk in chunks]
    voiced = [item for item in utterances if item.is_voiced is None or item.is_voiced.any()]
    if len(voiced) < 2:
        return []
    if _find_other_speaker(model, model.system.encode_utterances(voiced)) is None:
        return []
    return [f"{quote_text(display_name)} may hold the speech of more than one person"]


def _find_other_speaker(model: TrainedModel, representations: Sequence[Any]) -> Array | None:
    """Return a mask of a group that does not match the other representations, if there is one."""
    system = model.system
    try:
        voiceprints = [system.update_voiceprint([r], None, create_rng()) for r in representations]
    except InputError:  # A recording is too short for a speaker GMM of its own.
        return None
    speaker_models = system.prepare_speaker_models(np.array(voiceprints))
    scores = model.score_all_pairs(speaker_models, representations)
    similarities = (scores + scores.T) / 2
    is_in_group = _find_least_similar_group(similarities)
    if _compute_cross_similarity(similarities, is_in_group) >= _DIFFERENT_SPEAKER_LLR:
        return None
    return is_in_group


def _find_least_similar_group(similarities: Array) -> Array:
    """Search each recording with its k nearest neighbors, for groups of up to half the total."""
    count = len(similarities)
    distances = np.where(np.eye(count, dtype=bool), -np.inf, -similarities)
    neighbor_ranks = np.argsort(np.argsort(distances, axis=1), axis=1)
    groups: list[Array] = [
        ranks < size for ranks in neighbor_ranks for size in range(1, count // 2 + 1)
    ]
    return min(groups, key=lambda group: _compute_cross_similarity(similarities, group))


def _compute_cross_similarity(similarities: Array, is_in_group: Array) -> float:
    return float(similarities[is_in_group][:, ~is_in_group].mean())


def _select_ids(recordings: Sequence[EncodedRecording], is_selected: Array) -> list[str]:
    return [recording.utterance_id for recording in itertools.compress(recordings, is_selected)]
