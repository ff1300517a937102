"""Why an utterance is unusable, and how that is reported."""

import enum
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from svkit.config import AudioOptions
from svkit.data.data_dir import SKIPPED_TABLE, DataDir
from svkit.errors import InputError, quote_text, raise_combined_errors

_MAX_ERRORS_IF_ALL_UNUSABLE = 10
_SKIP_ADVICE = "Fix these, or give --skip-bad to leave them out and count them."


class UnusableKind(enum.StrEnum):
    UNREADABLE = enum.auto()
    INVALID_SEGMENT = enum.auto()
    TOO_SHORT = enum.auto()
    SILENT = enum.auto()
    LOW_SAMPLE_RATE = enum.auto()
    PREVIOUSLY_SKIPPED = enum.auto()


@dataclass(frozen=True)
class UnusableReason:
    """The `kind` is for control flow, and the `message` for the user."""

    kind: UnusableKind
    message: str


TOO_SHORT = UnusableReason(UnusableKind.TOO_SHORT, "the utterance is shorter than one frame")
SILENT = UnusableReason(UnusableKind.SILENT, "the utterance is silent: the VAD keeps no frame")
NO_SPEECH = UnusableReason(UnusableKind.SILENT, "no speech was found")

# These concern one segment. The other kinds concern its whole recording.
_SEGMENT_KINDS = {UnusableKind.INVALID_SEGMENT, UnusableKind.TOO_SHORT, UnusableKind.SILENT}


class UnusableUtterancesError(InputError):
    """Some utterances are unusable, and --skip-bad would omit them.

    Attributes:
        errors: One error per unusable recording or segment. There is at least one.
    """

    def __init__(self, errors: Sequence[InputError]) -> None:
        first_error, *other_errors = errors
        lines = [first_error.message, *map(str, other_errors), f"  {_SKIP_ADVICE}"]
        super().__init__("\n".join(lines), first_error.path, first_error.line)
        self.errors = errors


def create_low_sample_rate_reason(sample_rate: int, model_sample_rate: int) -> UnusableReason:
    message = f"the audio is sampled at {sample_rate} Hz, below the model's {model_sample_rate} Hz"
    return UnusableReason(UnusableKind.LOW_SAMPLE_RATE, message)


def get_skipped_reasons(data_dir: DataDir) -> dict[str, UnusableReason]:
    """Return the utterances that feature extraction listed in the `skipped` table."""
    return {
        utterance_id: UnusableReason(UnusableKind.PREVIOUSLY_SKIPPED, message)
        for utterance_id, message in data_dir.tables.get(SKIPPED_TABLE, {}).items()
    }


def locate_errors(data_dir: DataDir, reasons: Mapping[str, UnusableReason]) -> list[InputError]:
    """Return an error, with its file and line, for each table entry that `reasons` concern."""
    errors: dict[str, InputError] = {}
    for utterance_id, reason in sorted(reasons.items()):
        if "wav.scp" not in data_dir.tables:
            table_name, key = data_dir.archive_table_name, utterance_id
        elif "segments" in data_dir.tables and reason.kind in _SEGMENT_KINDS:
            table_name, key = "segments", utterance_id
        else:
            table_name, key = "wav.scp", data_dir.get_recording_id(utterance_id)
        if key not in errors:
            message = f"{quote_text(key)}: {reason.message}"
            errors[key] = data_dir.create_error(table_name, key, message)
    return list(errors.values())


def check_unusable_utterances(
    data_dir: DataDir, reasons: Mapping[str, UnusableReason], audio_options: AudioOptions
) -> None:
    """Raise an error that lists the unusable utterances, unless `skip_bad` allows omitting them."""
    if not reasons:
        return
    if len(reasons) == len(data_dir.utt2spk):
        errors = locate_errors(data_dir, reasons)[:_MAX_ERRORS_IF_ALL_UNUSABLE]
        raise_combined_errors(errors, f"None of the {len(reasons)} utterances is usable.")
    if not audio_options.skip_bad:
        raise UnusableUtterancesError(locate_errors(data_dir, reasons))
