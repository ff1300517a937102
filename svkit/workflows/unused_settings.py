"""Naming the settings that the user gave and that have no effect."""

import logging
import os
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from operator import attrgetter
from pathlib import Path

from svkit.config import Settings
from svkit.errors import InputError
from svkit.io.config_file import list_given_keys
from svkit.systems.registry import SYSTEMS, get_system_spec
from svkit.workflows.settings import load_settings

logger = logging.getLogger("svkit")

# Set by stages.sh. A recipe's steps share their files, so the recipe checks them once instead.
_RECIPE_VARIABLE = "SVKIT_SHARED_SETTINGS"
_RESOLVED_KEYS = ("neural.extractor",)  # A step replaces the given name with its file.

# The keys that have an effect only with certain values of other keys.
_IS_ACTIVE_BY_KEY: dict[str, Callable[[Settings], bool]] = {
    "features.num_mel_bins": lambda settings: settings.features.kind != "lpcc",
    "features.scale": lambda settings: settings.features.kind != "lpcc",
    "features.low_freq": lambda settings: settings.features.kind != "lpcc",
    "features.high_freq": lambda settings: settings.features.kind != "lpcc",
    "pipeline.delta_window": lambda settings: settings.pipeline.delta_order > 0,
    "pipeline.cmn_window": lambda settings: settings.pipeline.cmvn == "sliding",
    "pipeline.center": lambda settings: settings.pipeline.cmvn == "sliding",
    "pipeline.norm_vars": lambda settings: settings.pipeline.cmvn != "none",
    "training.fa_percent": lambda settings: settings.training.calibrate,
}


def check_settings_files(
    config_paths: Sequence[Path], used_names: str | None, printed_key: str | None
) -> None:
    """Validate the files, name the last one's unused keys, and print its value of one key."""
    settings = load_settings(config_paths)
    if used_names is not None:
        _warn_about_file(config_paths[-1], settings, used_names.split())
    if printed_key:
        print(list_given_keys(config_paths[-1]).get(printed_key, ""))


def warn_about_unused_settings(
    config_paths: Sequence[Path], settings: Settings, used_names: Sequence[str]
) -> None:
    """Name the keys of one command's files that `used_names` does not cover.

    Args:
        config_paths: The files that the command was given.
        settings: What it runs with. A key that an option or stored data overrode is unused.
        used_names: The keys and sections that it reads, and `system=NAME` if it trains one.
    """
    if os.environ.get(_RECIPE_VARIABLE):
        return
    given_settings = settings
    with suppress(InputError):  # The given values may contradict those of stored features.
        given_settings = load_settings(config_paths, defaults=settings)
    for config_path in config_paths:
        overridden_keys = [
            key
            for key in list_given_keys(config_path)
            if key not in _RESOLVED_KEYS
            and attrgetter(key)(given_settings) not in (None, attrgetter(key)(settings))
        ]
        _warn_about_file(config_path, settings, used_names, overridden_keys)


def _warn_about_file(
    config_path: Path,
    settings: Settings,
    used_names: Sequence[str],
    overridden_keys: Collection[str] = (),
) -> None:
    system_names = [name for name in SYSTEMS if f"system={name}" in used_names]
    used_keys = set(used_names).union(*map(_list_system_keys, system_names))
    unused_keys = []
    for key, value in list_given_keys(config_path).items():
        is_used = value in system_names if key == "system" else _is_used(key, settings, used_keys)
        if not is_used or key in overridden_keys:
            unused_keys.append(key)
    if unused_keys:
        context = f"with {', '.join(system_names)}" if system_names else "in this step"
        logger.warning("%s: settings unused %s: %s", config_path, context, ", ".join(unused_keys))


def _list_system_keys(system_name: str) -> list[str]:
    """Return what training reads. Stored features keep the settings that they were made with."""
    spec = get_system_spec(system_name)
    keys = ["seed", "training", *(set(spec.config_sections) - {"features"})]
    if spec.input_kind == "audio":
        keys.append("features.sample_frequency")
    return keys


def _is_used(key: str, settings: Settings, used_keys: Collection[str]) -> bool:
    section_name = key.partition(".")[0]
    if key not in used_keys and section_name not in used_keys:
        return False
    return key not in _IS_ACTIVE_BY_KEY or _IS_ACTIVE_BY_KEY[key](settings)
