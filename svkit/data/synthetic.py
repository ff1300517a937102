"""Synthetic speakers, for recipes that run without a corpus."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from svkit.arrays import create_rng
from svkit.features.synthesis import SAMPLE_RATE, Voice, synthesize_utterance
from svkit.io.audio import write_audio

SYNTHETIC_CORPUS_LABEL = "synthetic voices, not speech"

_SYLLABLE_INVENTORY_SIZE = 1000


class SyntheticPrompt(NamedTuple):
    """One text that every speaker says. `relative_path` is within the speaker's directory."""

    relative_path: str
    syllable_count: int
    dialect: int = 0


class SyntheticSpeaker(NamedTuple):
    speaker_id: str
    is_female: bool


def write_speaker_audio(
    output_directory: Path, prompts: Sequence[SyntheticPrompt], seed: int, speaker: SyntheticSpeaker
) -> None:
    """Write one WAV file per prompt under output_directory/SPEAKER_ID."""
    voice_rng = create_rng("voice", seed, speaker.speaker_id)
    voice = Voice.generate(voice_rng, is_female=speaker.is_female)
    for prompt in prompts:
        text_rng = create_rng("text", seed, prompt.relative_path)
        syllable_ids = text_rng.integers(_SYLLABLE_INVENTORY_SIZE, size=prompt.syllable_count)
        samples = synthesize_utterance(voice, syllable_ids, prompt.dialect, voice_rng)
        output_path = output_directory / speaker.speaker_id / prompt.relative_path
        write_audio(output_path, samples, SAMPLE_RATE)
