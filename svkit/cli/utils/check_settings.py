"""utils/check_settings.py"""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter


def check_settings(
    config_paths: Annotated[list[Path], Parameter(name="CONFIG")],
    /,
    *,
    used_names: Annotated[str | None, Parameter(name="--used")] = None,
    printed_key: Annotated[str | None, Parameter(name="--get")] = None,
) -> None:
    """Check settings files for unknown keys and invalid values.

    Args:
        config_paths: YAML files; a later one overrides an earlier one.
        used_names: What a recipe uses, separated by spaces: sections, keys, and system=NAME for
            all that a system is trained with. The last file's other keys are named as unused.
        printed_key: Print the value that the last file gives this key, if any.
    """
    from svkit.workflows.unused_settings import check_settings_files

    check_settings_files(config_paths, used_names, printed_key)
