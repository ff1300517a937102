"""What the GMM systems share: an utterance is represented by its voiced frames."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from svkit.arrays import Array, Arrays, group_indices, iter_weighted_batches
from svkit.config import FeatureTransformConfig
from svkit.data.utterance import Utterance, get_voiced_features
from svkit.systems.base import TrialIndices
from svkit.systems.records import RecordingRecord, SpeakerRecord
from svkit.systems.training_data import LabeledFrames, TrainingConfiguration, pack_frames

_FRAMES_PER_BLOCK = 8192
_MAX_MERGED_FRAME_COUNT = 200_000  # More frames of one recording hardly change its score.
_MAX_SCORES_PER_TRIAL = 8  # A block that would compute more than this is split.


@dataclass(frozen=True)
class FrameSystem:
    """The methods of `SpeakerSystem` that do not depend on the kind of speaker model."""

    transform_config: FeatureTransformConfig

    @classmethod
    def prepare_training_data(
        cls, configuration: TrainingConfiguration, utterances: Iterable[Utterance]
    ) -> Arrays:
        transform_config = configuration.settings.pipeline
        return pack_frames(
            LabeledFrames(get_voiced_features(utterance, transform_config), utterance.speaker_index)
            for utterance in utterances
        )

    def encode_utterances(self, utterances: Iterable[Utterance]) -> list[Array]:
        return [get_voiced_features(utterance, self.transform_config) for utterance in utterances]

    def merge_representations(self, parts: Sequence[Array], seconds: Array) -> Array:
        frame_stride = math.ceil(sum(map(len, parts)) / _MAX_MERGED_FRAME_COUNT)
        return np.concatenate([frames[::frame_stride] for frames in parts])

    def get_raw_embedding(self, representation: Array) -> None:
        return None

    def rebuild_voiceprint(
        self, speaker: SpeakerRecord, recordings: Sequence[RecordingRecord]
    ) -> Array:
        return speaker.voiceprint  # It does not depend on the scorer.


def score_in_dense_blocks(
    compute_score_matrix: Callable[[Array, list[Array]], Array],
    speaker_models: Array,
    tests: Sequence[Array],
    trials: TrialIndices,
) -> Array:
    """Score sparse trials through dense blocks of the speaker models and tests that they use.

    Args:
        compute_score_matrix: Maps some speaker models and some tests to their score matrix.
        speaker_models: One row for each speaker.
        tests: Each test's frames.
        trials: The pairs to score.
    """
    trial_rows_by_test = group_indices(trials.test_indices, len(tests))
    used_tests = [index for index, rows in enumerate(trial_rows_by_test) if len(rows)]
    # Tests that share speaker models become neighbors, and so share a block.
    used_tests.sort(key=lambda index: trials.model_indices[trial_rows_by_test[index]].min())
    weighted_tests = ((index, len(tests[index])) for index in used_tests)
    pending_blocks = list(iter_weighted_batches(weighted_tests, _FRAMES_PER_BLOCK))
    scores = np.empty(len(trials.test_indices))
    while pending_blocks:
        block = pending_blocks.pop()
        trial_rows = np.concatenate([trial_rows_by_test[index] for index in block])
        used_models, matrix_rows = np.unique(trials.model_indices[trial_rows], return_inverse=True)
        if len(used_models) * len(block) > _MAX_SCORES_PER_TRIAL * len(trial_rows):
            middle = len(block) // 2
            pending_blocks += [block[:middle], block[middle:]]
            continue
        trial_counts = [len(trial_rows_by_test[index]) for index in block]
        matrix_columns = np.repeat(np.arange(len(block)), trial_counts)
        matrix = compute_score_matrix(speaker_models[used_models], [tests[i] for i in block])
        scores[trial_rows] = matrix[matrix_rows, matrix_columns]
    return scores
