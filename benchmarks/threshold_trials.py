"""Error rates of the verifier's rule for several galleries, from one set of scores."""

import contextlib
import functools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from svkit.arrays import Array, create_rng
from svkit.errors import NoDecision
from svkit.evaluation.roc import compute_roc
from svkit.io.audio import FULL_SCALE
from svkit.models.decision_rule import DecisionRule, select_references
from svkit.systems.records import SpeakerRecord
from svkit.systems.trained_model import TrainedModel
from svkit.verifier.audio_encoding import EncodedAudio, encode_audio
from svkit.workflows import decisions
from svkit.workflows.decisions import EncodedTest, Gallery, GalleryScores
from svkit.workflows.enrollment import add_recordings

SAMPLE_RATE = 16_000
_IMPOSTOR_TRIAL_COUNT = 3000  # Sampled for each kind of gallery.


class Recording(NamedTuple):
    utterance_id: str
    speaker: str
    samples: Array  # At SAMPLE_RATE, on the 16-bit scale.


class ErrorRates(NamedTuple):
    """In percent. A trial without a decision counts as rejected."""

    fa: float
    fr: float


@dataclass(frozen=True)
class ScoredCell:
    """Every test against every speaker, with enrollments and tests in one condition.

    Attributes:
        gallery: The N speakers enrolled in the condition, and then the same N enrolled unchanged.
        sexes: (N,) each speaker's sex, or empty strings.
        tests: The tests; None for one without speech.
        scores: The gallery's scores on each test.
        test_speakers: The index of each test's speaker.
    """

    gallery: Gallery
    sexes: Array
    tests: Sequence[EncodedTest | None]
    scores: Sequence[GalleryScores]
    test_speakers: Array

    def measure_verification(
        self, rule: DecisionRule, enrolled_count: int | None, unchanged_count: int = 0
    ) -> ErrorRates:
        """Give each speaker a random gallery from its half, and impostors from the other half.

        Args:
            rule: The rule to apply.
            enrolled_count: The speakers enrolled in the condition, with the claimed one; None
                for the whole half.
            unchanged_count: The further speakers enrolled with unchanged audio.
        """
        rng, speaker_count = create_rng("galleries"), len(self.sexes)
        false_accepts, false_rejects = [], []
        for half in self._split_speakers():
            is_unenrolled = ~np.isin(self.test_speakers, half)
            for claimed in half:
                others = rng.permutation(half[half != claimed])
                in_condition = others[: (enrolled_count or len(half)) - 1]
                unchanged = others[len(in_condition) :][:unchanged_count] + speaker_count
                references = self._select_references(claimed, [*in_condition, *unchanged])
                is_same_sex = self.sexes[self.test_speakers] == self.sexes[claimed]
                impostors = rng.permutation(np.flatnonzero(is_unenrolled & is_same_sex))
                impostors = impostors[: _IMPOSTOR_TRIAL_COUNT // speaker_count]
                targets = np.flatnonzero(self.test_speakers == claimed)
                is_accepted = functools.partial(self._is_accepted, rule, claimed, references)
                false_accepts += [is_accepted(test) for test in impostors.tolist()]
                false_rejects += [not is_accepted(test) for test in targets.tolist()]
        return ErrorRates(_compute_percent(false_accepts), _compute_percent(false_rejects))

    def measure_identification(self, rule: DecisionRule) -> ErrorRates:
        """Return the shares of unenrolled speakers' tests named, and of the others' not named."""
        false_accepts, false_rejects = [], []
        for half in self._split_speakers():
            for test, speaker in enumerate(self.test_speakers):
                best = half[self.scores[test].test[half].argmax()]
                references = self._select_references(best, half[half != best])
                is_named = self._is_accepted(rule, best, references, test, len(half))
                if speaker in half:
                    false_rejects.append(not (is_named and best == speaker))
                else:
                    false_accepts.append(is_named)
        return ErrorRates(_compute_percent(false_accepts), _compute_percent(false_rejects))

    def measure_fixed_threshold(self, threshold: float) -> ErrorRates:
        scores, is_target = self._list_same_sex_trials()
        is_accepted = scores > threshold
        return ErrorRates(
            _compute_percent(is_accepted[~is_target]), _compute_percent(~is_accepted[is_target])
        )

    def measure_oracle(self, fa: float) -> ErrorRates:
        """Return the rates at the fixed threshold that these trials' own labels give for `fa`."""
        roc = compute_roc(*self._list_same_sex_trials())
        return self.measure_fixed_threshold(roc.find_threshold_for_fa(fa))

    def _list_same_sex_trials(self) -> tuple[Array, Array]:
        speaker_count = len(self.sexes)
        scores = np.array([row.test[:speaker_count] for row in self.scores])
        is_target = self.test_speakers[:, None] == np.arange(speaker_count)
        is_same_sex = self.sexes[self.test_speakers, None] == self.sexes
        return scores[is_same_sex], is_target[is_same_sex]

    def _split_speakers(self) -> list[Array]:
        order = np.argsort(self.sexes, kind="stable")
        return [order[0::2], order[1::2]]

    def _select_references(self, claimed: int, others: Iterable[int]) -> Array:
        rows = np.array([claimed, *others])
        return np.asarray(rows[select_references(self.gallery.deviations[rows], 0)])

    def _is_accepted(
        self,
        rule: DecisionRule,
        claimed: int,
        references: Array,
        test_index: int,
        candidate_count: int = 1,
    ) -> bool:
        test, scores = self.tests[test_index], self.scores[test_index]
        if test is None or scores.test[claimed] <= rule.trained_threshold:
            return False
        evidence = decisions.collect_evidence(self.gallery, test, scores, claimed, references)
        return rule.compute_threshold(evidence, candidate_count).accepts_score(scores.test[claimed])


def enroll_speakers(
    model: TrainedModel, recordings: Sequence[Recording]
) -> dict[str, SpeakerRecord]:
    """Enroll each speaker who has a recording with speech."""
    records = {}
    for speaker in sorted({recording.speaker for recording in recordings}):
        results = [_encode_speech(model, r) for r in recordings if r.speaker == speaker]
        if encoded := [result.recording for result in results if result]:
            records[speaker] = add_recordings(model, speaker, encoded).speaker
    return records


def score_cell(
    model: TrainedModel,
    speakers: dict[str, SpeakerRecord],
    unchanged_speakers: dict[str, SpeakerRecord],
    recordings: Sequence[Recording],
    sex_by_speaker: dict[str, str],
) -> ScoredCell:
    """Score the test `recordings` of the speakers who could enroll both ways."""
    names = [name for name in speakers if name in unchanged_speakers]
    records = [enrolled[name] for enrolled in (speakers, unchanged_speakers) for name in names]
    gallery = decisions.create_gallery(model, records)
    recordings = [recording for recording in recordings if recording.speaker in names]
    lowest_scores = GalleryScores(np.full(len(records), np.finfo(np.float32).min), None)
    tests, scores = [], []
    for recording in recordings:
        audio = _encode_speech(model, recording)
        test = decisions.create_test(model, audio.recording, audio.samples) if audio else None
        tests.append(test)
        scores.append(decisions.score_gallery(model, gallery, test) if test else lowest_scores)
    return ScoredCell(
        gallery,
        np.array([sex_by_speaker.get(name, "") for name in names]),
        tests,
        scores,
        np.array([names.index(recording.speaker) for recording in recordings]),
    )


def _encode_speech(model: TrainedModel, recording: Recording) -> EncodedAudio | None:
    with contextlib.suppress(NoDecision):
        audio = recording.samples / FULL_SCALE, SAMPLE_RATE
        return encode_audio(model, audio, None, recording.utterance_id)
    return None


def _compute_percent(flags: Sequence[bool] | Array) -> float:
    return 100 * float(np.mean(flags))
