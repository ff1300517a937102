"""Loading the settings that a command was given."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from svkit.config import Settings
from svkit.errors import InputError
from svkit.io.config_file import read_settings
from svkit.systems.registry import SYSTEMS, get_system_spec


class SettingOverride(NamedTuple):
    """A command-line value for a setting such as "ubm.components"; None if it was not given."""

    option_name: str
    key: str
    value: object


def apply_overrides(settings: Settings, overrides: Sequence[SettingOverride]) -> Settings:
    """Return the settings with the given values, which must be in their settings' ranges."""
    for option_name, key, value in overrides:
        if value is None:
            continue
        sections = msgspec.to_builtins(settings)
        section_name, field_name = key.split(".")
        sections[section_name][field_name] = value
        try:
            settings = msgspec.convert(sections, Settings)
        except msgspec.ValidationError as error:
            cause = str(error).partition(" - at ")[0]
            raise InputError(f"{option_name} cannot be {value}: {cause}") from None
    return settings


def load_settings(
    config_paths: Sequence[Path],
    system_name: str | None = None,
    *,
    defaults: Settings | None = None,
) -> Settings:
    """Read settings files over the defaults. `system_name` overrides the `system` setting."""
    settings = read_settings(
        config_paths, allowed_values={"system": list(SYSTEMS)}, defaults=defaults
    )
    if system_name is None:
        return settings
    get_system_spec(system_name)  # Rejects an unknown name.
    return replace(settings, system=system_name)
