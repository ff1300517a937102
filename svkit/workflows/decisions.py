"""Gathering the evidence for a decision. The verifier and the reports share this code."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from svkit.arrays import Array, create_rng
from svkit.data.audio_input import create_utterance
from svkit.features.pseudo_impostor import create_pseudo_impostor
from svkit.features.speech_detection import detect_speech
from svkit.models.decision_rule import ClaimEvidence
from svkit.systems.base import TrialIndices
from svkit.systems.records import SpeakerRecord
from svkit.systems.trained_model import TrainedModel
from svkit.workflows.acoustic_conditions import describe_condition
from svkit.workflows.enrollment import EncodedRecording

_SHORT_SPEECH_SECONDS = 1.0


class EncodedTest(NamedTuple):
    """A test recording, with what a `DecisionRule` needs to know of it.

    A model with a condition profile has `condition`, and any other has `pseudo_impostor`.
    """

    utterance_id: str
    seconds: float
    representation: Any
    self_score: float | None
    condition: Array | None
    deviation: Array
    pseudo_impostor: Any | None


class Gallery(NamedTuple):
    """Each speaker's model, condition deviation and amount of enrollment speech, as rows."""

    speaker_models: Array
    deviations: Array
    seconds: Array

    def select_rows(self, indices: Array | Sequence[int]) -> Gallery:
        return Gallery(*(column[indices] for column in self))


class GalleryScores(NamedTuple):
    """A gallery's scores on one test, and on its pseudo-impostor if it has one."""

    test: Array
    pseudo_impostor: Array | None


def create_test(model: TrainedModel, recording: EncodedRecording, samples: Array) -> EncodedTest:
    """Complete `recording`, which was encoded from `samples` at the model's sample rate."""
    representation = recording.representation
    (self_score,) = compute_self_scores(model, [representation])
    pseudo_impostor = None
    if not model.condition_profile:
        pseudo_impostor = _encode_pseudo_impostor(model, samples, default=representation)
    return EncodedTest(
        recording.utterance_id,
        recording.seconds,
        representation,
        self_score,
        recording.condition,
        compute_deviations(model, [recording.condition])[0],
        pseudo_impostor,
    )


def compute_self_scores(model: TrainedModel, tests: Sequence[Any]) -> list[float | None]:
    """Score each test against itself. A system without embeddings has no such upper bound."""
    system = model.system
    if system.get_raw_embedding(tests[0]) is None:
        return [None] * len(tests)
    rng = create_rng()
    voiceprints = np.array([system.update_voiceprint([test], None, rng) for test in tests])
    diagonal = TrialIndices(np.arange(len(tests)), np.arange(len(tests)))
    return list(
        model.score_trials(system.prepare_speaker_models(voiceprints), tests, diagonal).tolist()
    )


def create_gallery(model: TrainedModel, speakers: Sequence[SpeakerRecord]) -> Gallery:
    """Prepare one or more speakers whose voiceprints are current."""
    return Gallery(
        model.system.prepare_speaker_models(np.array([s.voiceprint for s in speakers])),
        compute_deviations(model, [speaker.condition for speaker in speakers]),
        np.array([speaker.seconds for speaker in speakers]),
    )


def compute_deviations(model: TrainedModel, conditions: Sequence[Array | None]) -> Array:
    """Return one row for each condition vector, which is empty if the model has no profile."""
    profile = model.condition_profile
    if profile is None:
        return np.empty((len(conditions), 0))
    rows = [profile.mean if condition is None else condition for condition in conditions]
    return profile.whiten_conditions(np.array(rows).reshape(-1, len(profile.mean)))


def score_gallery(model: TrainedModel, gallery: Gallery, test: EncodedTest) -> GalleryScores:
    if test.pseudo_impostor is None:
        scores = model.score_all_pairs(gallery.speaker_models, [test.representation])
        return GalleryScores(scores[:, 0], None)
    representations = [test.representation, test.pseudo_impostor]
    return GalleryScores(*model.score_all_pairs(gallery.speaker_models, representations).T)


def collect_evidence(
    gallery: Gallery,
    test: EncodedTest,
    scores: GalleryScores,
    claimed_index: int,
    reference_indices: Array,
) -> ClaimEvidence:
    """Return the evidence on the claim that `test` is of row `claimed_index` of `gallery`."""
    pseudo_scores = scores.pseudo_impostor
    return ClaimEvidence(
        reference_scores=scores.test[reference_indices],
        reference_deviations=gallery.deviations[reference_indices],
        claimed_deviation=gallery.deviations[claimed_index],
        test_deviation=test.deviation,
        enrollment_seconds=float(gallery.seconds[claimed_index]),
        self_score=test.self_score,
        pseudo_impostor_score=None if pseudo_scores is None else pseudo_scores[claimed_index],
    )


def describe_test(model: TrainedModel, test: EncodedTest, evidence: ClaimEvidence) -> list[str]:
    """Return what is unusual about a test recording."""
    assert model.threshold
    notes = []
    if model.condition_profile and test.condition is not None:
        notes += describe_condition(model.condition_profile, test.condition)
    suspicious_score = model.threshold.value + 2 * model.threshold.impostor_std
    pseudo_score = evidence.pseudo_impostor_score
    if pseudo_score is not None and pseudo_score > suspicious_score:
        notes.append("a channel, noise or other sound that outweighs the voice")
    if test.seconds < _SHORT_SPEECH_SECONDS:
        notes.append(f"less than {_SHORT_SPEECH_SECONDS:g} s of speech")
    return notes


def _encode_pseudo_impostor(model: TrainedModel, samples: Array, default: Any) -> Any:
    """Return the pseudo-impostor's representation, or `default` if it holds no speech."""
    assert model.input_spec.sample_rate
    segments = detect_speech(samples, model.input_spec.sample_rate)
    if not len(segments):
        return default
    utterance = create_utterance(create_pseudo_impostor(samples, segments), model.input_spec, "")
    if utterance.is_voiced is not None and not utterance.is_voiced.any():
        return default
    return model.system.encode_utterances([utterance])[0]
