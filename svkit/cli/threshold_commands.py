"""svkit add-cohort and set-threshold."""

import logging
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from svkit.cli.options import Flag
from svkit.cli.verifier_commands import ChannelOption

logger = logging.getLogger("svkit")


def add_cohort(
    system: Path,
    audio: Annotated[list[Path], Parameter(name="AUDIO_OR_DIR")],
    /,
    *,
    replace: Flag = False,
    audio_root: Path | None = None,
    channel: ChannelOption = None,
) -> None:
    """Add unlabeled recordings of other people, as references for the thresholds.

    Args:
        system: The verifier directory.
        audio: Recordings made like the enrollments, directories of them, or data directories.
        replace: Discard the previous cohort.
        audio_root: The base of relative paths in a data directory's wav.scp.
    """
    from svkit.verifier.api import Verifier

    result = Verifier(system, channel=channel).add_cohort(
        *audio, replace=replace, audio_root=audio_root
    )
    for warning in result.warnings:
        logger.warning("warning: %s", warning)
    print(
        f"added {result.added_recordings} recordings;"
        f" the cohort has {result.reference_count} references"
    )


def set_threshold(system: Path, /, *, fa: float) -> None:
    """Change the target false acceptance rate, keeping the enrollments.

    Args:
        system: The verifier directory.
        fa: The target false acceptance rate, in percent.
    """
    from svkit.verifier.api import Verifier

    verifier = Verifier(system)
    verifier.set_threshold(fa_percent=fa)
    print(verifier)
