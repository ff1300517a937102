"""Kaldi's .conf files: one --option=value line each, for features and for the VAD."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from svkit.config import FeatureConfig, Settings, VadConfig
from svkit.errors import InputError, quote_text

_FIRST_OPTION = re.compile(r"(?:\s*#.*\n)*\s*--[a-zA-Z]")
_OPTION = re.compile(r"--(?P<name>[\w-]+)(?:\s*=\s*(?P<value>\S+))?")
_BOOLEAN_BY_TEXT = {"true": True, "t": True, "1": True, "false": False, "f": False, "0": False}

# Options that svkit lacks are accepted with Kaldi's default value, which is svkit's behavior.
_FIXED_VALUES: dict[str, bool | float] = {
    "channel": -1,
    "energy_floor": 0,
    "htk_compat": False,
    "min_duration": 0,
    "raw_energy": True,
    "remove_dc_offset": True,
    "round_to_power_of_two": True,
    "subtract_mean": False,
    "use_log_fbank": True,
    "use_power": True,
    "vtln_warp": 1,
}
# These affect no feature value. Audio at a higher rate is always resampled, and audio at a lower
# rate is always reported.
_IGNORED_OPTIONS = {"allow_downsample", "allow_upsample", "vtln_low", "vtln_high"}


class _Setting(NamedTuple):
    section_name: str
    field: msgspec.structs.FieldInfo


def is_kaldi_config(text: str) -> bool:
    """Return whether the first line that is not a comment is an option."""
    return bool(_FIRST_OPTION.match(text))


def apply_kaldi_config(settings: Settings, text: str, path: Path) -> Settings:
    """Return `settings` with the options in `text`. As in Kaldi, the last repetition counts."""
    settings_by_option = _list_settings_by_option()
    sections = {
        name: msgspec.structs.asdict(getattr(settings, name)) for name in ("features", "vad")
    }
    for line_number, name, value in _iter_options(text, path):
        option = f"--{name.replace('_', '-')}"
        try:
            if name in settings_by_option:
                section_name, field = settings_by_option[name]
                sections[section_name][field.name] = _convert_value(value, field.type)
            elif name in _FIXED_VALUES:
                _check_fixed_value(value, _FIXED_VALUES[name])
            elif name not in _IGNORED_OPTIONS:
                raise InputError(f"the option {option} is not supported", path, line_number)
        except ValueError as error:
            message = f"{option} cannot be {quote_text(value)}: {error}"
            raise InputError(message, path, line_number) from None
    try:
        features, vad = FeatureConfig(**sections["features"]), VadConfig(**sections["vad"])
    except ValueError as error:  # The options are inconsistent with each other.
        raise InputError(str(error), path) from None
    return msgspec.structs.replace(settings, features=features, vad=vad)


def list_kaldi_config_keys(text: str, path: Path) -> dict[str, object]:
    """Return the dotted key and the value of each option that has a setting."""
    settings_by_option = _list_settings_by_option()
    values: dict[str, object] = {}
    for _, name, value in _iter_options(text, path):
        if setting := settings_by_option.get(name):
            values[f"{setting.section_name}.{setting.field.name}"] = value
    return values


def _list_settings_by_option() -> dict[str, _Setting]:
    feature_fields = msgspec.structs.fields(FeatureConfig)
    vad_fields = msgspec.structs.fields(VadConfig)
    settings = {field.name: _Setting("features", field) for field in feature_fields}
    return settings | {f"vad_{field.name}": _Setting("vad", field) for field in vad_fields}


def _iter_options(text: str, path: Path) -> Iterator[tuple[int, str, str]]:
    """Yield each option's line number, name and value. A bare option has the value "true"."""
    for line_number, line in enumerate(text.split("\n"), start=1):
        content = line.partition("#")[0].strip()
        if not content:
            continue
        match = _OPTION.fullmatch(content)
        if not match:
            message = f"expected one --option=value, found {quote_text(content)}"
            raise InputError(message, path, line_number)
        yield line_number, match["name"].lower().replace("-", "_"), match["value"] or "true"


def _convert_value(text: str, field_type: Any) -> object:
    value = _BOOLEAN_BY_TEXT.get(text.lower(), text) if field_type is bool else text
    # msgspec reads numbers as JSON does, which requires a digit before the decimal point.
    if isinstance(value, str):
        value = re.sub(r"^(-?)\.", r"\g<1>0.", value)
    return msgspec.convert(value, field_type, strict=False)


def _check_fixed_value(text: str, expected: bool | float) -> None:
    if _convert_value(text, bool if isinstance(expected, bool) else float) != expected:
        raise ValueError(f"only {str(expected).lower()} is supported")
