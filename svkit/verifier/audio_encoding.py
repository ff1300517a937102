"""Encoding one recording for the verifier, and checking that it contains speech."""

import os
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from svkit.arrays import Array
from svkit.config import Channel
from svkit.data.audio_input import Audio, iter_utterance_parts, open_audio_parts, resample_for_model
from svkit.errors import InvalidAudioError, NoDecision, quote_text
from svkit.systems.trained_model import TrainedModel
from svkit.workflows.enrollment import EncodedRecording, encode_recordings

MIN_SPEECH_SECONDS = 0.15  # About one syllable.


class EncodedAudio(NamedTuple):
    """`samples` are at the model's rate. Of a long recording, they are an excerpt of each part."""

    recording: EncodedRecording
    samples: Array


def encode_audio(
    model: TrainedModel, audio: Audio, channel: Channel | None, display_name: str
) -> EncodedAudio:
    """Read and encode a recording, a part at a time. `display_name` names an array in messages."""
    if isinstance(audio, str | os.PathLike):
        display_name = os.fspath(audio)
    excerpts = []

    def iter_sample_parts() -> Iterator[Array]:
        with open_audio_parts(audio, channel) as (waveforms, part_count):
            for waveform in waveforms:
                samples = resample_for_model(waveform, model.input_spec)
                excerpts.append(samples[: len(samples) // part_count].copy())
                yield samples

    try:
        utterances = iter_utterance_parts(iter_sample_parts(), model.input_spec, display_name)
        recordings = encode_recordings(model, (part for part in utterances if part.seconds))
    except InvalidAudioError as error:
        if display_name not in error.message:
            error.path = display_name
        raise
    speech_seconds = recordings[0].seconds if recordings else 0
    if speech_seconds < MIN_SPEECH_SECONDS:
        amount = f"only {speech_seconds:.2f} s of speech" if speech_seconds else "no speech"
        message = f"no decision: {amount} was found, and the minimum is {MIN_SPEECH_SECONDS} s"
        raise NoDecision(message, display_name)
    return EncodedAudio(recordings[0], np.concatenate(excerpts))


def format_no_speech_warning(display_name: str) -> str:
    return f"skipped {quote_text(display_name)}, which holds no speech"
