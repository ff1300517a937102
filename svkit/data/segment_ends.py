"""Replacing the segment end -1, which Kaldi's validator rejects, with the recording's duration."""

import logging

from svkit.config import AudioOptions
from svkit.data.audio_segments import get_audio_root
from svkit.data.data_dir import DataDir, Seconds
from svkit.errors import InputError, format_id_list
from svkit.io.audio import Recording
from svkit.io.wav_scp import parse_audio_source

logger = logging.getLogger("svkit")


def resolve_segment_ends(data_dir: DataDir, audio_options: AudioOptions) -> DataDir:
    """Return a copy with real ends. An end stays -1, with a warning, if its audio is unreadable."""
    segments = dict(data_dir.tables.get("segments", {}))
    utt2dur = data_dir.tables.get("utt2dur", {})
    durations: dict[str, Seconds | None] = {}
    unresolved_ids = []
    for utterance_id, value in segments.items():
        if not value.split()[2].startswith("-"):
            continue
        segment = data_dir.get_segment(utterance_id)
        end: Seconds | None
        if utterance_id in utt2dur:
            end = segment.start + float(utt2dur[utterance_id])
        else:
            if segment.recording_id not in durations:
                duration = _measure_recording(data_dir, segment.recording_id, audio_options)
                durations[segment.recording_id] = duration
            end = durations[segment.recording_id]
        if end is not None and end > segment.start:
            segments[utterance_id] = str(segment._replace(end=end))
        else:
            unresolved_ids.append(utterance_id)
    if unresolved_ids:
        logger.warning(
            "warning: %d segments keep the end -1, which Kaldi rejects, because their duration is"
            " unknown: %s. Run get_utt2dur.py and then fix_data_dir.py.",
            len(unresolved_ids),
            format_id_list(unresolved_ids),
        )
    return data_dir.replace_tables({"segments": segments}) if segments else data_dir


def _measure_recording(
    data_dir: DataDir, recording_id: str, audio_options: AudioOptions
) -> Seconds | None:
    value = data_dir.tables.get("wav.scp", {}).get(recording_id)
    if value is None:
        return None
    audio_root = get_audio_root(audio_options)
    try:
        source = parse_audio_source(value, audio_root, allow_commands=audio_options.allow_commands)
        with Recording(source) as recording:
            return recording.sample_count / recording.sample_rate
    except InputError:
        return None
