"""Selecting turns from the telephone calls of the Gridspace-Stanford Harper Valley corpus."""

import json
import re
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile

_MIN_TURN_MILLISECONDS = 2000
_MAX_TURN_MILLISECONDS = 4000
_MIN_WORD_COUNT = 4
_ENROLLMENT_TURN_COUNT = 4
_MIN_TEST_TURN_COUNT, _MAX_TEST_TURN_COUNT = 5, 30
_MIN_BACKGROUND_TURN_COUNT, _MAX_BACKGROUND_TURN_COUNT = 8, 40
_MIN_BACKGROUND_RMS = 5e-4
_SAMPLE_RATE = 8000


class Turn(NamedTuple):
    """One speaker's turn. `session` names the day of the call."""

    utterance_id: str
    recording_id: str
    speaker: str
    session: str
    audio_path: Path
    start_seconds: float
    end_seconds: float


def split_turns(corpus_directory: Path) -> tuple[list[Turn], list[Turn], list[Turn]]:
    """Return the background, enrollment and test turns. Tests are from other days."""
    background: list[Turn] = []
    enrollment: list[Turn] = []
    test: list[Turn] = []
    for turns in _read_turns_by_speaker(corpus_directory).values():
        first_day = [turn for turn in turns if turn.session == turns[0].session]
        other_days = [turn for turn in turns if turn.session != turns[0].session]
        if len(first_day) >= _ENROLLMENT_TURN_COUNT and len(other_days) >= _MIN_TEST_TURN_COUNT:
            enrollment += first_day[:_ENROLLMENT_TURN_COUNT]
            test += _select_evenly(other_days, _MAX_TEST_TURN_COUNT)
        elif len(turns) >= _MIN_BACKGROUND_TURN_COUNT:
            background += filter(_is_audible, _select_evenly(turns, _MAX_BACKGROUND_TURN_COUNT))
    return background, enrollment, test


def _read_turns_by_speaker(corpus_directory: Path) -> dict[str, list[Turn]]:
    """Return the turns that are long enough, in order of call and turn."""
    turns_by_speaker = defaultdict(list)
    for metadata_path in (corpus_directory / "metadata").glob("*.json"):
        call = json.loads(metadata_path.read_bytes())
        for entry in json.loads(
            (corpus_directory / "transcript" / metadata_path.name).read_bytes()
        ):
            words = re.sub(r"\[.*?\]|<.*?>", " ", entry["human_transcript"]).split()
            if entry["duration_ms"] < _MIN_TURN_MILLISECONDS or len(words) < _MIN_WORD_COUNT:
                continue
            role = entry["speaker_role"]
            speaker = f"hv{call[role]['speaker_id']:02d}"
            recording_id = f"{speaker}-{call['start_time_ms']}-{role}"
            start_seconds = entry["start_ms"] / 1000
            seconds = min(entry["duration_ms"], _MAX_TURN_MILLISECONDS) / 1000
            turn = Turn(
                utterance_id=f"{recording_id}-{entry['index']:03d}",
                recording_id=recording_id,
                speaker=speaker,
                session=call["session"],
                audio_path=corpus_directory / "audio" / role / f"{metadata_path.stem}.wav",
                start_seconds=start_seconds,
                end_seconds=start_seconds + seconds,
            )
            turns_by_speaker[speaker].append(turn)
    return {speaker: sorted(turns) for speaker, turns in turns_by_speaker.items()}


def _select_evenly(turns: list[Turn], max_count: int) -> list[Turn]:
    stride = max(1, len(turns) // max_count)
    return turns[::stride][:max_count]


def _is_audible(turn: Turn) -> bool:
    start, stop = (round(_SAMPLE_RATE * time) for time in (turn.start_seconds, turn.end_seconds))
    samples, _ = soundfile.read(turn.audio_path, start=start, stop=stop)
    return bool(np.sqrt(np.mean(samples**2)) >= _MIN_BACKGROUND_RMS)
