"""Verification with a pretrained network and no training speech."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from svkit.config import DEFAULT_EXTRACTOR, Channel, Device
from svkit.data.audio_input import Audio
from svkit.errors import NoDecision
from svkit.models.decision_rule import ClaimThreshold
from svkit.systems.trained_model import TrainedModel
from svkit.verifier.api import Verifier
from svkit.verifier.audio_encoding import EncodedAudio, encode_audio
from svkit.workflows import decisions
from svkit.workflows.enrollment import EncodedRecording, add_recordings
from svkit.workflows.pretrained_model import create_calibrated_model, write_pretrained_verifier
from svkit.workflows.verifier_training import require_new_directory


@dataclass(frozen=True)
class Comparison:
    """Two recordings have the same speaker if their score is above the threshold."""

    accepted: bool
    score: float
    threshold: float
    speech_seconds: tuple[float, float]

    def __bool__(self) -> bool:
        return self.accepted


def init(
    folder: str | os.PathLike[str],
    *,
    extractor: str | os.PathLike[str] = DEFAULT_EXTRACTOR,
    channel: Channel | None = None,
) -> Verifier:
    """Create a verifier from a pretrained network, and open it. The directory works offline.

    Args:
        folder: The output directory, which must be new or empty. Only its owner can read it.
        extractor: campplus, which is downloaded once, or a local copy of it.
        channel: The channel to read, from 0, or "mix", where a recording's channels differ.
    """
    require_new_directory(Path(folder))
    write_pretrained_verifier(create_calibrated_model(os.fspath(extractor)), Path(folder))
    return Verifier(folder, channel=channel)


def compare(
    first: Audio,
    second: Audio,
    *,
    extractor: str | os.PathLike[str] = DEFAULT_EXTRACTOR,
    device: Device | None = None,
    channel: Channel | None = None,
) -> Comparison:
    """Decide whether two recordings have the same speaker. Their order does not matter.

    Args:
        first: Audio in any form that `Verifier` takes.
        second: The same.
        extractor: campplus, which is downloaded once, or a local copy of it.
        device: cpu or cuda.
        channel: The channel to read, from 0, or "mix", where a recording's channels differ.
    """
    model = create_calibrated_model(os.fspath(extractor), device)
    first_audio = encode_audio(model, first, channel, "recording 1")
    second_audio = encode_audio(model, second, channel, "recording 2")
    score, forward_threshold = _score_claim(model, first_audio.recording, second_audio)
    _, backward_threshold = _score_claim(model, second_audio.recording, first_audio)
    threshold = max(forward_threshold.value, backward_threshold.value)
    is_reliable = forward_threshold.is_reliable and backward_threshold.is_reliable
    if not is_reliable and score > model.create_decision_rule().trained_threshold:
        raise NoDecision(
            "no decision: these recordings share an unusual channel or noise, so two speakers"
            " could score as high\n  Use `svkit init`, and add recordings of other people in this"
            " condition with `svkit add-cohort`."
        )
    speech_seconds = first_audio.recording.seconds, second_audio.recording.seconds
    return Comparison(is_reliable and score > threshold, score, threshold, speech_seconds)


def _score_claim(
    model: TrainedModel, enrollment: EncodedRecording, test_audio: EncodedAudio
) -> tuple[float, ClaimThreshold]:
    """Return the score and the threshold of `test_audio`, with only `enrollment` enrolled."""
    speaker, _ = add_recordings(model, enrollment.utterance_id, [enrollment])
    gallery = decisions.create_gallery(model, [speaker])
    test = decisions.create_test(model, test_audio.recording, test_audio.samples)
    scores = decisions.score_gallery(model, gallery, test)
    no_references = np.empty(0, int)
    evidence = decisions.collect_evidence(gallery, test, scores, 0, no_references)
    return float(scores.test[0]), model.create_decision_rule().compute_threshold(evidence)
