"""The verifier's identification rates on the protocols, and its latency."""

import contextlib
import functools
import itertools
import statistics
import timeit
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import soundfile

from benchmarks.harness import (
    DEFAULT_WORK_DIRECTORY,
    AudioRootArgument,
    WorkOption,
    create_empty_directory,
    measure_fastest_run,
    measure_isolated_command,
    pin_to_one_core,
    print_table,
)
from benchmarks.protocols import DEVELOPMENT_PROTOCOLS, build_protocol
from svkit.arrays import Array, create_rng
from svkit.cli import run
from svkit.config import AudioOptions
from svkit.data.audio_segments import Waveform, decode_segments, locate_audio_segments
from svkit.data.data_dir_reading import read_data_dir
from svkit.errors import NoDecision
from svkit.io.audio import FULL_SCALE, write_audio
from svkit.systems.serialization import load_model
from svkit.systems.speaker_store import STORE_FILE_NAME, open_store
from svkit.verifier.api import Verifier
from svkit.verifier.training import train

type Recording = tuple[Array, int]  # Samples and sample rate.
type RecordingsBySpeaker = dict[str, list[Recording]]

GALLERY_SIZE = 10_000
_TIMED_PROTOCOL = "speechocean762"
_TEST_SECONDS = 3
_LONG_AUDIO_SECONDS = 3 * 3600
_BATCH_RECORDING_COUNT, _BATCH_SPEAKER_COUNT = 100, 10
_RATE_COLUMNS = (
    "Tests with a decision, %",
    "Open-set rejection rate, %",
    "Identification rate, %",
    "False warning rate at enrollment, %",
)


def measure_verifier(
    audio_root: AudioRootArgument, /, *, work_directory: WorkOption = DEFAULT_WORK_DIRECTORY
) -> None:
    """Train on each background, enroll half the test speakers, and identify every test."""
    directory = create_empty_directory(work_directory / "verifier")
    rows = []
    for name in DEVELOPMENT_PROTOCOLS:
        protocol_directory = build_protocol(name, audio_root, work_directory)
        verifier = train(protocol_directory / "background", directory / name)
        enrollments = _read_recordings(protocol_directory / "enroll")
        tests = _read_recordings(protocol_directory / "test")
        speakers = list(enrollments)[::2]
        warning_rate = statistics.mean(
            _enroll_with_mismatch_warning(verifier, speaker, enrollments[speaker])
            for speaker in speakers
        )
        rates = *_measure_identification_rates(verifier, speakers, tests), warning_rate
        rows.append([name, len(speakers), *(f"{100 * rate:.1f}" for rate in rates)])
        if name == _TIMED_PROTOCOL:
            measure_speed = functools.partial(_print_timings, verifier, speakers, tests, directory)
    print_table(["Protocol", "Enrolled", *_RATE_COLUMNS], rows)
    measure_speed()


def _print_timings(
    verifier: Verifier, speakers: Sequence[str], tests: RecordingsBySpeaker, directory: Path
) -> None:
    samples, sample_rate = max(tests[speakers[0]], key=lambda recording: len(recording[0]))
    samples = samples[: _TEST_SECONDS * sample_rate]
    write_audio(directory / "test.wav", samples * FULL_SCALE, sample_rate)
    with pin_to_one_core():
        _print_batch_speedup(verifier, speakers, tests, directory)
        _print_long_audio_usage(verifier, speakers[0], samples, sample_rate, directory)
        _print_latencies(verifier, speakers[0], directory / "test.wav")


def _read_recordings(data_directory: Path) -> RecordingsBySpeaker:
    data_dir = read_data_dir(data_directory)
    recordings: RecordingsBySpeaker = {speaker: [] for speaker in data_dir.spk2utt}
    segments = locate_audio_segments(data_dir, AudioOptions())
    for segment, waveform in decode_segments(list(segments.values())):
        assert isinstance(waveform, Waveform), waveform
        speaker = data_dir.utt2spk[segment.utterance_id]
        recordings[speaker].append((waveform.samples / FULL_SCALE, waveform.sample_rate))
    return recordings


def _enroll_with_mismatch_warning(
    verifier: Verifier, speaker: str, recordings: Sequence[Recording]
) -> bool:
    """Enroll the recordings; return whether they were reported as several people's."""
    warnings = verifier.enroll(speaker, *recordings).warnings
    return any("people" in warning or "person" in warning for warning in warnings)


def _measure_identification_rates(
    verifier: Verifier, enrolled_speakers: Sequence[str], tests: RecordingsBySpeaker
) -> tuple[float, float, float]:
    """Return the rates of decisions, of open-set rejection and of correct identification."""
    has_decision, is_rejected, is_identified = [], [], []
    for speaker, recordings in tests.items():
        for result in verifier.identify_many(recordings):
            has_decision.append(not isinstance(result, NoDecision))
            if isinstance(result, NoDecision):
                continue
            if speaker in enrolled_speakers:
                is_identified.append(result.speaker == speaker)
            else:
                is_rejected.append(result.speaker is None)
    return (
        statistics.mean(has_decision),
        statistics.mean(is_rejected),
        statistics.mean(is_identified),
    )


