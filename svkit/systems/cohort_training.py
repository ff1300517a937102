"""Training one maximum-likelihood GMM for a speaker, and for each speaker of a cohort."""

import functools
import logging

import numpy as np

from svkit.arrays import Array, Arrays, create_rng
from svkit.config import Settings, SpeakerGmmConfig
from svkit.errors import InputError
from svkit.models import gmm_training
from svkit.models.gmm import Gmm
from svkit.systems.training_data import LabeledFrames, TrainingData, unpack_frames

logger = logging.getLogger("svkit")

_MAX_COHORT_SPEAKER_FRAMES = 6000


def train_speaker_gmm(frames: Array, config: SpeakerGmmConfig, rng: np.random.Generator) -> Gmm:
    return gmm_training.train_gmm(
        frames, config.components, config.iterations, config.variance_floor, rng
    )


def train_cohort_gmms(settings: Settings, training_data: TrainingData) -> list[Gmm]:
    """Train a GMM for each of at most `cohort.pool` randomly chosen training speakers."""
    candidates = sorted(set(range(training_data.speaker_count)) - training_data.excluded_speakers)
    shuffled_candidates = create_rng("cohort", settings.seed).permutation(candidates)
    cohort_speakers = set(shuffled_candidates[: settings.cohort.pool].tolist())

    frames_by_speaker: dict[int, Array] = {}
    job = functools.partial(_select_speaker_frames, cohort_speakers)
    for items in training_data.select_shards().map_blocks(job, "cohort"):
        for frames, speaker_index in items:
            previous_frames = frames_by_speaker.get(speaker_index, frames[:0])
            all_frames = np.concatenate([previous_frames, frames])
            frames_by_speaker[speaker_index] = all_frames[:_MAX_COHORT_SPEAKER_FRAMES]

    min_frame_count = gmm_training.MIN_FRAMES_PER_COMPONENT * settings.speaker_gmm.components
    gmms = [
        train_speaker_gmm(frames, settings.speaker_gmm, create_rng("cohort", settings.seed, index))
        for index, frames in frames_by_speaker.items()
        if len(frames) >= min_frame_count
    ]
    if len(gmms) < 2:
        raise InputError(
            f"a cohort needs 2 speakers with {min_frame_count} voiced frames each;"
            f" there are {len(gmms)}"
        )
    if len(gmms) < settings.cohort.closest:
        logger.warning("the cohort has %d speakers, fewer than cohort.closest", len(gmms))
    return gmms


def _select_speaker_frames(speaker_indices: set[int], shard: Arrays) -> list[LabeledFrames]:
    return [item for item in unpack_frames(shard) if item.label in speaker_indices]
