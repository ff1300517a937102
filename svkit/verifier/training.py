"""Training a verifier from Python."""

import os
from collections.abc import Sequence
from pathlib import Path

from svkit.config import AudioOptions, Device
from svkit.verifier.api import Verifier
from svkit.workflows.verifier_training import train_verifier


def train(
    speech: str | os.PathLike[str],
    folder: str | os.PathLike[str],
    *,
    system: str | None = None,
    extractor: str | os.PathLike[str] | None = None,
    device: Device | None = None,
    fa_percent: float | None = None,
    config: Sequence[str | os.PathLike[str]] = (),
    nj: int | None = None,
    audio: AudioOptions | None = None,
) -> Verifier:
    """Train a system, set its threshold on held-out speakers, and open it.

    Args:
        speech: A data directory, or a directory with one subdirectory of audio for each speaker.
        folder: The output directory, which must be new or empty. Only its owner can read it.
        system: default; accurate, at about four times the cost; or neural, a pretrained network.
        extractor: For neural: campplus, an ONNX file, or hf:OWNER/REPOSITORY[@REVISION]/FILE.
        device: For neural: cpu or cuda.
        fa_percent: The target false acceptance rate, in percent. Default: 1.
        config: YAML settings files.
        nj: The maximum number of worker processes. Default: one per core.
        audio: How to read the audio.
    """
    audio_options = audio or AudioOptions()
    train_verifier(
        Path(speech),
        Path(folder),
        system_name=system,
        extractor_name=os.fspath(extractor) if extractor else None,
        device=device,
        fa_percent=fa_percent,
        config_paths=[Path(path) for path in config],
        audio_options=audio_options,
        job_count=nj,
    )
    return Verifier(folder, channel=audio_options.channel)
