"""Measuring the acoustic conditions of recordings, and describing unusual ones."""

import functools
import itertools
import math
from collections.abc import Mapping

import numpy as np

from svkit.arrays import Array
from svkit.data.datasets import Dataset
from svkit.data.loaders import Loader
from svkit.data.utterance import InputSpec, Utterance
from svkit.features.acoustic_condition import (
    CREST_FACTOR,
    DECAY_RATES,
    NOISE_LEVELS,
    SPEECH_LEVELS,
    compute_condition_vector,
)
from svkit.models.condition_profile import ConditionProfile, fit_condition_profile
from svkit.runtime.parallel import Workers, run_jobs

_MAX_PROFILE_SPEAKER_COUNT = 200
_PROFILE_UTTERANCE_COUNT = 800
_MIN_UTTERANCES_PER_SPEAKER = 4
_UNUSUAL_Z_SCORE = 3.0  # Of one element of a condition vector.
_UNUSUAL_MEAN_Z_SCORE = 1.5  # Of the mean over the bands.
_UNUSUAL_DISTANCE = 2.2  # Of one recording, in typical distances of an enrollment.


def measure_condition(utterance: Utterance, input_spec: InputSpec) -> Array:
    """Return the condition vector of the samples that a model takes as its input."""
    assert input_spec.kind == "audio" and input_spec.sample_rate
    return compute_condition_vector(utterance.values, input_spec.sample_rate)


def select_profile_utterances(selection: Mapping[str, list[str]]) -> list[list[str]]:
    """Return a bounded sample of the speakers in `selection`, each as a list of utterance ids."""
    speakers = list(selection)[:: math.ceil(len(selection) / _MAX_PROFILE_SPEAKER_COUNT)]
    count = max(_MIN_UTTERANCES_PER_SPEAKER, _PROFILE_UTTERANCE_COUNT // len(speakers))
    return [selection[speaker][:count] for speaker in speakers]


def estimate_condition_profile(
    dataset: Dataset, selection: Mapping[str, list[str]], workers: Workers
) -> ConditionProfile:
    """Fit a profile to the result of `select_profile_utterances`."""
    id_lists = select_profile_utterances(selection)
    blocks = dataset.split_into_blocks(itertools.chain(*id_lists))
    loaders = [dataset.create_loader(block) for block in blocks]
    job = functools.partial(_measure_block, dataset.input_spec)
    conditions = dict(itertools.chain(*run_jobs(workers, job, loaders, "acoustic conditions")))
    return fit_condition_profile([np.array([conditions[key] for key in ids]) for ids in id_lists])


def describe_condition(profile: ConditionProfile, condition: Array) -> list[str]:
    """Return the ways in which a recording differs from the training speech."""
    if np.linalg.norm(profile.whiten_conditions(condition)) < _UNUSUAL_DISTANCE:
        return []
    z_scores = profile.standardize_condition(condition)
    is_band_missing = z_scores[SPEECH_LEVELS] < -_UNUSUAL_Z_SCORE
    is_band_present = ~is_band_missing
    noise_z_score = np.where(is_band_present, z_scores[NOISE_LEVELS], 0).mean()
    has_slow_decay = z_scores[DECAY_RATES].mean() < -_UNUSUAL_MEAN_Z_SCORE
    findings = {
        "missing high frequencies": is_band_missing[-1],
        "background noise": noise_z_score > _UNUSUAL_MEAN_Z_SCORE,
        "reverberation or steady noise": is_band_present.all() and has_slow_decay,
        "clipping or compression": z_scores[CREST_FACTOR] < -_UNUSUAL_Z_SCORE,
    }
    names = [name for name, is_found in findings.items() if is_found]
    return names or ["a microphone, room or codec unlike the training speech's"]


def _measure_block(input_spec: InputSpec, loader: Loader) -> list[tuple[str, Array]]:
    return [(item.utterance_id, measure_condition(item, input_spec)) for item in loader()]
