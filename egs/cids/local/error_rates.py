"""The paper's error rates, each of which is a mean over the reference speakers."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from svkit.recipe.report import (
    Array,
    Estimate,
    Points,
    ResampledValue,
    Roc,
    SpeakerBootstrap,
    Trials,
    TrialSpeakers,
    compute_metrics,
    compute_roc,
    compute_speaker_weights,
)


class OpenSetRates[Rate](NamedTuple):
    closed_fr: Rate
    closed_fa: Rate
    open_fa: Rate


@dataclass(frozen=True)
class OpenSetTrials:
    """Trials in two sets: the closed set's test speakers are enrolled, the open set's are not."""

    trials: Trials
    speakers: TrialSpeakers

    @functools.cached_property
    def _is_closed_set(self) -> Array:
        bootstrap = self.speakers.bootstrap
        return np.isin(bootstrap.test_speakers, bootstrap.model_speakers)

    @functools.cached_property
    def _is_target(self) -> Array:
        return self.trials.require_labels()

    def compute_closed_set_roc(self, scores: Array) -> Roc:
        rows = self._is_closed_set
        return compute_roc(scores[rows], self._is_target[rows], self._compute_weights(rows))

    def estimate_closed_set_eer(self, scores: Array) -> Estimate:
        rows = self._is_closed_set
        bootstrap = self.speakers.bootstrap.select_trials(rows)
        evaluation = compute_metrics(scores[rows], self._is_target[rows], bootstrap, Points())
        return evaluation.speaker_mean["eer"]

    def estimate_rates(self, scores: Array, threshold: float) -> OpenSetRates[Estimate]:
        """Return the error rates when scores above `threshold` are accepted."""
        return self._compute_rates(SpeakerBootstrap.estimate_error_rate, scores > threshold)

    def resample_rates(self, scores: Array, threshold: float) -> OpenSetRates[ResampledValue]:
        """Return the same rates with their replicates, for paired comparisons."""
        return self._compute_rates(SpeakerBootstrap.resample_error_rate, scores > threshold)

    def _compute_rates[Rate](
        self, estimator: Callable[[SpeakerBootstrap, Array, Array], Rate], is_accepted: Array
    ) -> OpenSetRates[Rate]:
        is_error = is_accepted != self._is_target

        def compute_rate(rows: Array) -> Rate:
            bootstrap = self.speakers.bootstrap.select_trials(rows)
            return estimator(bootstrap, is_error[rows], self._compute_weights(rows))

        return OpenSetRates(
            closed_fr=compute_rate(self._is_target),
            closed_fa=compute_rate(self._is_closed_set & ~self._is_target),
            open_fa=compute_rate(~self._is_closed_set),
        )

    def _compute_weights(self, rows: Array) -> Array:
        """Return trial weights that give every claimed speaker the same total."""
        model_speakers = self.speakers.bootstrap.model_speakers[rows]
        return compute_speaker_weights(model_speakers, self._is_target[rows])


class Experiment(NamedTuple):
    name: str
    trials: OpenSetTrials
    scores: dict[str, Array]  # By method, and "best" for svkit's best system.


def compute_subset_identification_errors(
    scores: Array,
    speaker_indices: Array,
    subset_size: int,
    subset_count: int,
    rng: np.random.Generator,
) -> Array:
    """Return the closed-set identification error in each of several random subsets of speakers.

    A test is misidentified if another model in the subset scores as high as its speaker's.

    Args:
        scores: (models, tests).
        speaker_indices: (tests,) the row of each test's speaker.
        subset_size: The number of speakers in a subset.
        subset_count: The number of subsets to draw.
        rng: Draws the subsets.

    Returns:
        (subset_count,) error rates, each a mean over the subset's speakers.
    """
    test_indices = np.arange(len(speaker_indices))
    outscores_target = (scores >= scores[speaker_indices, test_indices]).astype(np.float32)
    outscores_target[speaker_indices, test_indices] = 0
    first_subset = np.arange(len(scores)) < subset_size
    is_in_subset = rng.permuted(np.tile(first_subset, (subset_count, 1)), axis=1)
    test_counts = np.bincount(speaker_indices)
    test_weights = is_in_subset[:, speaker_indices] / test_counts[speaker_indices]
    is_error = is_in_subset.astype(np.float32) @ outscores_target > 0
    total_weights = np.maximum(test_weights.sum(axis=1), 1e-12)
    return np.asarray((test_weights * is_error).sum(axis=1) / total_weights)
