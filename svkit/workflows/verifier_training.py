"""Training a self-contained verifier directory."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from svkit.config import AudioOptions, Device, Settings
from svkit.data.datasets import AudioDataset, Dataset
from svkit.data.file_discovery import build_data_dir_from_files, find_audio_files
from svkit.data.utterance import InputSpec
from svkit.errors import InputError
from svkit.runtime.task import Task
from svkit.systems.registry import SYSTEMS
from svkit.systems.serialization import save_model
from svkit.systems.speaker_store import STORE_FILE_NAME, create_store
from svkit.workflows.dataset_tasks import create_dataset_task
from svkit.workflows.model_training import train_model
from svkit.workflows.pretrained_model import list_extractor_files, resolve_extractor
from svkit.workflows.settings import load_settings
from svkit.workflows.training import open_training_dataset
from svkit.workflows.unused_settings import warn_about_unused_settings


def train_verifier(
    training_directory: Path,
    output_directory: Path,
    *,
    system_name: str | None,
    extractor_name: str | None,
    device: Device | None,
    fa_percent: float | None,
    config_paths: Sequence[Path],
    audio_options: AudioOptions,
    job_count: int | None,
) -> None:
    """Write a calibrated model and an empty speaker store into a new private directory."""
    require_new_directory(output_directory)
    settings = _load_verifier_settings(config_paths, system_name, fa_percent)
    warn_about_unused_settings(config_paths, settings, [f"system={settings.system}"])
    settings = resolve_extractor(settings, extractor_name, device)
    dataset = _open_audio(training_directory, settings, audio_options)
    # The log and the checkpoints stay in a hidden directory, where an interrupted run resumes.
    resolved_directory = output_directory.resolve()
    work_directory = resolved_directory.with_name(f".{resolved_directory.name}.training")
    work_directory.mkdir(0o700, parents=True, exist_ok=True)
    task = create_dataset_task(
        "train",
        work_directory / "system",
        dataset,
        inputs=list_extractor_files(settings),
        settings=settings,
        is_directory=True,
        job_count=job_count,
    )
    task.display_path = output_directory
    try:
        task.run(lambda: _write_verifier(task, dataset, settings), force=True)
    except InputError:
        has_checkpoints = task.scratch_directory.exists()
        if not has_checkpoints:
            shutil.rmtree(work_directory)
        raise
    task.output_path.chmod(0o700)
    task.output_path.rename(resolved_directory)
    shutil.rmtree(work_directory)


def require_new_directory(directory: Path) -> None:
    """Refuse a path that is neither absent nor an empty directory."""
    if directory.exists() and (not directory.is_dir() or any(directory.iterdir())):
        message = "this exists already and may hold speakers; name a new directory"
        raise InputError(message, directory)


def _load_verifier_settings(
    config_paths: Sequence[Path], system_name: str | None, fa_percent: float | None
) -> Settings:
    if fa_percent is not None and not 0 < fa_percent < 100:
        raise InputError(f"the FA must be between 0 and 100 %, got {fa_percent}")
    settings = load_settings(config_paths, system_name)
    audio_systems = [name for name, spec in SYSTEMS.items() if spec.input_kind == "audio"]
    if settings.system not in audio_systems:
        raise InputError(
            f"this trains {' or '.join(audio_systems)}; egs/custom trains {settings.system}"
        )
    fa_percent = fa_percent or settings.training.fa_percent
    training_config = replace(settings.training, calibrate=True, fa_percent=fa_percent)
    return replace(settings, training=training_config)


def _open_audio(directory: Path, settings: Settings, audio_options: AudioOptions) -> Dataset:
    """Open a data directory, or a directory with one subdirectory of audio for each speaker."""
    if (directory / "utt2spk").exists() or (directory / "wav.scp").exists():
        return open_training_dataset(directory, settings, audio_options)
    files = {
        path.removeprefix(f"{directory.absolute()}/"): (path, fields["speaker"])
        for path, fields in find_audio_files(directory, "{speaker}/**/*.audio")
    }
    if not files:
        message = "expected wav.scp and utt2spk, or one directory of audio files for each speaker"
        raise InputError(message, directory)
    data_dir = build_data_dir_from_files(directory, files)
    return AudioDataset(data_dir, InputSpec(kind="audio"), audio_options)


def _write_verifier(task: Task, dataset: Dataset, settings: Settings) -> None:
    model = train_model(task, dataset, settings)
    save_model(model, task.staged_output)
    create_store(task.staged_output / STORE_FILE_NAME, model.extractor_id)
