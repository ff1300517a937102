"""Choosing the utterances to train on."""

import itertools
import logging
import math
from collections.abc import Mapping, Sequence

import numpy as np

from svkit.arrays import create_rng, shuffle_items
from svkit.data.datasets import Dataset
from svkit.systems.training_data import TrainingConfiguration

logger = logging.getLogger("svkit")

_MIN_UTTERANCES_PER_SPEAKER = 2


def select_training_utterances(
    dataset: Dataset, configuration: TrainingConfiguration
) -> dict[str, list[str]]:
    """Return each speaker's usable utterances in random order, up to an equal duration limit."""
    seconds, settings = dataset.seconds, configuration.settings
    utterances_by_speaker = {}
    for speaker, utterance_ids in dataset.data_dir.spk2utt.items():
        if usable_ids := [key for key in utterance_ids if key in seconds]:
            utterances_by_speaker[speaker] = usable_ids

    max_seconds = math.inf
    if dataset.input_spec.kind != "embeddings":
        speaker_seconds = [
            sum(seconds[key] for key in ids) for ids in utterances_by_speaker.values()
        ]
        max_seconds = _compute_speaker_limit(speaker_seconds, 3600 * settings.training.max_hours)
    if math.isfinite(max_seconds):
        logger.info(
            "training on at most %.0f s of each speaker, to stay within training.max_hours",
            max_seconds,
        )
    max_seconds = min(max_seconds, configuration.spec.max_seconds_per_speaker or math.inf)

    rng = create_rng("selection", settings.seed)
    selection = {}
    for speaker, utterance_ids in utterances_by_speaker.items():
        shuffled_ids = shuffle_items(utterance_ids, rng)
        count = count_utterances_within(shuffled_ids, seconds, max_seconds)
        selection[speaker] = shuffled_ids[: max(count, _MIN_UTTERANCES_PER_SPEAKER)]
    return selection


def count_utterances_within(
    utterance_ids: Sequence[str], seconds: Mapping[str, float], max_seconds: float
) -> int:
    """Count the utterances that start before `max_seconds` when they are concatenated."""
    start_times = itertools.accumulate((seconds[key] for key in utterance_ids), initial=0.0)
    return sum(start < max_seconds for start in itertools.islice(start_times, len(utterance_ids)))


def _compute_speaker_limit(speaker_seconds: Sequence[float], total_seconds: float) -> float:
    """Return the per-speaker limit at which the total is `total_seconds`; infinity if all fit."""
    sorted_seconds = np.sort(speaker_seconds)
    used_seconds = np.cumulative_sum(sorted_seconds, include_initial=True)[:-1]
    remaining_speaker_counts = np.arange(len(sorted_seconds), 0, -1)
    limits = (total_seconds - used_seconds) / remaining_speaker_counts
    exceeded_limits = limits[sorted_seconds > limits]
    return float(exceeded_limits[0]) if len(exceeded_limits) else math.inf
