"""The interface for the Python scripts in a recipe's local/ directory.

This module has what a script needs to be a command, and imports no numerical library, so that
--help is fast. `svkit.recipe.corpus` prepares corpora and `svkit.recipe.report` writes reports;
import those inside the command's function. docs/recipe-reference.md describes every name.
"""

from svkit.cli import run
from svkit.cli.options import DEFAULT_AUDIO_OPTIONS, AudioOption, ConfigOption, JobCountOption
from svkit.config import AudioOptions, Settings
from svkit.errors import InputError, quote_text, raise_combined_errors
from svkit.workflows.settings import load_settings

__all__ = [
    "DEFAULT_AUDIO_OPTIONS",
    "AudioOption",
    "AudioOptions",
    "ConfigOption",
    "InputError",
    "JobCountOption",
    "Settings",
    "load_settings",
    "quote_text",
    "raise_combined_errors",
    "run",
]
