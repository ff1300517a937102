"""The JSON file that train_calibration.py writes and apply_calibration.py reads."""

from pathlib import Path

import msgspec

from svkit.errors import InputError, ModelFormatError
from svkit.io.text import read_text
from svkit.models.duration_calibration import DurationTerms

FORMAT_VERSION = 2
SCORES_ONLY_FORMAT_VERSION = 1  # Still written for a calibration without duration terms.


class CalibrationFile(msgspec.Struct):
    """A linear calibration: llr = offset + the sum of weights[i] * (score of system i).

    `model_ids` and `test_ids` identify the training trials, to which it must not be applied.
    """

    weights: list[float] = msgspec.field(name="weights")
    offset: float = msgspec.field(name="offset")
    model_ids: list[str] = msgspec.field(name="models")
    test_ids: list[str] = msgspec.field(name="tests")
    format_version: int = msgspec.field(name="format", default=SCORES_ONLY_FORMAT_VERSION)
    duration_terms: DurationTerms | msgspec.UnsetType = msgspec.field(
        name="durations", default=msgspec.UNSET
    )


def write_calibration_file(path: Path, calibration_file: CalibrationFile) -> None:
    """Write a calibration as JSON."""
    path.write_bytes(msgspec.json.encode(calibration_file))


def read_calibration_file(path: Path) -> CalibrationFile:
    """Read a calibration, rejecting a format that is newer than this release."""
    try:
        calibration_file = msgspec.json.decode(read_text(path), type=CalibrationFile)
    except msgspec.DecodeError as error:
        raise InputError(f"this is not a calibration file: {error}", path) from None
    if calibration_file.format_version > FORMAT_VERSION:
        raise ModelFormatError(
            f"this file has format {calibration_file.format_version}, from a newer svkit;"
            f" this release reads formats up to {FORMAT_VERSION}; upgrade svkit",
            path,
        )
    return calibration_file
