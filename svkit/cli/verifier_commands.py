"""svkit train, enroll, verify, identify, speakers and remove."""

import logging
import sys
from pathlib import Path
from typing import Annotated

import msgspec
from cyclopts import Parameter

from svkit.cli.options import (
    DEFAULT_AUDIO_OPTIONS,
    AudioOption,
    ConfigOption,
    DeviceOption,
    ExtractorOption,
    Flag,
    JobCountOption,
)
from svkit.config import Channel
from svkit.errors import InputError, escape_control_characters
from svkit.verifier.explanations import format_explanation

logger = logging.getLogger("svkit")

JsonOption = Annotated[bool, Parameter(name="--json", negative=(), help="Print JSON.")]
ChannelOption = Annotated[
    Channel | None,
    Parameter(help="The channel to read, from 0, or mix, where a file's channels differ."),
]
ThresholdOption = Annotated[
    float | None,
    Parameter(
        help="A fixed threshold instead of the verifier's rule. It holds no FA when the enrollment"
        " and the recording share a channel or noise that the training speech lacks.",
    ),
]


def train(
    training_directory: Annotated[Path, Parameter(name="SPEECH")],
    output_directory: Annotated[Path, Parameter(name="FOLDER")],
    /,
    *,
    system: str | None = None,
    extractor_name: ExtractorOption = None,
    device: DeviceOption = None,
    fa: float | None = None,
    config_paths: ConfigOption = (),
    job_count: JobCountOption = None,
    audio_options: AudioOption = DEFAULT_AUDIO_OPTIONS,
) -> None:
    """Train a system and set its threshold on held-out speakers.

    Args:
        training_directory: A data directory, or a directory with one subdirectory of audio for
            each of 5 or more speakers.
        output_directory: The verifier directory to write.
        system: default; accurate, at about four times the cost; or neural, a pretrained network.
        fa: The target false acceptance rate, in percent. Default: 1.
    """
    from svkit.verifier import training

    verifier = training.train(
        training_directory,
        output_directory,
        system=system,
        extractor=extractor_name,
        device=device,
        fa_percent=fa,
        config=config_paths,
        nj=job_count,
        audio=audio_options,
    )
    print(verifier)


def enroll(
    system: Path,
    speaker: str,
    audio: list[str],
    /,
    *,
    replace: Flag = False,
    channel: ChannelOption = None,
    print_json: JsonOption = False,
) -> None:
    """Add a speaker, or more speech to one.

    Args:
        system: The verifier directory.
        speaker: Any name. Put -- before one that starts with a hyphen.
        audio: The recordings, which are not kept; - reads standard input.
        replace: Discard the speaker's previous enrollment.
    """
    from svkit.verifier.api import Verifier

    result = Verifier(system, channel=channel).enroll(
        speaker, *map(resolve_audio_argument, audio), replace=replace
    )
    for warning in result.warnings:
        logger.warning("warning: %s", warning)
    if print_json:
        print_as_json(result)
    else:
        noun = "recording" if result.recordings == 1 else "recordings"
        print(
            f"enrolled {escape_control_characters(speaker)}:"
            f" {result.seconds:.1f} s of speech in {result.recordings} {noun}"
        )


def verify(
    system: Path,
    speaker: str,
    audio: str,
    /,
    *,
    threshold: ThresholdOption = None,
    channel: ChannelOption = None,
    print_json: JsonOption = False,
) -> int:
    """Verify a claimed speaker. Exit status: 0 accept, 1 reject, 2 no decision or error.

    Args:
        system: The verifier directory.
        speaker: The claimed name.
        audio: The recording; - reads standard input.
    """
    from svkit.verifier.api import Verifier

    result = Verifier(system, channel=channel).verify(
        speaker, resolve_audio_argument(audio), threshold=threshold
    )
    decision = "accept" if result.accepted else "reject"
    if print_json:
        print_as_json({"decision": decision, **vars(result)})
    else:
        print(
            f"{decision}: score {result.score:.2f}, threshold {result.threshold:.2f},"
            f" {result.speech_seconds:.1f} s of speech"
        )
        print(format_explanation(result.rule, result.reference_count, result.audio_notes))
    return 0 if result.accepted else 1


def identify(
    system: Path,
    audio: str,
    /,
    *,
    threshold: ThresholdOption = None,
    top: int = 5,
    channel: ChannelOption = None,
    print_json: JsonOption = False,
) -> int:
    """Name a recording's speaker. Exit status: 0 named, 1 nobody, 2 no decision or error.

    Args:
        system: The verifier directory.
        audio: The recording; - reads standard input.
        top: The number of speakers to rank.
    """
    from svkit.verifier.api import Verifier

    result = Verifier(system, channel=channel).identify(
        resolve_audio_argument(audio), top=top, threshold=threshold
    )
    if print_json:
        ranking = [{"speaker": name, "score": score} for name, score in result.ranking]
        print_as_json(vars(result) | {"ranking": ranking})
    else:
        best_name = "nobody" if result.speaker is None else result.speaker
        print(
            f"{escape_control_characters(best_name)}: threshold {result.threshold:.2f},"
            f" {result.speech_seconds:.1f} s of speech"
        )
        for name, score in result.ranking:
            print(f"{score:8.2f}  {escape_control_characters(name)}")
        print(format_explanation(result.rule, result.reference_count, result.audio_notes))
    return 1 if result.speaker is None else 0


def speakers(system: Path, /, *, print_json: JsonOption = False) -> None:
    """List the enrolled speakers: seconds of speech, recording count and name.

    Args:
        system: The verifier directory.
    """
    from svkit.verifier.api import Verifier

    enrollments = Verifier(system).speakers()
    if print_json:
        print_as_json(enrollments)
        return
    for enrollment in enrollments:
        name = escape_control_characters(enrollment.speaker)
        print(f"{enrollment.seconds:7.1f} s {enrollment.recordings:4}  {name}")
    if not enrollments:
        print("nobody is enrolled")


def remove(system: Path, speaker: str, /) -> None:
    """Erase a speaker's voiceprint and embeddings.

    Args:
        system: The verifier directory.
        speaker: The name.
    """
    from svkit.verifier.api import Verifier

    Verifier(system).remove(speaker)
    print(f"removed {escape_control_characters(speaker)}")


def resolve_audio_argument(argument: str) -> str | bytes:
    if argument != "-":
        return argument
    if sys.stdin is None or sys.stdin.isatty():
        raise InputError("- reads audio from standard input, and nothing is piped to it")
    return sys.stdin.buffer.read()


def print_as_json(value: object) -> None:
    print(msgspec.json.encode(value).decode())
