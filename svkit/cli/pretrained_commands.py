"""svkit init and compare."""

from pathlib import Path

from svkit.cli.options import DeviceOption, ExtractorOption
from svkit.cli.verifier_commands import (
    ChannelOption,
    JsonOption,
    print_as_json,
    resolve_audio_argument,
)
from svkit.config import DEFAULT_EXTRACTOR


def init(system: Path, /, *, extractor_name: ExtractorOption = None) -> None:
    """Create a verifier from a pretrained network, without training speech.

    Args:
        system: The verifier directory to write. It holds the network, and works offline.
    """
    from svkit.verifier import pretrained

    print(pretrained.init(system, extractor=extractor_name or DEFAULT_EXTRACTOR))


def compare(
    first: str,
    second: str,
    /,
    *,
    extractor_name: ExtractorOption = None,
    device: DeviceOption = None,
    channel: ChannelOption = None,
    print_json: JsonOption = False,
) -> int:
    """Compare two recordings. Exit status: 0 same speaker, 1 different, 2 no decision or error.

    Args:
        first: A recording, or - for standard input.
        second: Another recording.
    """
    from svkit.verifier import pretrained

    extractor = extractor_name or DEFAULT_EXTRACTOR
    result = pretrained.compare(
        resolve_audio_argument(first),
        resolve_audio_argument(second),
        extractor=extractor,
        device=device,
        channel=channel,
    )
    if print_json:
        print_as_json({"decision": "accept" if result else "reject", **vars(result)})
    else:
        first_seconds, second_seconds = result.speech_seconds
        print(
            f"{'same speaker' if result else 'different speakers'}: score {result.score:.2f},"
            f" threshold {result.threshold:.2f},"
            f" {first_seconds:.1f} s and {second_seconds:.1f} s of speech"
        )
    return 0 if result else 1