def _print_batch_speedup(
    verifier: Verifier, speakers: Sequence[str], tests: RecordingsBySpeaker, directory: Path
) -> None:
    """Time 1,000 claims over 100 recordings, singly and as one batch."""
    recordings = itertools.islice(itertools.chain(*tests.values()), _BATCH_RECORDING_COUNT)
    paths = []
    for index, (samples, sample_rate) in enumerate(recordings):
        paths.append(directory / f"batch/{index}.wav")
        write_audio(paths[-1], samples * FULL_SCALE, sample_rate)
    claims = list(itertools.product(speakers[:_BATCH_SPEAKER_COUNT], paths))

    def verify_singly() -> None:
        for speaker, path in claims:
            with contextlib.suppress(NoDecision):
                verifier.verify(speaker, path)

    single_seconds = timeit.timeit(verify_singly, number=1)
    batch_seconds = timeit.timeit(lambda: verifier.verify_many(claims), number=1)
    print(
        f"{len(claims):,} claims over {len(paths)} recordings: verify {single_seconds:.2f} s,"
        f" verify_many {batch_seconds:.2f} s, {single_seconds / batch_seconds:.1f} times as fast"
    )


def _print_long_audio_usage(
    verifier: Verifier, speaker: str, samples: Array, sample_rate: int, directory: Path
) -> None:
    with soundfile.SoundFile(directory / "long.wav", "w", sample_rate, channels=1) as file:
        for _ in range(_LONG_AUDIO_SECONDS * sample_rate // len(samples)):
            file.write(samples)
    rows = []
    for command, name in (("verify", speaker), ("enroll", "long")):
        arguments = ["svkit", command, str(verifier.directory), name, str(directory / "long.wav")]
        rows.append([f"svkit {command}", measure_isolated_command(arguments)])
    print_table(["On three hours of audio", "Usage"], rows)
    verifier.remove("long")


def _print_latencies(verifier: Verifier, speaker: str, audio_path: Path) -> None:
    def time_command(run_count: int, script: str) -> float:
        variables = {"system": verifier.directory, "speaker": speaker}
        return measure_fastest_run(run_count, script, audio_path.parent, **variables).seconds

    imports = time_command(20, "python -c 'import numpy, soundfile'")
    verify_command = time_command(20, "svkit verify $system $speaker test.wav || test $? = 1")
    verify_call = _time_median_call(lambda: verifier.verify(speaker, audio_path))
    _fill_gallery(verifier.directory)
    names = itertools.cycle(entry.speaker for entry in verifier.speakers())
    large_verify_call = _time_median_call(lambda: verifier.verify_many([(next(names), audio_path)]))
    identify_call = _time_median_call(lambda: verifier.identify(audio_path))
    identify_command = time_command(5, "svkit identify $system test.wav || test $? = 1")
    rows = [
        ["Importing numpy and soundfile", f"{1000 * imports:.0f} ms", ""],
        [
            "svkit verify",
            f"{1000 * verify_command:.0f} ms",
            f"{verify_command / imports:.1f} times the imports",
        ],
        [
            "Verifier.verify",
            f"{1000 * verify_call:.1f} ms",
            f"{_TEST_SECONDS / verify_call:.0f} times real time",
        ],
        [
            f"Verifier.verify among {GALLERY_SIZE:,}, another claim each call",
            f"{1000 * large_verify_call:.1f} ms",
            f"{large_verify_call / verify_call:.1f} calls of verify",
        ],
        [
            f"Verifier.identify among {GALLERY_SIZE:,}",
            f"{1000 * identify_call:.1f} ms",
            f"{identify_call / verify_call:.1f} calls of verify",
        ],
        [f"svkit identify among {GALLERY_SIZE:,}", f"{1000 * identify_command:.0f} ms", ""],
    ]
    print_table([f"On {_TEST_SECONDS} s of audio", "Time", "That is"], rows)


def _time_median_call(call: Callable[[], object]) -> float:
    return statistics.median(timeit.repeat(call, number=1, repeat=200))


def _fill_gallery(verifier_directory: Path) -> None:
    """Add random voiceprints until the store holds GALLERY_SIZE speakers."""
    extractor_id = load_model(verifier_directory).extractor_id
    rng = create_rng("gallery")
    with open_store(verifier_directory / STORE_FILE_NAME, extractor_id, write=True) as store:
        speakers = list(store.iter_speakers())
        for index in range(len(speakers), GALLERY_SIZE):
            template = speakers[index % len(speakers)]
            assert template.condition is not None
            condition = template.condition + rng.normal(size=len(template.condition))
            voiceprint = np.abs(rng.normal(size=len(template.voiceprint)))
            store.put_speaker(
                template._replace(name=f"random{index}", voiceprint=voiceprint, condition=condition)
            )


if __name__ == "__main__":
    run(measure_verifier)
