"""How many of the protocols' utterances the speech detector finds speech in."""

from benchmarks.harness import (
    DEFAULT_WORK_DIRECTORY,
    PROTOCOL_PARTS,
    AudioRootArgument,
    WorkOption,
    print_table,
)
from benchmarks.protocols import DEVELOPMENT_PROTOCOLS, build_protocol
from svkit.cli import run
from svkit.config import AudioOptions
from svkit.data.audio_segments import Waveform, decode_segments, locate_audio_segments
from svkit.data.data_dir import DataDir
from svkit.data.data_dir_reading import read_data_dir
from svkit.features.speech_detection import detect_speech, measure_speech_duration
from svkit.verifier.audio_encoding import MIN_SPEECH_SECONDS


def count_non_speech_utterances(data_dir: DataDir) -> int:
    """Return the number of utterances in which the verifier finds too little speech."""
    count = 0
    audio_segments = locate_audio_segments(data_dir, AudioOptions())
    for _, waveform in decode_segments(list(audio_segments.values())):
        assert isinstance(waveform, Waveform), waveform
        segments = detect_speech(waveform.samples, waveform.sample_rate)
        if measure_speech_duration(segments, waveform.sample_rate) < MIN_SPEECH_SECONDS:
            count += 1
    return count


def measure_speech_detection(
    audio_root: AudioRootArgument, /, *, work_directory: WorkOption = DEFAULT_WORK_DIRECTORY
) -> None:
    """Print each development protocol's number of utterances, and of those without speech."""
    rows = []
    for name in DEVELOPMENT_PROTOCOLS:
        directory = build_protocol(name, audio_root, work_directory)
        data_dirs = [read_data_dir(directory / part) for part in PROTOCOL_PARTS]
        utterance_count = sum(len(data_dir.utt2spk) for data_dir in data_dirs)
        rows.append([name, utterance_count, sum(map(count_non_speech_utterances, data_dirs))])
    print_table(["Protocol", "Utterances", "Without speech"], rows)


if __name__ == "__main__":
    run(measure_speech_detection)
