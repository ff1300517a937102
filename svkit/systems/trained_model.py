"""A trained model: a system, its input, and how its scores become decisions."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Any

import msgspec
import numpy as np
from msgspec import field

from svkit.arrays import Array
from svkit.config import ConfigSection
from svkit.data.utterance import InputSpec
from svkit.estimate import Estimate
from svkit.models.calibration import Calibration
from svkit.models.condition_profile import ConditionProfile
from svkit.models.decision_rule import DecisionRule
from svkit.systems.base import Component, SpeakerSystem, TrialIndices, score_all_pairs

_MIN_IMPOSTOR_STD = 1e-6  # Held-out impostors can all have the same score.


class DecisionThreshold(ConfigSection, frozen=True, kw_only=True):
    """A threshold on calibrated scores, estimated on held-out speakers.

    Attributes:
        value: The trained threshold, below which no decision's threshold lies.
        target_fa_percent: The false acceptance rate that it was set for.
        impostor_std: The standard deviation of the upper tail of the impostor scores.
        conservative_margin: The rise, in units of `impostor_std`, when there are no references.
        fa: The false acceptance rate on the held-out speakers, as a fraction.
        fr: The false rejection rate on the held-out speakers, as a fraction.
        speaker_count: The number of held-out speakers.
        has_enough_speakers: Whether they suffice to estimate `target_fa_percent`.
        is_shipped: The speakers are those of svkit's development corpora, not of the training.
    """

    value: float = field(name="value")
    target_fa_percent: float = field(name="target_fa_percent")
    impostor_std: float = field(name="impostor_std")
    conservative_margin: float = field(name="conservative_margin")
    fa: Estimate = field(name="fa")
    fr: Estimate = field(name="fr")
    speaker_count: int = field(name="speaker_count")
    has_enough_speakers: bool = field(name="has_enough_speakers")
    is_shipped: bool = field(default=False, name="is_shipped")


class TrainingSummary(ConfigSection, frozen=True, kw_only=True):
    """A record of the training, for reports. `settings` holds the sections that were used."""

    speaker_count: int = field(name="speaker_count")
    seconds: float | None = field(name="seconds")
    settings: dict[str, Any] = field(name="settings")
    adaptation_count: int = field(name="adaptation_count", default=0)  # Unlabeled utterances.
    cohort_size: int = field(name="cohort_size", default=0)


@dataclass(frozen=True, kw_only=True)
class TrainedModel:
    """Everything in a model directory.

    Attributes:
        system_name: The system's key in the registry.
        system: The extractor and the scorer.
        input_spec: What the system takes as input.
        extractor_id: A hash of `input_spec` and the extractor. Speaker stores are bound to it.
        scorer_id: A hash of the scorer. Voiceprints built for another scorer are rebuilt.
        calibration: Maps scores to log-likelihood ratios; None leaves them unchanged.
        threshold: None if the model was trained without `training.calibrate`.
        condition_profile: The training speech's acoustic conditions, if it was read as audio.
        summary: The amount of training data, and the settings.
    """

    system_name: str
    system: SpeakerSystem[Any]
    input_spec: InputSpec
    extractor_id: str
    scorer_id: str
    calibration: Calibration | None
    threshold: DecisionThreshold | None
    condition_profile: ConditionProfile | None = None
    summary: TrainingSummary

    def replace_scorer(self, system: SpeakerSystem[Any]) -> TrainedModel:
        """Return the model with `system`, which has the same extractor and another scorer."""
        scorer_id = compute_component_id(system.get_components().scorer)
        return replace(self, system=system, scorer_id=scorer_id)

    def score_trials(
        self, speaker_models: Array, tests: Sequence[Any], trials: TrialIndices
    ) -> Array:
        """Return the trials' scores, calibrated if the model has a calibration."""
        return self._calibrate_scores(self.system.score_trials(speaker_models, tests, trials))

    def score_all_pairs(self, speaker_models: Array, tests: Sequence[Any]) -> Array:
        """Return the (speaker models, tests) matrix of the scores of `score_trials`."""
        return self._calibrate_scores(score_all_pairs(self.system, speaker_models, tests))

    def create_decision_rule(self, fa_percent: float | None = None) -> DecisionRule:
        """Return the rule for the FA of the training, or for another along a Gaussian tail."""
        threshold, profile = self.threshold, self.condition_profile
        assert threshold
        trained_fa = threshold.target_fa_percent / 100
        fa = fa_percent / 100 if fa_percent else trained_fa
        quantile = NormalDist().inv_cdf
        shift = threshold.impostor_std * (quantile(trained_fa) - quantile(fa))
        return DecisionRule(
            trained_threshold=threshold.value + shift,
            impostor_std=max(threshold.impostor_std, _MIN_IMPOSTOR_STD),
            fa=fa,
            conservative_margin=threshold.conservative_margin,
            mismatch_slope=profile.mismatch_slope if profile else 0.0,
        )

    def format_summary(self) -> str:
        """Describe the training data, and the error rates to expect."""
        training_data = f"{self.summary.speaker_count} speakers"
        if self.summary.seconds is not None:
            training_data += f", {self.summary.seconds / 60:.1f} minutes"
        lines = [f"{self.system_name}, trained on {training_data}."]
        if not self.summary.speaker_count:
            lines = [f"{self.system_name}, without a background."]
        if self.summary.adaptation_count:
            lines.append(f"Adapted to {self.summary.adaptation_count} unlabeled utterances.")
        if self.summary.cohort_size:
            lines.append(f"AS-norm against a cohort of {self.summary.cohort_size}.")
        threshold = self.threshold
        if threshold and threshold.is_shipped:
            if not self.summary.speaker_count:
                lines = [f"{self.system_name}, a pretrained network without training speech."]
            lines.append(
                f"Minimum threshold {threshold.value:.2f}, from the calibration that svkit ships."
                " A decision raises it according to the other speakers and the audio, for"
                f" {threshold.target_fa_percent:g} % FA."
            )
        elif threshold:
            lines.append(
                f"Threshold {threshold.value:.2f}: expect FA {_format_rate(threshold.fa)} and"
                f" FR {_format_rate(threshold.fr)}, from {threshold.speaker_count} held-out"
                " speakers, on speech like the training speech. A decision raises it according to"
                " the other speakers and the audio."
            )
            if not threshold.has_enough_speakers:
                lines.append(
                    f"That is too few speakers to estimate {threshold.target_fa_percent:g} % FA;"
                    " train on more."
                )
        return "\n".join(lines)

    def _calibrate_scores(self, scores: Array) -> Array:
        return self.calibration.calibrate_scores(scores) if self.calibration else scores


def compute_component_id(component: Component, input_spec: InputSpec | None = None) -> str:
    """Hash a component's configuration, arrays and files, together with `input_spec`."""
    digest = hashlib.sha256(msgspec.json.encode([input_spec, component.config], order="sorted"))
    for key, array in sorted(component.parameters.items()):
        digest.update(f"{key} {array.dtype} {array.shape}".encode())
        digest.update(np.ascontiguousarray(array).data)
    for name, path in sorted(component.files.items()):
        digest.update(name.encode() + path.read_bytes())
    return digest.hexdigest()[:32]


def _format_rate(rate: Estimate) -> str:
    text = f"{100 * rate.value:.2f} %"
    if rate.low is not None and rate.high is not None:
        text += f" [{100 * rate.low:.2f}, {100 * rate.high:.2f}]"
    return text
